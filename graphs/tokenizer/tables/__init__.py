"""Data structures that are built at bake time, stored as constants and searched by the graph.

`lookup.py` has tables by code point, and `hash_table.py` has tables by any number or pair of
numbers. `trie.py` builds on those to find the tokens of a vocabulary in a text.
"""
