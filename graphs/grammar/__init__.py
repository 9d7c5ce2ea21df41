"""Grammars inside the graph: an automaton over bytes, and the bytes of a model's tokens.

`automaton.py` has the automaton, and `reading.py` makes one from the input `grammar` or `choices`.
`vocabulary.py` has the tokens' bytes, and `token_trie.py` finds tokens by them. The search joins
these in `../search/constraint.py`.
"""
