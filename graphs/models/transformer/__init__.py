"""Runs a model that a family has described with `graphs.description.transformer`.

Start with `models.py`, which implements `prefill` and `step`, and owns the masks and caches.
`stack.py` runs the embeddings and the blocks of one encoder or decoder.
"""
