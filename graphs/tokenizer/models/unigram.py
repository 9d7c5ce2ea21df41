"""The Unigram model: split each word into the pieces whose scores have the highest sum.

A trie finds every piece at every position, and `viterbi.py` picks the best path through them. The
two classes differ in the arithmetic of the sums, and in what becomes of unknown characters.
"""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import following, full, nonzero, previous, scatter, table, where
from onnxbake.graphs.core.ragged import Spans
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.byte_fallback import byte_token_ids, to_byte_tokens
from onnxbake.graphs.tokenizer.models.runs import run_starts
from onnxbake.graphs.tokenizer.models.viterbi import Viterbi
from onnxbake.graphs.tokenizer.models.whole_words import tokenize_words
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import TOKEN, Tape, Tokens

_UNKNOWN_PENALTY = 10
"""An unknown character scores this much less than the lowest piece, in both libraries."""

_LONGEST_WHOLE_WORD = 32
"""Longer pieces are rare, and would take the bake long to try."""

_CLEAR_LEAD = 1e-6
"""A score that is so much above a sum is above it however the sum is rounded."""


class Unigram:
    """The `Unigram` model of the `tokenizers` library, in which a piece's index is its id."""

    def __init__(self, model: Step) -> None:
        if model["unk_id"] is None:
            raise UnsupportedError("a Unigram model without unk_id")
        vocab = {piece: index for index, (piece, _) in enumerate(model["vocab"]) if piece}
        scores = np.array([score for _, score in model["vocab"]])
        self._trie = Trie(vocab)
        self._unk_id = model["unk_id"]
        scores = np.append(scores, scores.min() - _UNKNOWN_PENALTY)
        self._viterbi = Viterbi.in_doubles(scores)
        self._whole_ids = _ids_as_whole_words(vocab, scores.tolist())
        self._byte_ids = byte_token_ids(vocab) if model["byte_fallback"] else None

    def __call__(self, tape: Tape) -> Tokens:
        def split(words: Tape) -> Array:
            return scatter(full([words.length], -1), *_best_path(words, self._trie, self._viterbi))

        starts, ids = tokenize_words(tape, self._trie, split, self._whole_ids)
        is_unknown = (ids == self._viterbi.unknown_index) & tape.is_text[starts]
        if self._byte_ids is None:
            ids = where(is_unknown, self._unk_id, ids)
            kept = _fuse_unknowns((ids == self._unk_id) & tape.is_text[starts])
            return Tokens.of(tape, starts[kept], ids[kept])
        byte_ids, source = to_byte_tokens(tape.codes[starts], is_unknown, self._byte_ids)
        tokens = Tokens(*(column[source] for column in Tokens.of(tape, starts, ids)))
        return tokens._replace(codes=where(is_unknown[source], TOKEN + byte_ids, tokens.codes))


class SentencePieceUnigram:
    """SentencePiece's own Unigram model, as Marian uses it: a separate `vocab` gives the ids."""

    def __init__(self, model: Step) -> None:
        vocab = model["vocab"]
        self._unk_id = model["unk_id"]
        pieces = {piece: index for index, (piece, _) in enumerate(model["pieces"])}
        scores = np.array([score for _, score in model["pieces"]], np.float32)
        self._trie = Trie(pieces)
        self._viterbi = Viterbi(np.append(scores, scores.min() - np.float32(_UNKNOWN_PENALTY)))
        self._ids = [*(vocab.get(piece, self._unk_id) for piece in pieces), self._unk_id]
        # What SentencePiece does not know may still be in the vocabulary, from the target side.
        self._target_only = Trie(
            {token: id_ for token, id_ in vocab.items() if not any(c in pieces for c in token)}
        )

    def __call__(self, tape: Tape) -> Tokens:
        starts, piece_indices = _best_path(tape, self._trie, self._viterbi)
        is_unknown = (piece_indices == self._viterbi.unknown_index) & tape.is_text[starts]
        kept = _fuse_unknowns(is_unknown)
        starts = starts[kept]
        ids = table(self._ids)[piece_indices[kept]]
        spans = Spans(starts, following(starts, tape.length))
        target_ids = self._target_only.exact_values(tape.codes, spans)
        ids = where(is_unknown[kept] & (target_ids >= 0), target_ids, ids)
        return Tokens.of(tape, starts, ids)


def _ids_as_whole_words(vocab: Mapping[str, int], scores: Sequence[float]) -> list[int]:
    """By id: the id again if a word that equals the piece clearly stays whole, or else -1.

    The last of the `scores` is that of an unknown character.
    """
    score_of = {piece: scores[piece_id] for piece, piece_id in vocab.items()}

    @functools.cache
    def best_total(text: str) -> float:
        if len(text) == 1:
            return score_of.get(text, scores[-1])
        return max(score_of.get(text, -math.inf), best_split(text))

    def best_split(text: str) -> float:
        lasts = (text[at:] for at in range(1, len(text)))
        totals = (
            best_total(text[: -len(last)]) + score_of.get(last, scores[-1])
            for last in lasts
            if last in score_of or len(last) == 1
        )
        return max(totals, default=-math.inf)

    ids = [-1] * len(scores)
    for piece, piece_id in vocab.items():
        if len(piece) <= _LONGEST_WHOLE_WORD and scores[piece_id] > best_split(piece) + _CLEAR_LEAD:
            ids[piece_id] = piece_id
    return ids


def _best_path(tape: Tape, trie: Trie, viterbi: Viterbi) -> tuple[Array, Array]:
    """The start of each piece in the best split of the tape, and the piece's index."""
    matches = trie.matches(tape.codes)
    is_run_start = run_starts(Spans(matches.starts, matches.ends), utf8.sizes(tape.codes))
    return viterbi.best_path(matches, tape.is_text, is_run_start)


def _fuse_unknowns(is_unknown: Array) -> Array:
    """The indices of the pieces that are left when consecutive unknown ones are fused into one."""
    return nonzero(~(is_unknown & previous(is_unknown, False)))
