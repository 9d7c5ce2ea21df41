"""The limits that end the compiling of a grammar that is too large, within two seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from onnxbake.errors import InputError

MAX_STATES = 2**15
"""The states of the finished automaton over bytes. The graph has the same limit."""

MAX_COUNT = 2**36
"""The product of the bounds of counters that are inside each other. The graph has it too."""

MAX_NFA_STATES = 2**18

_MAX_SOURCE_CHARACTERS = 2**18

_MAX_STEPS = 5_000_000
"""The work for one grammar. A step, such as looking at one state, takes about 0.3 microseconds."""

_steps_left: ContextVar[list[int]] = ContextVar("steps_left")


class TooLargeError(InputError):
    def __init__(self) -> None:
        super().__init__(
            f"the grammar is too large, as it needs over {MAX_STATES} states or too much work: cut"
            " its longest enum, or lower or drop its largest counts (minLength, minItems,"
            " multipleOf, {m,n}, or a maxLength or maxItems that is deep in lists or that"
            " alternatives disagree on), or lower max_depth, which `onnxbake grammar` and"
            " `Grammar.from_json_schema` take"
        )


@contextmanager
def limited_work(what: str, characters: int) -> Iterator[None]:
    """Gives the block the steps that it may `spend`, to compile a source of so many characters."""
    if characters > _MAX_SOURCE_CHARACTERS:
        raise InputError(f"the {what} has over {_MAX_SOURCE_CHARACTERS} characters: cut it down")
    token = _steps_left.set([_MAX_STEPS])
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int) -> None:
    left = _steps_left.get()
    left[0] -= steps
    if left[0] < 0:
        raise TooLargeError
