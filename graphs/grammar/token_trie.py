"""A trie of the tokens' bytes, whose children can be listed.

An automaton walks it a level at a time, and leaves a branch at the first byte that does not fit. So
the work follows the number of tokens that fit, and not the size of the vocabulary.
"""

from collections.abc import Sequence

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, full, nonzero, pad, scatter, table, where
from onnxbake.graphs.core.ragged import append, follow, repeat
from onnxbake.graphs.grammar.automaton import DEAD, NO_BYTE, Automaton, Read

_ROOT = 0


class TokenTrie:
    """The nodes are numbered by level, so the children of a node are a range of numbers.

    Tokens with the same bytes are siblings, of which the last has the children.
    """

    def __init__(self, tokens: Sequence[bytes]) -> None:
        prefixes = {data[:end] for data in tokens for end in range(len(data))} - {*tokens} | {b""}
        entries = [(data, token) for token, data in enumerate(tokens) if data]
        entries += [(prefix, -1) for prefix in prefixes]
        entries.sort(key=lambda entry: (len(entry[0]), entry))
        numbers = {data: number for number, (data, _) in enumerate(entries)}
        parents = [numbers[data[:-1]] for data, _ in entries[1:]]
        counts = np.bincount(parents, minlength=len(entries))
        self._child_counts, self._first_children = (
            table(counts),
            table(counts.cumsum() - counts + 1),
        )
        self._bytes = table([data[-1] if data else 0 for data, _ in entries])
        self._tokens = table([token for _, token in entries])

    def fitting(self, automaton: Automaton, states: Array) -> tuple[Array, Array]:
        """Return each token that can be read from one of the `states`, after that state's index."""
        origins, tokens = automaton.reading(lambda read: self._fitting(read, states))
        return origins, tokens

    def _fitting(self, read: Read, states: Array) -> list[Array]:
        def descend(origins: Array, nodes: Array, states: Array, *found: Array) -> list[Array]:
            parents, nodes = self._children(nodes)
            states = read(states[parents], self._bytes[nodes])
            alive = nonzero(states > DEAD)
            origins, nodes, states = origins[parents[alive]], nodes[alive], states[alive]
            tokens = self._tokens[nodes]
            return [origins, nodes, states, *append(found, (origins, tokens), nonzero(tokens >= 0))]

        origins = nonzero(states != DEAD)
        first = [origins, full([origins.size()], _ROOT), states[origins], origins[:0], origins[:0]]
        *_, origins, tokens = while_loop(lambda walks, *_: walks.size() > 0, descend, first)
        return [origins, tokens]

    def split(self, data: Array) -> Array:
        """Return tokens for the bytes `data`: from the left, always the longest that fits."""
        length, padded = data.size(), pad(data, 0, 1, NO_BYTE)

        def descend(starts: Array, ends: Array, nodes: Array, *longest: Array) -> list[Array]:
            parents, nodes = self._children(nodes)
            alive = nonzero(self._bytes[nodes] == padded[ends][parents])
            starts, ends, nodes = starts[parents[alive]], ends[parents[alive]] + 1, nodes[alive]
            at_token = nonzero(self._tokens[nodes] >= 0)
            # A later node is a longer token, or the later of two that have the same bytes.
            longest = tuple(
                scatter(old, starts[at_token], new[at_token], reduction="max")
                for old, new in zip(longest, (ends, nodes), strict=True)
            )
            return [starts, ends, nodes, *longest]

        starts, none = arange(length), full([length + 1], _ROOT)
        first = [starts, starts, full([length], _ROOT), none, none]
        *_, ends, nodes = while_loop(lambda walks, *_: walks.size() > 0, descend, first)
        has_token = nodes != _ROOT
        is_reached = follow(where(has_token, ends, length), arange(length + 1) == 0)
        return self._tokens[nodes[is_reached & has_token]]

    def _children(self, nodes: Array) -> tuple[Array, Array]:
        """Return the children of all `nodes`, after the index of each one's parent."""
        counts = self._child_counts[nodes]
        parents, _ = repeat(counts)
        shifts = self._first_children[nodes] - (counts.cumsum() - counts)
        return parents, arange(parents.size()) + shifts[parents]
