"""Compiles a `Language` to the tensor `grammar`, an automaton that reads UTF-8 bytes.

`docs/grammars.md` describes the layout, and `graphs/grammar/reading.py` reads it.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.grammar import counters
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.language import Language
from onnxbake.grammar.nfa import UNCOUNTED, Rule
from onnxbake.grammar.size import MAX_STATES, TooLargeError
from onnxbake.grammar.utf8 import over_bytes

GrammarTensor: TypeAlias = npt.NDArray[np.int32]

SIGNATURE = b"OBGR"
_PLAIN, _COUNTING = 1, 2
"""The versions of the layout. Bundles of release 0.2 take only the first."""

_HEADER = 4
_DEAD, _START = 0, 1


class Tables(NamedTuple):
    """The parts of the tensor. Bytes that every state treats alike share a class."""

    classes: GrammarTensor
    accepting: GrammarTensor
    table: GrammarTensor
    """[states, classes]: the state after a byte of each class."""

    rules: GrammarTensor
    """[3, states]: the fields of each state's `Rule`. With no counters it has no rows."""

    @staticmethod
    def of(dfa: Dfa) -> "Tables":
        dfa = over_bytes(dfa)
        if dfa.rules:
            dfa = counters.with_room_to_finish(dfa)
        states = _START + len(dfa.edges)
        if states > MAX_STATES:
            raise TooLargeError
        rules = np.array([UNCOUNTED, *dfa.rules], np.int32).T if dfa.rules else _no_rules(states)
        classes, table = _table(dfa)
        return Tables(classes, np.array([False, *dfa.accepting], np.int32), table, rules)

    @staticmethod
    def read(tensor: GrammarTensor) -> "Tables":
        _, _, states, width = map(int, tensor[:_HEADER])
        ends = np.cumsum([256, states, states * width])
        classes, accepting, table, rules = np.split(tensor[_HEADER:], ends)
        rules = rules.reshape({_PLAIN: 0, _COUNTING: 3}.get(int(tensor[1]), 1), states)
        return Tables(classes, accepting, table.reshape(states, width), rules)

    def tensor(self) -> GrammarTensor:
        version = _COUNTING if self.rules.size else _PLAIN
        header = np.array([int.from_bytes(SIGNATURE, "little"), version, *self.table.shape])
        return np.concatenate([header, *(part.reshape(-1) for part in self)], dtype=np.int32)

    def after(self, state: int, count: int, byte: int) -> tuple[int, int]:
        """Returns the state and the count after one more byte."""
        state = int(self.table[state, self.classes[byte]])
        rule = Rule(*self.rules[:, state].tolist()) if self.rules.size else UNCOUNTED
        following = counters.count_after(count, rule)
        return (_DEAD, 0) if following is None else (state, following)

    def without_counters(self) -> "Tables | None":
        """Returns tables for the same texts that have no counters, unless they are too large."""
        if not self.rules.size:
            return self
        states = len(self.table)
        # An arc is a state with one that follows it. `arcs` has them in the order of the former.
        arcs, arc_of_cell = np.unique(
            np.arange(states)[:, None] * states + self.table, return_inverse=True
        )
        arc_counts = np.bincount(arcs // states)
        first_arcs = arc_counts.cumsum() - arc_counts
        targets = [part.tolist() for part in np.split(arcs % states, first_arcs[1:])]
        found = counters.unrolled(targets, [Rule(*rule) for rule in self.rules.T.tolist()])
        if found is None:
            return None
        origins, new_targets = (np.array(part, np.int32) for part in found)
        offsets = arc_of_cell.reshape(self.table.shape) - first_arcs[:, None]
        firsts = arc_counts[origins].cumsum() - arc_counts[origins]
        table = new_targets[firsts[:, None] + offsets[origins]]
        return Tables(self.classes, self.accepting[origins], table, _no_rules(len(origins)))


def compile_language(language: Language) -> GrammarTensor | None:
    """Returns the tensor of the language, or None if no text fits.

    It has counters only if it would be too large without, because older bundles cannot count.
    """
    dfa = Dfa.with_counters(language)
    if not dfa.edges:
        return None
    tables = Tables.of(dfa)
    return (tables.without_counters() or tables).tensor()


def accepts(tensor: GrammarTensor, data: bytes) -> bool:
    """Returns whether the automaton in `tensor` is in an accepting state after reading `data`."""
    tables, state, count = Tables.read(tensor), _START, 0
    for byte in data:
        state, count = tables.after(state, count, byte)
    return bool(tables.accepting[state])


def _table(dfa: Dfa) -> Sequence[GrammarTensor]:
    """Returns the class of each byte, and the table. The `Dfa`'s states follow the dead one."""
    edges = np.fromiter(chain.from_iterable(chain.from_iterable(dfa.edges)), np.int32)
    starts, stops, targets = edges.reshape(-1, 3).T
    sources = _START + np.repeat(np.arange(len(dfa.edges)), list(map(len, dfa.edges)))
    # The bytes between two ends of edges are treated alike. Each such span gets a column at first.
    ends = np.unique(np.concatenate([[0, 256], starts, stops]))
    changes = np.zeros((len(ends), _START + len(dfa.edges)), np.int32)
    changes[ends.searchsorted(starts), sources] += targets + _START
    changes[ends.searchsorted(stops), sources] -= targets + _START
    columns = changes.cumsum(0, dtype=np.int32)[:-1]
    numbers: dict[bytes, int] = {}
    classes = [numbers.setdefault(column.tobytes(), len(numbers)) for column in columns]
    table = columns[[classes.index(number) for number in range(len(numbers))]].T
    return np.repeat(classes, np.diff(ends)).astype(np.int32), table


def _no_rules(states: int) -> GrammarTensor:
    return np.zeros((0, states), np.int32)
