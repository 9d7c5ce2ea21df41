"""Runs a model that only reads text, which `graphs.description.encoder` describes.

`packs.py` runs the encoder on a batch without padding. `pooling.py` makes one vector of each text's
hidden states, and `head.py` applies the layers that follow.
"""
