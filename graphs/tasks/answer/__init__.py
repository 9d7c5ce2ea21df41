"""The graph of extractive question answering, as the pipeline of transformers 4.57 does it.

Start with `graph.py`, which runs three stages. `pairs.py` tokenizes the questions and contexts.
`spans.py` runs the encoder on overlapping windows of each context, and lists each window's best
spans. `choice.py` merges equal answers and picks the best.
"""
