"""Converts UTF-8 to code points and back, for a whole batch at once.

Text enters and leaves as uint8 rows padded with 0xFF, a byte that UTF-8 never uses. In between it
is one flat vector of code points, with `ROW` before each row and after the last. So the batch
["ab", "c"] is `ROW a b ROW c ROW`.
"""

from collections.abc import Sequence

import numpy as np

from onnxbake.graphs.core.array import INT64, UINT8, Array, call
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    concat,
    following,
    maximum,
    minimum,
    nonzero,
    pad,
    previous,
    table,
    where,
)
from onnxbake.graphs.core.ragged import repeat, to_rows

PADDING = 0xFF
ROW = 0x110000
"""The marker between rows. As the first number past Unicode, it also counts the code points."""


INVALID = -1
"""Stands in for the code point of bytes that are not valid UTF-8."""


# These tables are indexed by a character's first byte, and markers use the index `_MARKER`. They
# give the character's size (0 if no character starts so) and the high bits of its code point.
_MARKER = 256
_BYTE = np.arange(_MARKER + 1)
_SIZE = np.select([_BYTE < 0x80, _BYTE < 0xE0, _BYTE < 0xF0, _BYTE < 0xF5], [1, 2, 3, 4], 0)
_SIZE[0x80:0xC2] = 0
_SIZE[_MARKER] = 1
_HIGH_BITS = (_BYTE & np.array([0, 0x7F, 0x1F, 0x0F, 0x07])[_SIZE]) * 64 ** np.maximum(_SIZE - 1, 0)
_HIGH_BITS[_MARKER] = _MARKER  # What is added to a marker is then 0.
# The range of the second byte shuts out overlong forms, surrogates and codes past Unicode.
_SECOND_LOW = np.select([_BYTE == 0xE0, _BYTE == 0xF0], [0xA0, 0x90], 0x80)
_SECOND_HIGH = np.select([_SIZE < 2, _BYTE == 0xED, _BYTE == 0xF4], [0, 0x9F, 0x8F], 0xBF)


def as_rows(texts: list[str]) -> np.ndarray[tuple[int, int], np.dtype[np.uint8]]:
    """Python strings as padded rows, for constants."""
    encoded = [text.encode() for text in texts]
    width = max(map(len, encoded), default=0)
    padded = b"".join(row.ljust(width, bytes([PADDING])) for row in encoded)
    return np.frombuffer(padded, np.uint8).reshape(len(texts), width)


def invalid(name: str) -> str:
    """The error message for an input that is not valid UTF-8."""
    return f"{name} must be valid UTF-8"


def decode(rows: Array, name: str) -> Array:
    """Padded UTF-8 [rows, width] as a vector of code points with `ROW` markers.

    Invalid UTF-8 fails the call, with a message that calls the input `name`.
    """
    rows = pad(rows.astype(INT64), 1, 0, ROW)
    used = rows != PADDING
    used = used | following(used, False)  # Padding inside a text stays, and is found invalid.
    return decode_bytes(pad(rows.reshape(-1)[used.reshape(-1)], 0, 1, ROW), name)


def decode_bytes(data: Array, name: str) -> Array:
    """Like `decode`, for an int64 vector of bytes that has its `ROW` markers already."""

    def checked() -> Array:
        _, codes = from_bytes(data)
        return require(codes, codes.min() != INVALID, invalid(name))

    beyond_ascii = (data >= 0x80) & (data < ROW)  # ASCII bytes already are their code points.
    return cond(beyond_ascii.any(), checked, lambda: data)


