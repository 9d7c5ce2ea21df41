"""The graph of extractive question answering, as the pipeline of transformers 4.57 does it.

Start with `graph.py`, which runs four stages. `pairs.py` tokenizes the questions and contexts.
`windows.py` cuts each context into overlapping windows. `reader.py` runs the model on each window
and lists its best spans. `choice.py` merges equal answers and picks the best.
"""
