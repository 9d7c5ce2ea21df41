"""Turns an automaton over characters into one over their UTF-8 bytes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.nfa import UNCOUNTED
from onnxbake.grammar.size import MAX_STATES, TooLargeError, spend
from onnxbake.grammar.subsets import Edge

_LONG_FORMS = {1: (0x80, 0x800, 0xC0), 2: (0x800, 0x10000, 0xE0), 3: (0x10000, 0x110000, 0xF0)}
"""By the bytes that follow the first: the range of the code points, and the first byte's marker."""

_ASCII = _CONTINUATION = 0x80
_STEPS_AN_EDGE = 12


def over_bytes(dfa: Dfa) -> Dfa:
    """The states keep their numbers, and further ones are inside a character."""
    found = _ByteEdges(dfa)
    accepting = dfa.accepting + [False] * (len(found.rows) - len(dfa.edges))
    return Dfa(found.rows, accepting, dfa.rules and found.rules)


class _ByteEdges:
    """The edges of each state over bytes. States that expect the same bytes are shared."""

    def __init__(self, dfa: Dfa) -> None:
        self.rows: list[list[Edge]] = [[] for _ in dfa.edges]
        self.rules = list(dfa.rules) or [UNCOUNTED] * len(dfa.edges)
        self._inner: dict[tuple[tuple[Edge, ...], int], int] = {}
        for state, edges in enumerate(dfa.edges):
            row = self.rows[state]
            wide = [edge for edge in edges if edge.stop > _ASCII]
            row += [edge for edge in edges if edge.stop <= _ASCII] if wide else edges
            if wide:
                row += self._first_byte(wide)

    def _first_byte(self, edges: Sequence[Edge]) -> Iterator[Edge]:
        yield from (Edge(start, _ASCII, target) for start, _, target in edges if start < _ASCII)
        for remaining, (low, high, marker) in _LONG_FORMS.items():
            of_form = [
                Edge(max(start, low), min(stop, high), target)
                for start, stop, target in edges
                if start < high and stop > low
            ]
            yield from self._next_byte(of_form, remaining, marker)

    def _next_byte(self, edges: Sequence[Edge], remaining: int, marker: int) -> Iterator[Edge]:
        """Yields the edges of a byte that `remaining` more follow. It picks a block of codes."""
        spend(_STEPS_AN_EDGE * len(edges))
        if remaining == 0:
            yield from (Edge(marker + start, marker + stop, to) for start, stop, to in edges)
            return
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
        if (edges, remaining) not in self._inner:
            row = list(self._next_byte(edges, remaining - 1, _CONTINUATION))
            if len(self.rows) >= MAX_STATES:
                raise TooLargeError
            self._inner[edges, remaining] = len(self.rows)
            self.rows.append(row)
            # It keeps each counter that a state after it needs. Only the last byte is counted.
            rule = max((self.rules[edge.target] for edge in edges), key=lambda it: it.size)
            self.rules.append(rule._replace(step=0) if rule.step else rule)
        return self._inner[edges, remaining]
