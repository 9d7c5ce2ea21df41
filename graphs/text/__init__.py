"""The edges of a graph, where text becomes numbers and numbers become text.

Start with `io.py`, which adds a bundle's text inputs and outputs. `strings.py` converts between
string tensors and rows of UTF-8, and `utf8.py` between those rows and code points. `stop.py` finds
stop strings in generated text.
"""
