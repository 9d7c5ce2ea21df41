"""The bytes that each token adds to the output, which are what a grammar reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.functions import arange, following, pad, previous, table, where
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.grammar.automaton import NO_BYTE, SPACE
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT


class GrammarVocabulary(NamedTuple):
    tokens: Sequence[bytes]
    """One entry for each logit. A token that the output leaves out has no bytes."""

    skips_first_space: bool
    """Whether decoding drops a space at the start of the text, as SentencePiece does."""


class TokenBytes:
    """Looks up the bytes of tokens. The padding, -1, has none."""

    def __init__(self, vocabulary: GrammarVocabulary) -> None:
        self._skips_first_space = vocabulary.skips_first_space
        self._bytes = constant(np.frombuffer(b"".join(vocabulary.tokens), np.uint8))
        lengths = np.array([*map(len, vocabulary.tokens), 0])
        self.lengths, self._starts = table(lengths), table(lengths.cumsum() - lengths)

    def padded(self, tokens: Array) -> Array:
        """Return the bytes [n, length] of `tokens` [n], padded with `NO_BYTE`."""
        lengths = self.lengths[tokens]
        offsets = arange(pad(lengths, 0, 1, 0).max())
        is_byte = offsets < lengths[:, None]
        places = where(is_byte, self._starts[tokens][:, None] + offsets, 0)
        return where(is_byte, self._bytes[places].astype(INT64), NO_BYTE)

    def text(self, tokens: Array, unfinished: Array | None) -> Array:
        """Return the bytes of `tokens` [rows, length] as padded UTF-8, like `Tokenizer.decode`.

        The tokenizer's own decoding may tidy spaces, and its text would then not fit the grammar.
        """
        return as_text(self.joined(tokens), unfinished)

    def joined(self, tokens: Array) -> Array:
        """Return the bytes of `tokens` [rows, length] as one vector, with `ROW` markers."""
        is_marker = pad(pad(tokens * 0, 1, 0, 1).reshape(-1), 0, 1, 1) == 1
        flat = pad(pad(tokens, 1, 0, -1).reshape(-1), 0, 1, -1)
        sources, offsets = repeat(where(is_marker, 1, self.lengths[flat]))
        places = where(is_marker[sources], 0, self._starts[flat[sources]] + offsets)
        data = where(is_marker[sources], utf8.ROW, self._bytes[places].astype(INT64))
        if self._skips_first_space:
            data = data[(data != SPACE) | (previous(data, 0) != utf8.ROW)]
        return data


def as_text(data: Array, unfinished: Array | None) -> Array:
    """Return a vector of bytes with `ROW` markers as padded rows of valid UTF-8.

    A character that is cut off becomes U+FFFD, or is held back if the text is `unfinished`.
    """
    _, codes = utf8.from_bytes(data)
    if unfinished is not None:
        is_cut_off = (codes == utf8.INVALID) & (following(codes, 0) == utf8.ROW)
        codes = codes[~(is_cut_off & unfinished)]
    return utf8.encode(where(codes == utf8.INVALID, REPLACEMENT, codes))
