"""Compiles a regex or a JSON schema to the tensor that a bundle takes as its input `grammar`.

Start with `grammar.py`, which has the public class. Compiling takes three steps:

1. `regex.py` or `json_schema.py` describes the texts that fit, as a `Language` (`language.py`).
2. `dfa.py` makes that a deterministic automaton over characters.
3. `tensor.py` makes that one over UTF-8 bytes, and lays it out as the graph reads it.
"""
