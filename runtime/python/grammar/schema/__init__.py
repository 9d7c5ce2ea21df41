"""What a JSON schema means, apart from how its values are written.

`document.py` reads each keyword as a `Condition`, of which `logic.py`, `scalars.py` and
`containers.py` have the classes. `values.py` applies conditions to `Shape`s, which have no
references or combinations left, and so can be written as a `Language`.

A shape may leave out valid values. It never holds an invalid one.
"""
