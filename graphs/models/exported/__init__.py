"""Implements `Model` with the graphs of an Optimum export, by copying their nodes into ours.

Start with `encoder_decoder.py` or `decoder_only.py`, which hold the models, and share `decoder.py`.
`part.py` wraps one exported graph, and traces any stretch of it with the help of `inline.py`.
`rewrites.py` and `positions.py` prepare a graph, and `padding.py` finds out how it can be batched.
"""
