"""A trie that finds the tokens of a vocabulary on a tape, many characters at a time.

A walk through an ordinary trie needs each node to find the next, so it would take a loop iteration
for each character. Here a node is named by a hash of its text: the sum of its characters, each
times a weight for its depth. One cumulative sum therefore names all the nodes that a walk would
pass, and all its edges are looked up at once. An edge's key is its parent's name plus its
character.

The result is exact, though the names are hashes. The bake picks weights for which no two nodes have
names close to each other. So from a true node only a true edge is found, and that leads to a true
node. Whatever is found after a missing edge is ignored.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    concat,
    following,
    full,
    minimum,
    nonzero,
    pad,
    scalar,
    scatter,
    where,
)
from onnxbake.graphs.core.ragged import Spans, append, mask_at
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.tables.hash_table import HashTable, random_odd_numbers
from onnxbake.graphs.tokenizer.tables.lookup import Integers, member

Codes = TypeVar("Codes", Array, Integers)

_NAME_GAP = 2**22
"""The least distance between the names of two nodes. It is above any code or marker."""

_EDGES_AT_ONCE = 2048
"""Looking up so many edges costs about as much as one more iteration of a loop."""

_MOST_DEPTHS_AT_ONCE = 24


class Matches(NamedTuple):
    """Occurrences of a trie's keys, which may overlap: the range `[start, end)` and the value."""

    starts: Array
    ends: Array
    values: Array


class Parts(NamedTuple):
    """A vector cut into parts, each of which was looked up as a whole."""

    starts: Array
    values: Array
    """[parts]: the value of the key that equals each part, or -1."""

    numbers: Array
    """[length]: the part that each position is in."""


class _Step(NamedTuple):
    """What one iteration of a walk has read."""

    starts: Array
    """[walks]"""

    ends: Array
    """[depths, walks]: the end of the text so far."""

    is_key: Array
    values: Array
    """[depths * walks]: whether that text is a key, and if so its value."""


