"""The Unigram model: the split of each word whose pieces have the highest total score."""

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import scan
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    nonzero,
    pad,
    previous,
    scatter,
    table,
    take_along,
    where,
)
from onnxbake.graphs.core.ragged import covered, follow, mask_at
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.runs import within_run_limit
from onnxbake.graphs.tokenizer.stream import Pieces, Stream
from onnxbake.graphs.tokenizer.trie import Matches, Trie

_UNKNOWN_PENALTY = 10.0
_SCALE = 2**32
"""Scores are added as integers. That is exact for SentencePiece's, which are float32."""

_NO_PIECE = -(2**61)


def unigram(stream: Stream, model: Step) -> Pieces:
    if model["byte_fallback"] or model["unk_id"] is None:
        raise UnsupportedError("a Unigram model with byte_fallback or without unk_id")
    scores = np.array([score for _, score in model["vocab"]])
    scores = np.append(scores, scores.min() - _UNKNOWN_PENALTY)
    unknown = len(scores) - 1
    trie = Trie({piece: number for number, (piece, _) in enumerate(model["vocab"]) if piece})
    matches = trie.matches(stream.codes)

    # The best path passes through every position that no piece spans.
    is_cut = ~covered(matches.starts + 1, matches.ends, stream.length)
    cuts = within_run_limit(nonzero(is_cut), utf8.sizes(stream.codes))
    lattice = _lattice(matches, stream.length, unknown)
    edge_scores = table([*np.round(scores * _SCALE).astype(np.int64), _NO_PIECE])
    choice = _best_edges(lattice, edge_scores, cuts)

    # Walk back from each cut along the best edges.
    positions, reach = arange(stream.length), lattice.size(1)
    back = maximum(previous(positions + 1 - reach + choice, 0), 0)
    starts = nonzero(follow(back, is_cut))
    last = pad(starts[1:], 0, 1, stream.length) - 1
    ids = lattice.reshape(-1)[last * reach + choice[last]]
    ids = where(ids == unknown, model["unk_id"], ids)

    # Unknown pieces in a row become one.
    is_unknown = (ids == model["unk_id"]) & stream.is_text[starts]
    kept = nonzero(~(is_unknown & previous(is_unknown, False)))
    return Pieces.of(stream, starts[kept], ids[kept])


def _lattice(matches: Matches, size: Array, unknown: int) -> Array:
    """[size, reach]: the pieces whose last character is at each position, longest first, or -1.

    A character that is no piece, or a mark, can always be passed as `unknown`.
    """
    lengths = matches.ends - matches.starts
    reach = pad(lengths, 0, 1, 1).max()
    blank = pad(full([size, 1], unknown), reach - 1, 0, -1).reshape(-1)
    return scatter(blank, matches.ends * reach - lengths, matches.values).reshape(size, reach)


def _best_edges(lattice: Array, edge_scores: Array, cuts: Array) -> Array:
    """Viterbi's forward pass: for each position, the column of the best piece that ends there.

    The stream is cut into lanes about as long as its longest run, and all lanes advance together.
    """
    size, reach = lattice.size(0), lattice.size(1)
    block = cuts // (cuts[1:] - cuts[:-1]).max()
    lane_starts = cuts[block != previous(block, -1)]
    lanes = lane_starts.size()
    turns = (pad(lane_starts[1:], 0, 1, size) - lane_starts).max()

    def advance(turn: Array, totals: Array) -> tuple[Array, Array]:
        pieces = lattice[minimum(lane_starts + turn, size - 1)]  # [lanes, reach]
        candidates = totals + edge_scores[pieces.reshape(-1)].reshape(lanes, reach)
        choice = candidates.argmax(1)  # Of equal totals the longest piece wins, as in the source.
        best = take_along(candidates, choice[:, None], axis=1)
        return concat([totals[:, 1:], best], axis=1), choice

    choices = scan(turns, advance, full([lanes, reach], 0))  # [turns, lanes]
    lane = mask_at(lane_starts, size).cumsum() - 1
    return choices.reshape(-1)[(arange(size) - lane_starts[lane]) * lanes + lane]
