"""Converts string tensors to rows of UTF-8 and back, with the operators of a stock ONNX Runtime."""

from typing import Any

import numpy as np

from onnxbake.graphs.core.array import (
    INT64,
    STRING,
    UINT8,
    Array,
    DType,
    call_contrib,
    op,
    string_constant,
)
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.text import utf8

_UINT32_RANGE = 2**32
_CHUNK = 256


def valid(strings: Array, name: str) -> Array:
    """Returns `strings`, and fails the call unless all are valid UTF-8, as `to_utf8` needs."""
    is_valid = op.RegexFullMatch(strings, pattern=r"[\x00-\x{d7ff}\x{e000}-\x{10ffff}]*")
    return require(strings, is_valid.all(), utf8.invalid(name))


def length_bound(strings: Array) -> tuple[Array, Array]:
    """A lower and an upper bound on the number of characters in the longest string.

    Counting chunks of characters takes much less memory than splitting into single ones.
    """
    chunks = _split(strings, tokenexp=f"(?s).{{{_CHUNK}}}", mincharnum=_CHUNK).size(1)
    return chunks * _CHUNK, (chunks + 1) * _CHUNK


def to_utf8(strings: Array) -> Array:
    """Strings [rows] as padded UTF-8, uint8 [rows, width].

    No operator gives the bytes of a string. But MurmurHash3 of up to four bytes can be inverted
    once their number is known. So each string is split into characters, each character is hashed,
    and its bytes are computed from the hash.
    """
    characters = _split(strings, separators=[""], mincharnum=1)  # [rows, longest]
    rows, longest = characters.size(0), characters.size(1)
    characters = characters.reshape(rows * longest)
    (hashes,) = call_contrib("MurmurHash3", characters, seed=0, positive=1)
    hashes = hashes.declare(DType.UINT32, 1).astype(INT64)

    # The number of bytes in each character, from the range that its code point is in.
    size = (hashes != 0).astype(INT64)  # Only the empty string that pads a row hashes to 0.
    for start in (0x80, 0x800, 0x10000):
        longer = op.RegexFullMatch(characters, pattern=f"[\\x{{{start:x}}}-\\x{{10ffff}}]")
        size = size + longer.astype(INT64)

    data = (_invert_hash(hashes, size)[:, None] // table(256 ** np.arange(4))) & 0xFF
    used = arange(4) < size[:, None]
    data, used = data.reshape(rows, longest * 4), used.reshape(rows, longest * 4)
    return compact(data, used, utf8.PADDING).astype(UINT8)


def from_utf8(rows: Array) -> Array:
    """Padded UTF-8, uint8 [rows, width], as strings [rows].

    Each byte becomes a string of its own, and padding an empty one. The width is padded to a power
    of two, and neighbours are concatenated in pairs until one string is left in each row.
    """
    one_byte = string_constant([bytes([byte]) for byte in range(utf8.PADDING)] + [b""])

    def join_pairs(parts: Array) -> list[Array]:
        return [op.StringConcat(parts[:, ::2], parts[:, 1::2])]

    powers = table(2 ** np.arange(31))
    width = powers[(powers < rows.size(1)).sum()]
    parts = one_byte[pad(rows.astype(INT64), 0, width - rows.size(1), utf8.PADDING)]
    (joined,) = while_loop(lambda parts: parts.size(1) > 1, join_pairs, [parts])
    return joined.reshape(rows.size(0))


def _split(strings: Array, **attributes: Any) -> Array:
    """Split strings [rows] with the contrib `Tokenizer` operator, into [rows, most parts]."""
    # An extra row, dropped again, keeps an empty batch from reaching the operator.
    strings = concat([strings, string_constant([b""])])
    (tokens,) = call_contrib("Tokenizer", strings, mark=0, pad_value="", **attributes)
    return tokens.declare(STRING, 2)[:-1]


def _invert_hash(h: Array, size: Array) -> Array:
    """The `size` bytes, as a little-endian integer, whose 32-bit MurmurHash3 with seed 0 is `h`.

    This undoes the hash's steps in reverse: the final mix, the step that only a whole block of four
    bytes goes through, and the scrambling of the bytes.
    """
    h = h ^ (h // 2**16)
    h = _undo_multiply(h, 0xC2B2AE35)
    h = h ^ (h // 2**13) ^ (h // 2**26)
    h = _undo_multiply(h, 0x85EBCA6B)
    h = h ^ (h // 2**16) ^ size
    whole_block = _rotate_right(_undo_multiply((h - 0xE6546B64) & (_UINT32_RANGE - 1), 5), 13)
    k = where(size == 4, whole_block, h)
    return _undo_multiply(_rotate_right(_undo_multiply(k, 0x1B873593), 15), 0xCC9E2D51)


def _undo_multiply(x: Array, odd: int) -> Array:
    """Undo a multiplication modulo 2**32. A signed factor keeps the product within int64."""
    inverse = (
        pow(odd, -1, _UINT32_RANGE) + _UINT32_RANGE // 2
    ) % _UINT32_RANGE - _UINT32_RANGE // 2
    return (x * inverse) & (_UINT32_RANGE - 1)


def _rotate_right(x: Array, bits: int) -> Array:
    low: int = 2**bits
    return x // low + (x & (low - 1)) * (_UINT32_RANGE // low)
