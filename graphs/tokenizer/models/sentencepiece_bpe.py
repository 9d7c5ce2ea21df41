"""SentencePiece's own BPE model, as M2M-100 uses it: a separate `vocab` gives the ids.

It has no list of merges. It joins any two neighbours that make a piece, the piece with the highest
score first. That is BPE with a merge for each way to split a piece in two, ranked by the piece's
score. The order among the merges of one piece does not matter, because only one of them can ever
apply (see `_find_spellings` in `merges.py`).
"""

import numpy as np

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import following, maximum, nonzero, previous, table, where
from onnxbake.graphs.core.ragged import Spans
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.added_tokens import replace_with_tokens
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.models.bpe import Bpe
from onnxbake.graphs.tokenizer.tables.lookup import member
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import TOKEN, Tape, Tokens

_PLAIN_BPE = {
    **dict.fromkeys(["dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"]),
    **dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], False),
}


class SentencePieceBpe:
    """Compiles a model's `pieces`, each with its score. Calling it turns words into tokens."""

    def __init__(self, model: Step) -> None:
        vocab = model["vocab"]
        scores: dict[str, float] = dict(model["pieces"])
        characters = {piece for piece in scores if len(piece) == 1}
        _refuse_irregular(scores, characters)
        self._unk_id = model["unk_id"]
        self._is_known = np.zeros(ROW, np.bool_)
        self._is_known[list(map(ord, characters))] = True
        # Characters that SentencePiece does not know may still have an entry in the vocabulary.
        self._vocab_only = Trie({t: id_ for t, id_ in vocab.items() if characters.isdisjoint(t)})

        # Several pieces may share the unknown id. So merges work on symbols, which are numbered
        # after all ids to tell them from the tokens that the tape holds already.
        pieces = sorted(scores, key=scores.__getitem__, reverse=True)
        self._first_symbol = max(vocab.values()) + 1
        self._ids = [vocab.get(piece, self._unk_id) for piece in pieces]
        symbols = {piece: self._first_symbol + rank for rank, piece in enumerate(pieces)}
        splits = ((piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece)))
        merges = [(left, right) for left, right in splits if left in scores and right in scores]
        self._bpe = Bpe({**_PLAIN_BPE, "vocab": symbols, "merges": merges})

    def __call__(self, tape: Tape) -> Tokens:
        tokens = self._bpe(self._extract_unknown(tape))
        ranks = tokens.codes - (TOKEN + self._first_symbol)  # Negative for all but a symbol.
        ids = table(self._ids)[maximum(ranks, 0)]
        return tokens._replace(codes=where(ranks >= 0, TOKEN + ids, tokens.codes))

    def _extract_unknown(self, tape: Tape) -> Tape:
        """Replace each stretch of characters that are no pieces by the marker of one token."""
        is_unknown = tape.is_text & ~member(self._is_known, tape.codes)

        def extracted() -> Tape:
            starts = nonzero(is_unknown & ~previous(is_unknown, False))
            spans = Spans(starts, nonzero(is_unknown & ~following(is_unknown, False)) + 1)
            ids = self._vocab_only.exact_values(tape.codes, spans)
            return replace_with_tokens(tape, spans, where(ids >= 0, ids, self._unk_id), spans)

        return tape.change_if(is_unknown.any(), extracted)


def _refuse_irregular(scores: dict[str, float], characters: set[str]) -> None:
    """Refuse the models that a list of merges cannot describe. Training gives none of them."""
    merged = [score for piece, score in scores.items() if len(piece) > 1]
    if len(set(merged)) < len(merged):
        raise UnsupportedError("a SentencePiece BPE model in which two pieces have the same score")
    if not all(map(characters.issuperset, scores)):
        raise UnsupportedError("a SentencePiece BPE model that lacks a character of its pieces")
