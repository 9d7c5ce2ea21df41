"""The best path through a lattice of pieces, for all words at once.

Two splits of a word such as "aaa" may have the same total, but for rounding. To break those ties
as the source does, totals are added in the source's own arithmetic wherever that matters.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import INT64, Array, constant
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
_NO_PIECE = -(2**61)
_EXACT_LENGTH = 4096
"""Rounded totals depend on all that came before. They start afresh after so many characters."""


@dataclass(frozen=True)
class Viterbi:
    scores: npt.NDArray[np.float32] | npt.NDArray[np.float64] | npt.NDArray[np.int64]
    """Each piece's score in the type to add it in. The last is that of an unknown character."""

    @classmethod
    def in_doubles(cls, scores: npt.NDArray[np.float64]) -> "Viterbi":
        """Doubles add float32 scores without rounding, and so do integers, on any runtime."""
        if np.array_equal(scores[:-1].astype(np.float32), scores[:-1]):
            return cls(np.round(scores * _SCALE).astype(np.int64))
        return cls(scores)

    @property
    def unknown(self) -> int:
        return len(self.scores) - 1

    def best_path(self, matches: Matches, is_text: Array, is_cut: Array) -> tuple[Array, Array]:
        """The start and the number of each piece. `is_cut` marks where no match spans."""
        size = is_text.size()
        lattice = self._lattice(matches, size)
        choice = self._best_edges(lattice, is_text, is_cut)
        # Walk back from each cut along the best edges.
        reach = lattice.size(1)
        back = maximum(previous(arange(size) + 1 - reach + choice, 0), 0)
        starts = nonzero(follow(back, is_cut))
        last = following(starts, size) - 1
        return starts, lattice.reshape(-1)[last * reach + choice[last]]

    def _lattice(self, matches: Matches, size: Array) -> Array:
        """[size, reach]: the pieces that end with each position, longest first, or -1.

        A character that is no piece, or a mark, can always be passed as `unknown`.
        """
        lengths = matches.ends - matches.starts
        reach = pad(lengths, 0, 1, 1).max()
        blank = pad(full([size, 1], self.unknown), reach - 1, 0, -1).reshape(-1)
        return scatter(blank, matches.ends * reach - lengths, matches.values).reshape(size, reach)

    def _best_edges(self, lattice: Array, is_text: Array, is_cut: Array) -> Array:
        """For each position, the column of the best piece that ends there.

        The stream is cut into lanes about as long as its longest run, and they advance together.
        """
        size, reach = lattice.size(0), lattice.size(1)
        scores = constant(np.append(self.scores, _NO_PIECE).astype(self.scores.dtype))
        rounds = scores.dtype != INT64
        cuts = self._fresh_starts(is_text, is_cut) if rounds else nonzero(is_cut)
        block = cuts // (cuts[1:] - cuts[:-1]).max()
        lane_starts = cuts[block != previous(block, -1)]
        lanes = lane_starts.size()

        def advance(turn: Array, totals: Array) -> tuple[Array, Array]:
            at = minimum(lane_starts + turn, size - 1)
            candidates = totals + scores[lattice[at].reshape(-1)].reshape(lanes, reach)
            choice = candidates.argmax(1)  # Of equal totals the longest piece wins.
            best = take_along(candidates, choice[:, None], axis=1)
            best = where(is_text[at][:, None], best, 0) if rounds else best
            return concat([totals[:, 1:], best], axis=1), choice

        turns = (following(lane_starts, size) - lane_starts).max()
        choices = scan(turns, advance, full([lanes, reach], 0).astype(scores.dtype))
        lane = mask_at(lane_starts, size).cumsum() - 1
        return choices.reshape(-1)[(arange(size) - lane_starts[lane]) * lanes + lane]

    def _fresh_starts(self, is_text: Array, is_cut: Array) -> Array:
        cuts = nonzero(is_cut)
        stretch = (cuts - last_true(~is_text)[cuts]) // _EXACT_LENGTH
        return cuts[~is_text[cuts] | (stretch != previous(stretch, 0))]
