"""Lays out an automaton as the tensor `grammar`, which reads UTF-8 bytes.

`docs/grammars.md` describes the layout, and `graphs/grammar/reading.py` reads it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.grammar.dfa import Dfa, Edge
from onnxbake.grammar.size import MAX_STATES, TooLargeError

GrammarTensor: TypeAlias = npt.NDArray[np.int32]

SIGNATURE = b"OBGR"
_VERSION = 1
_START = 1

_UTF8_FORMS = ((0, 0x80, 0), (0x80, 0x800, 0xC0), (0x800, 0x10000, 0xE0), (0x10000, 0x110000, 0xF0))
"""For characters of 1 to 4 bytes: the range of their code points, and their first byte's marker."""

_CONTINUATION = 0x80


def to_tensor(dfa: Dfa) -> GrammarTensor:
    """Bytes that every state treats alike share a class, and so a column of the table."""
    rows = _ByteEdges(dfa).rows
    table = np.zeros((len(rows), 256), np.uint16)
    for state, edges in enumerate(rows):
        for start, stop, target in edges:
            table[state, start:stop] = target
    columns: dict[bytes, int] = {}
    classes = [columns.setdefault(column.tobytes(), len(columns)) for column in table.T]
    table = table[:, [classes.index(number) for number in range(len(columns))]]
    accepting = np.zeros(len(rows), np.int32)
    accepting[_START : _START + len(dfa.accepting)] = dfa.accepting
    header = [int.from_bytes(SIGNATURE, "little"), _VERSION, *table.shape]
    return np.concatenate([header, classes, accepting, table.reshape(-1)]).astype(np.int32)


def accepts(tensor: GrammarTensor, data: bytes) -> bool:
    """Returns whether the automaton in `tensor` is in an accepting state after reading `data`."""
    header, classes, rest = np.split(tensor, [4, 4 + 256])
    accepting, table = np.split(rest, [header[2]])
    table, state = table.reshape(header[2:]), _START
    for byte in data:
        state = table[state, classes[byte]]
    return bool(accepting[state])


class _ByteEdges:
    """The edges of each state over bytes. State 0 is dead, and the `Dfa`'s own come after it.

    Further states are inside a character. Those that expect the same bytes are shared.
    """

    def __init__(self, dfa: Dfa) -> None:
        self.rows: list[list[Edge]] = []
        self._inner: dict[tuple[tuple[Edge, ...], int], int] = {}
        for _ in range(_START + len(dfa.edges)):
            self._add_state([])
        for state, edges in enumerate(dfa.edges, _START):
            for remaining, (low, high, marker) in enumerate(_UTF8_FORMS):
                of_form = [
                    Edge(max(start, low), min(stop, high), target + _START)
                    for start, stop, target in edges
                    if start < high and stop > low
                ]
                self.rows[state] += self._next_byte(of_form, remaining, marker)

    def _next_byte(self, edges: Sequence[Edge], remaining: int, marker: int) -> Iterator[Edge]:
        """Yields the edges of a byte that `remaining` more follow. It picks a block of codes."""
        size = 64**remaining
        shared_blocks = defaultdict(list)
        for start, stop, target in edges:
            whole = range(-(-start // size), stop // size)
            if whole:
                inside = self._inside((Edge(0, size, target),), remaining)
                yield Edge(marker + whole.start, marker + whole.stop, inside)
            for block in {start // size, (stop - 1) // size}:
                if block not in whole:
                    low, high = start - block * size, stop - block * size
                    shared_blocks[block].append(Edge(max(low, 0), min(high, size), target))
        for block, parts in shared_blocks.items():
            yield Edge(marker + block, marker + block + 1, self._inside(tuple(parts), remaining))

    def _inside(self, edges: tuple[Edge, ...], remaining: int) -> int:
        """Returns the state that reads the `remaining` bytes of a block with these `edges`."""
        if remaining == 0:
            return edges[0].target
        if (edges, remaining) not in self._inner:
            row = list(self._next_byte(edges, remaining - 1, _CONTINUATION))
            self._inner[edges, remaining] = self._add_state(row)
        return self._inner[edges, remaining]

    def _add_state(self, edges: list[Edge]) -> int:
        if len(self.rows) >= MAX_STATES:
            raise TooLargeError
        self.rows.append(edges)
        return len(self.rows) - 1
