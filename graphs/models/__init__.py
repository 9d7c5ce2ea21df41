"""The implementations of `graphs.model.Model`, which is what a search engine drives.

`transformer/` builds a model from a family's description and the checkpoint's weights. Start there.
`exported/` instead copies the graphs of an Optimum export into the bundle.
"""
