"""The limits that end the compiling of a grammar that is too large, within a few seconds."""

from onnxbake.errors import InputError

MAX_STATES = 2**15
"""The states of the finished automaton over bytes. The graph has the same limit."""

MAX_NFA_STATES = 2**18

MAX_STEPS = 3_000_000
"""The states and ranges that making one automaton deterministic may look at."""

MAX_SUBSCHEMAS = 2**14
"""The parts of a JSON schema, where a `$ref` counts again each time that it is used."""


class TooLargeError(InputError):
    def __init__(self, message: str | None = None) -> None:
        usual = (
            f"the grammar needs an automaton of over {MAX_STATES} states: lower or drop its largest"
            r" count (maxLength, maxItems, {m,n}), lower max_depth, or write \w as [A-Za-z0-9_]"
        )
        super().__init__(message or usual)