def from_bytes(data: Array) -> tuple[Array, Array]:
    """Decode a vector of bytes. Returns where each character starts, and its code point.

    A character that breaks off gives one `INVALID` for all its bytes so far, and so does each stray
    byte. That is where Python's `errors="replace"` puts U+FFFD. Markers stay as they are.
    """
    first = minimum(data, _MARKER)
    size = table(_SIZE)[first]
    padded = pad(data, 0, 3, 0)
    second, is_tail = padded[1:-2], (padded & ~63) == 0x80
    has_second = (second >= table(_SECOND_LOW)[first]) & (second <= table(_SECOND_HIGH)[first])
    has_third = has_second & (size >= 3) & is_tail[2:-1]
    has_fourth = has_third & (size == 4) & is_tail[3:]
    # A byte continues a character if one of the three bytes before it claims it.
    is_continuation = previous(
        has_second | previous(has_third | previous(has_fourth, False), False), False
    )

    starts = nonzero(~is_continuation)
    size = size[starts]
    bits = padded & 63
    low_bits = (bits[1:-2] * 4096 + bits[2:-1] * 64 + bits[3:])[starts]
    codes = (data + table(_HIGH_BITS - _BYTE)[first])[starts]
    # `low_bits` is as if three bytes followed. The division drops those of later characters.
    codes = codes + low_bits // table([1, 2**18, 2**12, 2**6, 1])[size]
    is_complete = following(starts, data.size()) - starts == size
    return starts, where(is_complete, codes, INVALID)


def sizes(codes: Array) -> Array:
    """How many bytes each code point takes."""
    extra = [(codes >= start).astype(INT64) for start in (0x80, 0x800, 0x10000)]
    return 1 + extra[0] + extra[1] + extra[2]


def to_bytes(codes: Array) -> tuple[Array, Array]:
    """The UTF-8 bytes of a vector of code points, and the position that each byte came from.

    Markers stay as they are.
    """
    size = where(codes >= ROW, 1, sizes(codes))
    source, byte_index = repeat(size)
    codes, size = codes[source], size[source]
    bits = codes // table([0, 1, 2**6, 2**12, 2**18])[size - byte_index]
    lead = bits + table([0, 0, 0xC0, 0xE0, 0xF0])[size]
    return where(byte_index == 0, lead, (bits & 63) + 0x80), source


def encode(codes: Array) -> Array:
    """A vector of code points with `ROW` markers as padded UTF-8 [rows, width]."""
    data, _ = to_bytes(codes)
    return to_rows(minimum(data, PADDING), data == ROW, PADDING).astype(UINT8)


def slices(codes: Array, starts: Array, lengths: Array) -> Array:
    """These ranges of a vector of code points as padded UTF-8 [ranges, width]."""
    ranges, offsets = repeat(
        lengths + 1
    )  # Each range gets one more place, for the marker before it.
    taken = pad(codes, 0, 1, ROW)[where(offsets == 0, -1, starts[ranges] + offsets - 1)]
    return encode(pad(taken, 0, 1, ROW))


def occurrences(data: Array, wanted: Sequence[int]) -> Array:
    """Where `wanted` starts in a vector of bytes or of code points, as a mask."""
    first, *rest = wanted
    padded, found = pad(data, 0, len(wanted), ROW), data == first
    for offset, value in enumerate(rest, 1):
        found = found & (padded[offset : offset - len(wanted)] == value)
    return found


def has_text(rows: Array) -> Array:
    """Which of the padded rows are not empty."""
    return (rows.astype(INT64) != PADDING).any(1)


def are_distinct(rows: Array) -> Array:
    """Whether no two of the padded rows are equal. There must be at least one."""
    distinct = call("Unique", pad(rows.astype(INT64), 0, 1, PADDING), axis=0)[0]
    return distinct.declare(INT64, 2).size(0) == rows.size(0)


def prefixed(rows: Array, prefix: Array) -> Array:
    """The padded `rows`, each after the padded `prefix` [1, width]."""
    prefix = prefix[:, : (prefix.astype(INT64) != PADDING).sum()]
    return concat([prefix.expand(rows.size(0), prefix.size(1)), rows], axis=1)


def interleaved(first: Array, second: Array) -> Array:
    """Alternate the padded rows of both, so that one copy of a tokenizer serves them."""
    width = maximum(first.size(1), second.size(1))
    wide = [pad(rows, 0, width - rows.size(1), PADDING) for rows in (first, second)]
    return concat(wide, axis=1).reshape(2 * first.size(0), width)
