"""Regular expressions as graph nodes, for steps such as `Split`, `Replace` and `ByteLevel`.

`syntax.py` parses a pattern into a tree, and refuses what cannot be compiled. `matching.py` turns
the tree into nodes. Read them in that order.
"""
