"""`Automaton`, a deterministic automaton over bytes whose table is known only at run time."""

from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, pad, scalar, where
from onnxbake.graphs.core.hashing import MASK_32, hash_32

DEAD, START = 0, 1
"""The state after a byte that does not fit, which never changes again, and the first state."""

NO_BYTE = 256
"""It pads rows of bytes, and leaves the state as it is."""

SPACE = ord(" ")


class Transitions(NamedTuple):
    """The tables of an automaton. Bytes that all states treat alike share a class."""

    classes: Array
    """[256]: the class of each byte."""

    accepting: Array
    """[states]: whether the text may end in each state."""

    table: Array
    """[states, classes]: the state after a byte of each class."""


class Automaton:
    """Create it outside the loop, so that its set-up runs once.

    With `skips_first_space`, one space at the start is read and does not count as text.
    """

    def __init__(self, transitions: Transitions, skips_first_space: bool) -> None:
        classes, accepting, table = transitions
        self.start = scalar(START)
        if skips_first_space:
            # The space gets a class of its own. A new state is as the start, but for that class.
            self.start, space_class = table.size(0), table.size(1)
            first_row = pad(table[START], 0, 1, START)[None]
            table = concat([concat([table, table[:, classes[SPACE][None]]], axis=1), first_row])
            classes = where(arange(256) == SPACE, space_class, classes)
            accepting = concat([accepting, accepting[START][None]])
        self.classes, self.accepting, self.table = classes, accepting, table

        # One more class, for `NO_BYTE`, leads from each state to itself.
        self._classes = concat([classes, table.size(1)[None]])
        self._width = table.size(1) + 1
        self._flat = concat([table, arange(table.size(0))[:, None]], axis=1).reshape(-1)

    def read(self, states: Array, data: Array) -> Array:
        """Return the `states` [n] after one byte each, which `data` [n] has."""
        return self._flat[states * self._width + self._classes[data]]

    def read_rows(self, states: Array, data: Array) -> Array:
        """Return the `states` [n] after the bytes `data` [n, length], padded with `NO_BYTE`."""
        columns, length = self._classes[data].transpose(1, 0), data.size(1)

        def read_column(index: Array, states: Array) -> list[Array]:
            return [index + 1, self._flat[states * self._width + columns[index]]]

        return while_loop(lambda index, _: index < length, read_column, [scalar(0), states])[1]

    def checksum(self) -> Array:
        """Return a scalar that tells automata apart, unless they were made to collide."""
        weighted = (self.table * (arange(self.table.size(1)) + 1)).sum(1)
        numbers = concat([self.classes, self.accepting.astype(INT64), weighted & MASK_32])
        return hash_32(hash_32(arange(numbers.size())) ^ numbers).sum() & MASK_32
