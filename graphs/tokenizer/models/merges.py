"""BPE's merges, applied to all words of a batch at once.

A BPE model has a list of merges. Each joins a pair of neighbouring symbols into one symbol, and its
place in the list is its rank. The `tokenizers` library takes one word at a time, and repeats one
step until no pair has a merge: it merges the leftmost occurrence of the pair with the lowest rank.
With the merges a+b (rank 0), ab+c (rank 1) and c+a (rank 2):

    a b c a b  ->  ab c a b  ->  ab c ab  ->  abc ab

A graph that did this would need a loop iteration for every merge in the batch. Instead, in each
iteration of `Merges.apply`, every word finds its own lowest-ranked pair and merges all occurrences
of it. Here are two words:

    a b c a b | c a c a  ->  ab c ab | ca ca  ->  abc ab | ca ca

The result is the same, for these reasons:

1. No pair spans two words, so the order in which words are worked on does not matter.
2. Once the library has merged one occurrence of a pair, the only new pairs in the word are those
   that hold the new symbol. A trained model normally learned their merges after the one that made
   the symbol, so they have higher ranks. The library's next steps therefore merge the other
   occurrences of the same pair, from left to right, before anything else.
3. Occurrences can overlap, as a+a does in "a a a". Merging one uses up the left symbol of the next,
   so the library merges the first, third and so on of such a chain. We take the same ones.
4. Reason 2 does not hold for every merge, notably in converted vocabularies. If ab+a ranks before
   a+b, the library makes "a b a b" into "ab a b" and then "aba b", never "ab ab". So at bake time
   we find each merge whose result is a part of a lower-ranked merge. Of these, an iteration merges
   only the leftmost occurrence in a word, which is exactly the library's own step.

The loop works on runs, which are words or parts of a long word that no merge can cross (`bpe.py`
finds them). All that is said of words above holds for runs.
"""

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
from onnxbake.graphs.tokenizer.tables.hash_table import PairTable
from onnxbake.graphs.tokenizer.tables.lookup import flags

Pair = tuple[int, int]
"""The ids of two neighbouring symbols."""

Spelling = tuple[int, ...]
"""The ids of a sequence of initial symbols: the characters or bytes that a word starts out as."""


class Symbols(NamedTuple):
    """The current parts of some words, one after another. Both vectors are [symbols]."""

    ids: Array
    positions: Array
    """Where each symbol starts in the tape. A merged symbol keeps its left part's position."""


class Merges:
    """The tables that the merge loop needs, built at bake time, and the loop itself.

    Args:
        merges: The id of the token that each pair becomes, in order of rank.
        token_lengths: The number of characters in each token's text, by id.
        initial_ids: The ids that a word can start out with, before any merge.
    """

    def __init__(
        self, merges: Mapping[Pair, int], token_lengths: Mapping[int, int], initial_ids: Set[int]
    ) -> None:
        last_pairs = _find_spellings(merges, token_lengths, initial_ids)
        self.token_of_spelling = {spelling: merges[pair] for spelling, pair in last_pairs.items()}
        """Each spelling that merges all the way into one token, and the id of that token."""

        # A merge that is no spelling's last can never apply (see `_find_spellings`). Leaving it
        # out makes the tables smaller, and keeps the order of the others.
        reachable = set(last_pairs.values())
        pairs = [pair for pair in merges if pair in reachable]
        self._ranks = PairTable({pair: rank for rank, pair in enumerate(pairs)})
        # The tables by rank have one more entry, for a rank that stands for "no merge".
        self._no_merge = len(pairs)
        self._merged_ids = [*(merges[pair] for pair in pairs), -1]

        # Reason 4 above: these merges make a token that is a part of a lower-ranked merge.
        lowest_rank_using: dict[int, int] = {}
        for rank, (left, right) in enumerate(pairs):
            lowest_rank_using.setdefault(left, rank)
            lowest_rank_using.setdefault(right, rank)
        self._leftmost_only = [
            lowest_rank_using.get(merged_id, rank) < rank
            for rank, merged_id in enumerate(self._merged_ids)
        ]

    def apply(self, symbols: Symbols, runs: Array, run_count: Array) -> Symbols:
        """Merge within each run until no pair is left, and return the final symbols.

        `runs` [symbols] holds the number of each symbol's run, counted from 0. A finished run
        leaves the loop, so that it costs nothing more. The result is therefore in the order in
        which runs finish, and its `positions` say where each symbol belongs.
        """
        no_merge = self._no_merge

        def merge_once(ids: Array, positions: Array, runs: Array, *finished: Array) -> list[Array]:
            # The rank of the pair that each symbol forms with the next one in its run.
            is_pair, ranks = self._ranks.find(ids, following(ids, 0))
            has_merge = is_pair & (runs == following(runs, -1))
            ranks = where(has_merge, ranks, no_merge)

            # For each symbol, the lowest rank in its run. A run without any merge is finished.
            lowest_of_run = scatter(full([run_count], no_merge), runs, ranks, reduction="min")
            lowest_rank = lowest_of_run[runs]
            is_active = lowest_rank < no_merge
            occurrences = nonzero(is_active & (ranks == lowest_rank))
            lefts = self._choose_occurrences(occurrences, ranks, runs)

            # The left symbol of each chosen pair becomes the merged one, and the right is dropped.
            ids = scatter(ids, lefts, table(self._merged_ids)[ranks[lefts]])
            kept = nonzero(scatter(is_active, lefts + 1, False))
            now_finished = append(finished, (ids, positions), nonzero(~is_active))
            return [ids[kept], positions[kept], runs[kept], *now_finished]

        # The loop carries the active symbols, then the ids and positions of the finished ones.
        state = [symbols.ids, symbols.positions, runs, runs[:0], runs[:0]]
        *_, ids, positions = while_loop(
            lambda ids, *_: ids.size() > 0, merge_once, state, hoists=True
        )
        return Symbols(ids, positions)

    def _choose_occurrences(self, occurrences: Array, ranks: Array, runs: Array) -> Array:
        """Those occurrences of each run's lowest-ranked pair that are merged in this iteration.

        An occurrence is the index of the pair's left symbol, so two overlap if they differ by 1.
        """
        # Reason 3 above: of a chain of overlapping occurrences, take the first, third and so on.
        starts_chain = occurrences != previous(occurrences, -2) + 1
        index_in_chain = arange(occurrences.size()) - last_true(starts_chain)
        chosen = (index_in_chain & 1) == 0
        if any(self._leftmost_only):  # Reason 4.
            is_leftmost = runs[occurrences] != previous(runs[occurrences], -1)
            chosen = chosen & (is_leftmost | ~flags(self._leftmost_only)[ranks[occurrences]])
        return occurrences[chosen]


