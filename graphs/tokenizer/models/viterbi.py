"""The Viterbi algorithm, which finds Unigram's best split of all words at once.

The best total up to a position is the maximum, over the pieces that end there, of the piece's score
plus the best total before its start. That goes from left to right, but every path passes through
the start of each run (see `runs.py`). So the tape is cut at such starts into segments of about
equal length, and one loop advances all segments by a position in each iteration.

Two splits of a word such as "aaa" may have the same total, but for floating-point rounding. To
break those ties as the source tokenizer does, totals are added in its own arithmetic wherever that
matters.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import scan
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    full,
    maximum,
    minimum,
    nonzero,
    pad,
    previous,
    scatter,
    take_along,
    where,
)
from onnxbake.graphs.core.ragged import follow, last_true, mask_at
from onnxbake.graphs.tokenizer.tables.trie import Matches

_SCALE = 2**32
"""Scores that are added as integers are multiplied by this first."""

_NO_PIECE = -(2**61)
"""The score of an empty cell of the lattice. It is so low that the cell is never chosen."""

_EXACT_LENGTH = 4096
"""A floating-point total depends on all before it. It restarts after about so many characters."""


@dataclass(frozen=True)
class Viterbi:
    """The scores of a vocabulary's pieces, and the search for the best path with them."""

    scores: npt.NDArray[np.float32] | npt.NDArray[np.float64] | npt.NDArray[np.int64]
    """Each piece's score, in the type that totals use. The last is for an unknown character."""

    @classmethod
    def in_doubles(cls, scores: npt.NDArray[np.float64]) -> "Viterbi":
        """For a source that adds float64.

        If all scores are float32 values, float64 adds them without rounding. So do scaled integers,
        which are then used instead, as they work on any runtime.
        """
        if np.array_equal(scores[:-1].astype(np.float32), scores[:-1]):
            return cls(np.round(scores * _SCALE).astype(np.int64))
        return cls(scores)

    @property
    def unknown_index(self) -> int:
        """The index that stands for an unknown character among the pieces."""
        return len(self.scores) - 1

    def best_path(
        self, matches: Matches, is_text: Array, is_run_start: Array
    ) -> tuple[Array, Array]:
        """The start and the index of each piece on the best path. A marker counts as unknown.

        `matches` are all occurrences of pieces, and both masks are [length].
        """
        size = is_text.size()
        lengths = matches.ends - matches.starts
        max_length = pad(lengths, 0, 1, 1).max()
        lattice = self._lattice(matches, size, max_length)
        # The length of the last piece on the best path to each position.
        chosen = max_length - self._best_columns(lattice, is_text, is_run_start)
        # Walk back from the end of each run. `back` leads from a piece's start to the one before.
        back = maximum(arange(size) - previous(chosen, 0), 0)
        starts = nonzero(follow(back, is_run_start))
        lasts = matches.ends - 1
        indices = where(chosen[lasts] == lengths, matches.values, self.unknown_index)
        by_last = scatter(full([size], self.unknown_index), lasts, indices, reduction="min")
        return starts, by_last[following(starts, size) - 1]

    def _lattice(self, matches: Matches, size: Array, max_length: Array) -> Array:
        """[size, max_length]: the scores of the pieces that end at each position, longest first.

        Column `c` is for a piece of `max_length - c` characters. The last column is never empty: a
        marker, or a character that is no piece, has the score of an unknown character there.
        """
        no_piece = constant(np.array(_NO_PIECE, self.scores.dtype))
        row = pad(constant(self.scores[-1:]), max_length - 1, 0, no_piece)
        cells = matches.ends * max_length - (matches.ends - matches.starts)
        blank = row.expand(size, max_length).reshape(-1)
        return scatter(blank, cells, constant(self.scores)[matches.values]).reshape(
            size, max_length
        )

    def _best_columns(self, lattice: Array, is_text: Array, is_run_start: Array) -> Array:
        """[size]: the lattice column of the last piece on the best path to each position."""
        size, max_length = lattice.size(0), lattice.size(1)
        is_float = lattice.dtype != INT64
        cuts = self._restarts(is_text, is_run_start) if is_float else nonzero(is_run_start)
        # A segment starts at the first cut in each block, which is as long as the widest gap.
        block = cuts // (cuts[1:] - cuts[:-1]).max()
        segment_starts = cuts[block != previous(block, -1)]
        segment_count, last = segment_starts.size(), size - 1

        def advance(iteration: Array, totals: Array) -> tuple[Array, Array]:
            """`totals` [segments, max_length] are the best totals of the positions just before."""
            at = minimum(segment_starts + iteration, last)
            candidates = totals + lattice[at]
            choice = op.ArgMax(candidates, axis=1)  # Of equal totals the longest piece wins.
            best = take_along(candidates, choice, axis=1)
            if is_float:  # The source starts each word from 0, and rounding depends on that.
                best = where(is_text[at][:, None], best, 0)
            return concat([totals[:, 1:], best], axis=1), choice

        iterations = (following(segment_starts, size) - segment_starts).max()
        first_totals = full([segment_count, max_length], 0).astype(lattice.dtype)
        choices = scan(iterations, advance, first_totals)  # [iterations, segments, 1]

        # Put the choices back in the order of the tape.
        segment = mask_at(segment_starts, size).cumsum() - 1
        index_in_segment = arange(size) - segment_starts[segment]
        return choices.reshape(-1)[index_in_segment * segment_count + segment]

    def _restarts(self, is_text: Array, is_run_start: Array) -> Array:
        """Where a floating-point total restarts: at markers, and at intervals in long words."""
        cuts = nonzero(is_run_start)
        stretch = (cuts - last_true(~is_text)[cuts]) // _EXACT_LENGTH
        return cuts[~is_text[cuts] | (stretch != previous(stretch, 0))]