class Trie:
    """Maps strings to numbers of 0 or more."""

    def __init__(self, entries: Mapping[str, int]) -> None:
        edges: dict[tuple[int, int], int] = {}
        depths, values = [0], [-1]  # By node. Node 0 is the root, and edge n leads to node n + 1.
        for key, value in entries.items():
            node = 0
            for depth, character in enumerate(key, 1):
                node = edges.setdefault((node, ord(character)), len(depths))
                if node == len(depths):
                    depths.append(depth)
                    values.append(-1)
            values[node] = value
        parents, codes = np.array(list(edges), np.int64).reshape(-1, 2).T
        self._height = max(depths)
        self._weights, names = _name_nodes(parents, _symbols(codes), np.array(depths))
        self._edges = HashTable(names[parents] + _symbols(codes), np.array(values[1:], np.int64))
        self._is_initial = np.zeros(ROW, np.bool_)
        self._is_initial[codes[parents == 0]] = True

    def parts(self, codes: Array, is_start: Array) -> Parts:
        """Cut `codes` where the mask is true, as it is at position 0, and look up each part."""
        positions = arange(codes.size())
        starts, numbers = positions[is_start], is_start.cumsum() - 1
        firsts, symbols = starts[numbers], _symbols(codes)
        depths = minimum(positions - firsts, self._height)
        sums = (symbols * constant(self._weights)[depths]).cumsum(exclusive=True)
        has_edge, values = self._edges.find(sums - sums[firsts] + symbols)
        values = values[following(is_start, True)]
        # A missing edge anywhere in a part lowers its value to -1.
        values = scatter(values, numbers, where(has_edge, 2**31, -1), reduction="min")
        return Parts(starts, values, numbers)

    def exact_values(self, codes: Array, spans: Spans) -> Array:
        """For each span, the value of the key that equals it, or -1. Spans may not overlap."""
        cuts = mask_at(pad(concat(list(spans)), 1, 0, 0), codes.size() + 1)[:-1]
        _, values, numbers = self.parts(codes, cuts)
        return values[numbers[spans.starts]]

    def matches(self, codes: Array) -> Matches:
        """Every occurrence of a key, in no particular order."""

        def gather(step: _Step, *found: Array) -> list[Array]:
            starts = op.Expand(step.starts, op.Shape(step.ends)).declare(step.starts.dtype, 2)
            new = starts.reshape(-1), step.ends.reshape(-1), step.values
            return append(found, new, nonzero(step.is_key))

        starts = nonzero(member(self._is_initial, codes))
        return Matches(*self._walk(codes, starts, gather, [starts[:0]] * 3))

    def longest_spans(self, codes: Array, starts: Array) -> Spans:
        """The longest match from each start. With none, the span has size 1.

        This keeps one span for each start. `matches` can take far more memory, on a text such as a
        long line of dashes, where many keys match at every position.
        """

        def lengthen(step: _Step, ends: Array) -> list[Array]:
            longest = (step.ends * _shaped_like(step.is_key.astype(INT64), step.ends)).max(0)
            return [scatter(ends, step.starts, longest, reduction="max")]

        (ends,) = self._walk(codes, starts, lengthen, [arange(codes.size()) + 1])
        return Spans(starts, ends[starts])

    def _walk(
        self, codes: Array, starts: Array, record: Callable[..., list[Array]], records: list[Array]
    ) -> Sequence[Array]:
        """Walk from the root at each start, with `records = record(step, *records)` on the way.

        In each iteration all walks go on by some characters, and those that miss an edge drop out.
        The fewer the walks, the further they go, so a short text takes one iteration.
        """
        most_depths = min(self._height + 1, _MOST_DEPTHS_AT_ONCE)
        symbols = pad(_symbols(codes), 0, most_depths, ROW + 1)

        def descend(depth: Array, starts: Array, names: Array, *records: Array) -> list[Array]:
            next_depth = depth + clip(_EDGES_AT_ONCE // starts.size(), 1, most_depths)
            depths = op.Range(depth, next_depth, 1).declare(depth.dtype, 1)
            positions = depths[:, None] + starts  # [depths, walks]
            read = _shaped_like(symbols[positions.reshape(-1)], positions)
            terms = read * constant(self._weights)[depths][:, None]
            children = terms.cumsum() + names
            has_edge, values = self._edges.find((children - terms + read).reshape(-1))
            is_alive = _shaped_like(~has_edge, positions).cumsum() == 0
            step = _Step(starts, positions + 1, is_alive.reshape(-1) & (values >= 0), values)
            alive = nonzero(is_alive[-1])
            return [next_depth, starts[alive], children[-1][alive], *record(step, *records)]

        state = [scalar(0), starts, starts * 0, *records]
        return while_loop(lambda _, starts, *__: starts.size() > 0, descend, state)[3:]


def longest_matches(matches: Matches, size: Array) -> tuple[Array, Array]:
    """Two vectors [size]: the end and the value of the longest match from each position, or -1."""
    none = full([size], -1)
    ends = scatter(none, matches.starts, matches.ends, reduction="max")
    values = where(matches.ends == ends[matches.starts], matches.values, -1)
    return ends, scatter(none, matches.starts, values, reduction="max")


def _shaped_like(flat: Array, grid: Array) -> Array:
    return op.Reshape(flat, op.Shape(grid)).declare(flat.dtype, grid.ndim)


def _symbols(codes: Codes) -> Codes:
    """Characters count from 1 in a name, or a NUL would give a child the name of its parent."""
    return codes + 1


def _name_nodes(
    parents: Integers, symbols: Integers, depths: Integers
) -> tuple[Integers, Integers]:
    """The weight of each depth and the name of each node. `parents` and `symbols` are by edge."""
    height = depths.max()
    levels = np.split(np.argsort(depths[1:]), np.bincount(depths[1:]).cumsum()[1:-1])
    for seed in itertools.count():
        weights = random_odd_numbers(np.random.default_rng(seed), height + _MOST_DEPTHS_AT_ONCE)
        names = np.zeros(len(depths), np.int64)
        for weight, edges in zip(weights, levels, strict=False):
            names[edges + 1] = names[parents[edges]] + symbols[edges] * weight
        ordered = np.sort(names)
        gaps = (np.roll(ordered, -1) - ordered).view(np.uint64)  # Names wrap around too.
        if len(names) == 1 or gaps.min() >= _NAME_GAP:
            break
    return weights, names
