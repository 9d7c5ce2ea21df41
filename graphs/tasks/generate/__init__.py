"""The graph of the task `generate`.

Start with `graph.py`, which connects the prompt, the search and the outputs. `prompt.py` turns the
caller's texts into token ids, after `template.py` has added the prefix and the chat template.
`parameters.py` declares what a caller can set.
"""
