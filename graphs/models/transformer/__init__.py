"""Runs a model that a family has described with `graphs.description.transformer`.

Start with `models.py`, which implements `start` and `forward`.
`stack.py` runs the embeddings and the blocks of one encoder or decoder, and `prefill.py` reads the
prompts of a decoder alone.
"""
