"""BPE's merges: which of them can ever apply, and applying them to all words at once."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    following,
    full,
    nonzero,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import append, last_true
from onnxbake.graphs.tokenizer.tables.lookup import PairTable, flags

Pair = tuple[int, int]
Spelling = tuple[int, ...]


class Symbols(NamedTuple):
    ids: Array
    positions: Array
    """Where each starts in the stream."""


class Merges:
    """`merges` map a pair of ids to the id that they become, best first."""

    def __init__(
        self, merges: Mapping[Pair, int], lengths: Mapping[int, int], first: Set[int]
    ) -> None:
        """`lengths` are those of the tokens' texts. `first` are the ids that words start out as."""
        last_pairs = _derivations(merges, lengths, first)
        self.tokens = {spelling: merges[pair] for spelling, pair in last_pairs.items()}
        """Each sequence of first symbols that merges into one token, and that token."""

        ever_used = set(last_pairs.values())
        used = [pair for pair in merges if pair in ever_used]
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
            finished = append(done, (ids, positions), over)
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


def _derivations(
    merges: Mapping[Pair, int], lengths: Mapping[int, int], first: Set[int]
) -> dict[Spelling, Pair]:
    """Each spelling that merges into one token, with the pair that is merged last.

    What happens inside a token does not depend on its neighbours, so no other merge ever applies.
    """
    ranks = {pair: rank for rank, pair in enumerate(merges)}

    @functools.cache
    def last_pair(spelling: Spelling) -> Spelling | None:
        if len(spelling) == 2:
            return spelling
        order = [ranks.get(pair, len(ranks)) for pair in itertools.pairwise(spelling)]
        at = order.index(min(order))
        merged = merges.get((spelling[at], spelling[at + 1]))
        return None if merged is None else last_pair((*spelling[:at], merged, *spelling[at + 2 :]))

    found: dict[Spelling, Pair] = {}
    spellings: dict[int, list[Spelling]] = defaultdict(list, {token: [(token,)] for token in first})
    grown = set(first)
    while grown:  # One round finds all, unless a token's parts rank after it.
        fresh, grown = grown, set()
        for pair, token in merges.items():
            if fresh.isdisjoint(pair) and grown.isdisjoint(pair):
                continue
            for left, right in itertools.product(spellings[pair[0]], spellings[pair[1]]):
                whole = left + right
                if whole not in found and len(whole) <= lengths[token] and last_pair(whole) == pair:
                    found[whole] = pair
                    spellings[token].append(whole)
                    grown.add(token)
    return found
