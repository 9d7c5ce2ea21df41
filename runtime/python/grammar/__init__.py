"""Compiles a regex or a JSON schema to the tensor that a bundle takes as its input `grammar`.

Start with `grammar.py`, which has the public class. Compiling takes four steps:

1. `regex.py` or `json_schema.py` describes the texts that fit, as a `Language` (`language.py`).
   The package `schema` first works out what a JSON schema means.
2. `dfa.py` makes that a deterministic automaton over characters, by way of `nfa.py`, which also
   explains the counters that bound strings and lists.
3. `utf8.py` makes that one over bytes.
4. `tensor.py` lays it out as the graph reads it.
"""
