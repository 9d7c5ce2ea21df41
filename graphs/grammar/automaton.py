"""`Automaton`, a deterministic automaton over bytes whose table is known only at run time."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.control import Arrays, cond, for_loop
from onnxbake.graphs.core.functions import arange, concat, maximum, pad, scalar, where
from onnxbake.graphs.core.hashing import MASK_32, hash_32

DEAD, START = 0, 1
"""The state after a byte that does not fit, which never changes again, and the first state."""

NO_BYTE = 256
"""It pads rows of bytes, and leaves the state as it is."""

SPACE = ord(" ")

Read: TypeAlias = Callable[[Array, Array], Array]
"""Takes states [n] and one byte for each, and returns the states after those."""

_ROWS = 4 * limits.GRAMMAR_STATES
"""A state is `row + count * _ROWS`. That is below 2**53, so it is exact as a double too."""

_BEYOND_ALL_STATES = _ROWS * limits.GRAMMAR_COUNT
_MAX_ROOM = 2**29


class Transitions(NamedTuple):
    """The tables of an automaton. Bytes that all states treat alike share a class."""

    classes: Array
    """[256]: the class of each byte."""

    accepting: Array
    """[states]: whether the text may end in each state."""

    table: Array
    """[states, classes]: the state after a byte of each class."""

    rules: Array
    """[3, states]: the unit, step and limit of each state's counter, or [3, 0] with no counters.

    `docs/grammars.md` says what they do to the count.
    """


class Automaton:
    """Create it outside the loop, so that its set-up runs once.

    A state is one integer: a row of the table, and above that the count, if there are counters.
    With `skips_first_space`, one space at the start is read and does not count as text.
    """

    def __init__(self, transitions: Transitions, skips_first_space: bool) -> None:
        classes, accepting, table, rules = transitions
        self.start = scalar(START)
        if skips_first_space:
            # The space gets a class of its own. A new state is as the start, but for that class.
            self.start, space_class = table.size(0), table.size(1)
            first_row = pad(table[START], 0, 1, START)[None]
            table = concat([concat([table, table[:, classes[SPACE][None]]], axis=1), first_row])
            classes = where(arange(256) == SPACE, space_class, classes)
            accepting = concat([accepting, accepting[START][None]])
            rules = concat([rules, rules[:, START : START + 1]], axis=1)
        self.classes, self.accepting, self.table, self._rules = classes, accepting, table, rules

        # The cells are stored by class. One more class, for `NO_BYTE`, leads each state to itself.
        rows, by_class = arange(table.size(0)), table.transpose(1, 0)
        self._offsets = concat([classes, table.size(1)[None]]) * table.size(0)
        self._targets = concat([by_class.reshape(-1), rows])
        self._has_counters = rules.size(1) > 0
        nothing = _Counting(rows[:0], rows[:0], rows[:0])
        self._counting = cond(
            self._has_counters, lambda: _Counting.of(by_class, rules), lambda: nothing
        )

    def row(self, states: Array) -> Array:
        """Return the row of `table` that each of the `states` is in."""
        return states & (_ROWS - 1)

    def accepts(self, states: Array) -> Array:
        """Return whether the text may end in each of the `states`."""
        return self.accepting[self.row(states)]

    def is_finished(self, states: Array) -> Array:
        """Return in which of the `states` [n] the text must end, because no byte can follow."""
        starts = states[:, None].expand(1, 256).reshape(-1)
        ends = self.read_rows(starts, (arange(starts.size()) % 256)[:, None])
        return self.accepts(states) & (ends.reshape(states.size(), 256) == DEAD).all(1)

    @property
    def room(self) -> Array:
        """How many bytes, at most, a text has that passes no state twice with the same count."""
        unit, limit = self._rules[0], self._rules[2]
        states = where(self._has_counters, (unit * maximum(limit, 1)).sum(), self.table.size(0))
        return where(states < _MAX_ROOM, states, _MAX_ROOM)

    def reading(self, body: Callable[[Read], Arrays]) -> Arrays:
        """Return `body(read)`. It is traced twice, so that only a grammar with counters pays."""

        def with_bytes(step: Read) -> Arrays:
            return body(lambda states, data: step(states, self._offsets[data]))

        return self._with_step(with_bytes)

    def read_rows(self, states: Array, data: Array) -> Array:
        """Return the `states` [n] after the bytes `data` [n, length], padded with `NO_BYTE`."""
        columns, length = self._offsets[data].transpose(1, 0), data.size(1)

        def read_all(step: Read) -> Array:
            return for_loop(length, lambda index, states: step(states, columns[index]), states)

        return self._with_step(read_all)

    def checksum(self) -> Array:
        """Return a scalar that tells automata apart, unless they were made to collide."""
        weighted = (self.table * (arange(self.table.size(1)) + 1)).sum(1)
        parts = [self.classes, self.accepting.astype(INT64), weighted & MASK_32]
        numbers = concat([*parts, self._rules.reshape(self._rules.size(1) * 3)])
        return hash_32(hash_32(arange(numbers.size())) ^ numbers).sum() & MASK_32

    def _with_step(self, body: Callable[[Read], Arrays]) -> Arrays:
        """The step that `body` gets takes states, and the offsets of their bytes' classes."""
        moduli, changes, bounds = self._counting

        def counting(states: Array, offsets: Array) -> Array:
            cells = self.row(states) + offsets
            states = states % moduli[cells] + changes[cells]
            return where(states < bounds[cells], states, DEAD)

        def plain(states: Array, offsets: Array) -> Array:
            return self._targets[states + offsets]

        return cond(self._has_counters, lambda: body(counting), lambda: body(plain))


class _Counting(NamedTuple):
    """What each cell does: a state becomes `state % modulus + change`, or dead from `bound` on."""

    moduli: Array
    changes: Array
    bounds: Array

    @staticmethod
    def of(targets: Array, rules: Array) -> "_Counting":
        """`targets` [classes, states] is the table. The cells of `NO_BYTE` are added."""
        unit, step, limit = rules[0] * _ROWS, rules[1], rules[2]
        rows = arange(targets.size(1))
        moduli = where(limit == 0, unit, _BEYOND_ALL_STATES)
        bounds = where(rows == DEAD, 0, unit * maximum(limit, 1))
        changes = (step * unit + rows)[targets] - rows
        cells = concat([targets.reshape(-1), rows])
        return _Counting(moduli[cells], pad(changes.reshape(-1), 0, rows.size(), 0), bounds[cells])
