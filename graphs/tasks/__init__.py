"""The whole graph of each task, from its inputs to its outputs.

`tokenize.py` is the smallest, and the place to start. `generate/` generates text, and `answer/`
finds answers in a context. `builders/tasks/` reads a checkpoint and calls these.
"""