def _find_spellings(
    merges: Mapping[Pair, int], token_lengths: Mapping[int, int], initial_ids: Set[int]
) -> dict[Spelling, Pair]:
    """Each spelling that, as a word of its own, merges into one token, and the pair merged last.

    In the module's example, (a, b, c) is a spelling of "abc", and its last pair is (ab, c). If the
    list also had a+bc, that merge could never apply, as a+b always takes the "b" first.

    These are also the only tokens and merges that can arise inside a longer word. If a stretch of a
    word becomes one token, no merge has crossed its edges before. Each merge inside it was the best
    of the word, and so the best of the stretch: alone, it would have merged in the same way.
    """
    ranks = {pair: rank for rank, pair in enumerate(merges)}

    @functools.cache
    def last_pair(spelling: Spelling) -> Spelling | None:
        """Merge as the library does until two symbols are left, or return None if that stalls."""
        if len(spelling) == 2:
            return spelling
        pair_ranks = [ranks.get(pair, len(ranks)) for pair in itertools.pairwise(spelling)]
        at = pair_ranks.index(min(pair_ranks))
        merged = merges.get((spelling[at], spelling[at + 1]))
        return None if merged is None else last_pair((*spelling[:at], merged, *spelling[at + 2 :]))

    # A token's spelling joins a spelling of its left part to one of its right part. So spellings
    # are built up from the initial symbols, and each candidate is checked by merging it.
    last_pairs: dict[Spelling, Pair] = {}
    spellings: dict[int, list[Spelling]] = defaultdict(list)
    spellings.update({token: [(token,)] for token in initial_ids})
    newly_spelled = set(initial_ids)
    while newly_spelled:  # One pass finds all, unless a merge ranks before that of its parts.
        spelled_last_pass = newly_spelled
        newly_spelled = set()
        for pair, token in merges.items():
            if spelled_last_pass.isdisjoint(pair) and newly_spelled.isdisjoint(pair):
                continue  # Neither part has gained a spelling, so there is nothing new to join.
            for left, right in itertools.product(spellings[pair[0]], spellings[pair[1]]):
                spelling = left + right
                # No token has more initial symbols than characters, which bounds the search.
                is_candidate = spelling not in last_pairs and len(spelling) <= token_lengths[token]
                if is_candidate and last_pair(spelling) == pair:
                    last_pairs[spelling] = pair
                    spellings[token].append(spelling)
                    newly_spelled.add(token)
    return last_pairs
