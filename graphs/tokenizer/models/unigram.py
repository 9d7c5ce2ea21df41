"""The Unigram model: the split of each word whose pieces have the highest total score."""

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import following, nonzero, previous, table, where
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.byte_fallback import byte_ids, spell_out
from onnxbake.graphs.tokenizer.models.runs import run_starts
from onnxbake.graphs.tokenizer.models.viterbi import Viterbi
from onnxbake.graphs.tokenizer.stream import TOKEN, Pieces, Spans, Stream
from onnxbake.graphs.tokenizer.tables.trie import Trie

_UNKNOWN_PENALTY = 10


class Unigram:
    """As the `tokenizers` library has it."""

    def __init__(self, model: Step) -> None:
        if model["unk_id"] is None:
            raise UnsupportedError("a Unigram model without unk_id")
        vocab = {piece: number for number, (piece, _) in enumerate(model["vocab"]) if piece}
        scores = np.array([score for _, score in model["vocab"]])
        self._trie, self._unk_id = Trie(vocab), model["unk_id"]
        self._viterbi = Viterbi.in_doubles(np.append(scores, scores.min() - _UNKNOWN_PENALTY))
        self._byte_ids = byte_ids(vocab) if model["byte_fallback"] else None

    def __call__(self, stream: Stream) -> Pieces:
        starts, ids = _best_path(stream, self._trie, self._viterbi)
        is_unknown = (ids == self._viterbi.unknown) & stream.is_text[starts]
        if self._byte_ids is None:
            ids = where(is_unknown, self._unk_id, ids)
            kept = _first_of_each_run((ids == self._unk_id) & stream.is_text[starts])
            return Pieces.of(stream, starts[kept], ids[kept])
        spelled, source = spell_out(stream.codes[starts], is_unknown, self._byte_ids)
        pieces = Pieces(*(column[source] for column in Pieces.of(stream, starts, ids)))
        return pieces._replace(codes=where(is_unknown[source], TOKEN + spelled, pieces.codes))


class SentencePieceUnigram:
    """As SentencePiece has it, with the ids of a separate `vocab`, as in Marian."""

    def __init__(self, model: Step) -> None:
        vocab, self._unk_id = model["vocab"], model["unk_id"]
        pieces = {piece: number for number, (piece, _) in enumerate(model["pieces"])}
        scores = np.array([score for _, score in model["pieces"]], np.float32)
        self._trie = Trie(pieces)
        self._viterbi = Viterbi(np.append(scores, scores.min() - np.float32(_UNKNOWN_PENALTY)))
        self._ids = [*(vocab.get(piece, self._unk_id) for piece in pieces), self._unk_id]
        # What SentencePiece does not know may still be in the vocabulary, from the target side.
        self._others = Trie({k: v for k, v in vocab.items() if not any(c in pieces for c in k)})

    def __call__(self, stream: Stream) -> Pieces:
        starts, numbers = _best_path(stream, self._trie, self._viterbi)
        is_unknown = (numbers == self._viterbi.unknown) & stream.is_text[starts]
        kept = _first_of_each_run(is_unknown)
        starts, ids = starts[kept], table(self._ids)[numbers[kept]]
        other = self._others.exactly(stream.codes, Spans(starts, following(starts, stream.length)))
        return Pieces.of(stream, starts, where(is_unknown[kept] & (other >= 0), other, ids))


def _best_path(stream: Stream, trie: Trie, viterbi: Viterbi) -> tuple[Array, Array]:
    matches = trie.matches(stream.codes)
    is_cut = run_starts(Spans(matches.starts, matches.ends), utf8.sizes(stream.codes))
    return viterbi.best_path(matches, stream.is_text, is_cut)


def _first_of_each_run(is_unknown: Array) -> Array:
    """The positions that are left when unknown pieces in a row become one."""
    return nonzero(~(is_unknown & previous(is_unknown, False)))
