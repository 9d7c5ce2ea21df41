"""BPE's merges: which of them can ever apply, and applying them to all words at once."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    full,
    nonzero,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.tokenizer.tables import PairTable, flags

Pair = tuple[int, int]


class Symbols(NamedTuple):
    ids: Array
    positions: Array
    """Where each starts in the stream."""


class Merges:
    """`merges` map a pair of ids to the id that they become, best first."""

    def __init__(self, merges: Mapping[Pair, int], spellings: Mapping[int, Sequence[int]]) -> None:
        """`spellings` give each token's first symbols, before any merge."""
        ranks = {pair: rank for rank, pair in enumerate(merges)}
        last_pairs = {token: _last_merge(list(s), ranks, merges) for token, s in spellings.items()}
        self.reachable = {
            token for token, pair in last_pairs.items() if pair in merges and merges[pair] == token
        }
        """The tokens that merges can make. Each is always made from the same pair."""

        used = sorted(
            (pair for pair in map(last_pairs.get, self.reachable) if pair), key=ranks.__getitem__
        )
        self._ranks = PairTable({pair: rank for rank, pair in enumerate(used)})
        self._results = [*(merges[pair] for pair in used), -1]
        # A result that an earlier merge takes up may get in the way of the pair's next occurrence.
        first_use: dict[int, int] = {}
        for rank, pair in enumerate(used):
            first_use.setdefault(pair[0], rank)
            first_use.setdefault(pair[1], rank)
        self._one_by_one = [first_use.get(t, rank) < rank for rank, t in enumerate(self._results)]

    def apply(self, symbols: Symbols, runs: Array, run_count: Array) -> Symbols:
        """Merge within each run. `runs` numbers them. The result is in no particular order.

        In each turn, every run merges all occurrences of its best pair, and finished runs leave.
        """
        none = len(self._results) - 1

        def turn(ids: Array, positions: Array, runs: Array, *done: Array) -> list[Array]:
            ranks = self._ranks.get(ids, following(ids, 0))
            ranks = where((ranks >= 0) & (runs == following(runs, -1)), ranks, none)
            best = scatter(full([run_count], none), runs, ranks, reduction="min")[runs]
            going = best < none
            at = self._occurrences(nonzero(going & (ranks == best)), ranks, runs)
            over, left = nonzero(~going), nonzero(scatter(going, at + 1, False))
            ids = scatter(ids, at, table(self._results)[ranks[at]])
            finished = [
                concat([old, new[over]]) for old, new in zip(done, (ids, positions), strict=True)
            ]
            return [ids[left], positions[left], runs[left], *finished]

        state = [*symbols, runs, runs[:0], runs[:0]]
        return Symbols(*while_loop(lambda ids, *_: ids.size() > 0, turn, state)[3:])

    def _occurrences(self, at: Array, ranks: Array, runs: Array) -> Array:
        """Of occurrences that overlap, as in "aaa", every other one."""
        opens_chain = at != previous(at, -2) + 1
        chosen = ((arange(at.size()) - last_true(opens_chain)) & 1) == 0
        if any(self._one_by_one):
            is_first = runs[at] != previous(runs[at], -1)
            chosen = chosen & (is_first | ~flags(self._one_by_one)[ranks[at]])
        return at[chosen]


def _last_merge(
    ids: list[int], ranks: Mapping[Pair, int], merges: Mapping[Pair, int]
) -> Pair | None:
    """The two symbols that merging leaves, or None if it stops before that."""
    while len(ids) > 2:
        pairs = list(itertools.pairwise(ids))
        order = [ranks.get(pair, len(ranks)) for pair in pairs]
        at = order.index(min(order))
        if pairs[at] not in merges:
            return None
        ids[at : at + 2] = [merges[pairs[at]]]
    return (ids[0], ids[1]) if len(ids) == 2 else None
