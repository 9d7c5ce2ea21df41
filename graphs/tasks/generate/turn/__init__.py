"""A turn of a model that reasons or calls tools: any reasoning, then any text, then any calls.

Start with `markup.py`, the bytes that a model writes around those parts. `frame.py` makes a small
automaton of them at bake time, and `gate.py` joins that with the caller's grammars, so the search
still follows one automaton. `offer.py` reads which tools may be called. After the search,
`parts.py` takes the turn apart, and `calls.py` writes its calls in the one form that callers get.
"""
