"""A trie that finds the tokens of a vocabulary in a stream, from every position at once.

Its edges are a sparse matrix from (node, character) to child node. A search starts one walk at the
root for each position. In each iteration of a loop, every walk reads its next character, and the
walks that find no edge drop out. So the loop is only as long as the deepest walk.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import full, nonzero, scalar, scatter, table, where
from onnxbake.graphs.core.ragged import append
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.stream import Spans
from onnxbake.graphs.tokenizer.tables.lookup import SparseMatrix, look_up


class Matches(NamedTuple):
    """Occurrences of a trie's keys, which may overlap: the range `[start, end)` and the value."""

    starts: Array
    ends: Array
    values: Array


class Trie:
    """Maps strings to numbers of 0 or more. Node 0 is the root."""

    def __init__(self, entries: Mapping[str, int]) -> None:
        edges: dict[tuple[int, int], int] = {}
        values: dict[int, int] = {}
        for key, value in entries.items():
            node = 0
            for character in key:
                node = edges.setdefault((node, ord(character)), len(edges) + 1)
            values[node] = value
        parents, codes = np.array(list(edges), np.int64).reshape(-1, 2).T
        self._values = np.full(len(edges) + 1, -1)
        self._values[list(values)] = list(values.values())

        # The characters of the keys are numbered from 1, to keep the matrix narrow. All other
        # characters, and markers, get the symbol 0, which has no edges.
        alphabet, symbols = np.unique(codes, return_inverse=True)
        self._symbols = np.zeros(ROW, np.int64)
        self._symbols[alphabet] = np.arange(len(alphabet)) + 1
        shape = (len(edges) + 1, len(alphabet) + 1)
        self._edges = SparseMatrix.pack(parents, symbols + 1, shape)
        self._children = self._edges.by_slot(parents, symbols + 1, np.arange(len(edges)) + 1)

    def matches(self, codes: Array, starts: Array | None = None) -> Matches:
        """Every occurrence of a key that begins at one of `starts`, or by default anywhere."""
        symbols = look_up(self._symbols, codes)

        def descend(starts: Array, ends: Array, nodes: Array, *found: Array) -> list[Array]:
            nodes = self._edges.get(self._children, nodes, symbols[ends])
            alive = nonzero(nodes >= 0)
            starts, ends, nodes = starts[alive], ends[alive] + 1, nodes[alive]
            values = table(self._values)[nodes]
            at_key = nonzero(values >= 0)
            return [starts, ends, nodes, *append(found, (starts, ends, values), at_key)]

        starts = nonzero(symbols > 0) if starts is None else starts
        # The loop carries the start, end and node of each walk, and then the matches so far.
        state = [starts, starts, full([starts.size()], 0), *[starts[:0]] * 3]
        return Matches(*while_loop(lambda walks, *_: walks.size() > 0, descend, state)[3:])

    def longest_spans(self, codes: Array, starts: Array) -> Spans:
        """The longest match from each start, in no particular order. With none, the span has size
        1.

        This keeps one span for each start. `matches` can take far more memory, on a text such as a
        long line of dashes, where many keys match at every position.
        """
        symbols = look_up(self._symbols, codes)

        def descend(
            depth: Array, starts: Array, ends: Array, nodes: Array, *done: Array
        ) -> list[Array]:
            nodes = self._edges.get(self._children, nodes, symbols[starts + depth])
            finished = append(done, (starts, ends), nonzero(nodes < 0))
            alive = nonzero(nodes >= 0)
            starts, ends, nodes = starts[alive], ends[alive], nodes[alive]
            ends = where(table(self._values)[nodes] >= 0, starts + depth + 1, ends)
            return [depth + 1, starts, ends, nodes, *finished]

        state = [scalar(0), starts, starts + 1, full([starts.size()], 0), starts[:0], starts[:0]]
        return Spans(*while_loop(lambda _, walks, *__: walks.size() > 0, descend, state)[4:])

    def exact_values(self, codes: Array, spans: Spans) -> Array:
        """For each span, the value of the key that equals the whole span, or -1."""
        matches = self.matches(codes, spans.starts)
        none = full([codes.size()], -1)
        whole = nonzero(matches.ends == scatter(none, spans.starts, spans.ends)[matches.starts])
        return scatter(none, matches.starts[whole], matches.values[whole])[spans.starts]


def longest_matches(matches: Matches, size: Array) -> tuple[Array, Array]:
    """Two vectors [size]: the end and the value of the longest match from each position, or -1."""
    none = full([size], -1)
    ends = scatter(none, matches.starts, matches.ends, reduction="max")
    values = where(matches.ends == ends[matches.starts], matches.values, -1)
    return ends, scatter(none, matches.starts, values, reduction="max")
