"""Byte-level BPE's alphabet: one printable character for each byte."""

import numpy as np

from onnxbake.graphs.core.functions import minimum, table, where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.lookup import look_up

_BYTES = np.arange(256)
_HIDDEN = (_BYTES <= 0x20) | ((_BYTES >= 0x7F) & (_BYTES <= 0xA0)) | (_BYTES == 0xAD)
_CHARACTERS = np.where(_HIDDEN, 255 + _HIDDEN.cumsum(), _BYTES)

ALPHABET = "".join(map(chr, _CHARACTERS))
SPACE = ALPHABET[ord(" ")]
REPLACEMENT = 0xFFFD


def to_alphabet(stream: Stream) -> Stream:
    data = stream.as_bytes()
    printable = table(_CHARACTERS)[minimum(data.codes, 255)]
    return data.with_codes(where(data.is_text, printable, data.codes))


def from_alphabet(stream: Stream) -> Stream:
    """Join the tokens' bytes and read them. A token with any other character is plain text."""
    byte_of = np.full(utf8.ROW, -1)
    byte_of[_CHARACTERS] = _BYTES
    values = look_up(byte_of, stream.codes)
    token = (~stream.is_text).cumsum()
    plain = histogram(token[values < 0], token[-1] + 1)[token] > 0
    spelled = stream.is_text & ~plain

    data, source = utf8.to_bytes(where(spelled, 0, stream.codes))
    data = where(spelled[source], values[source], data)
    _, codes = utf8.from_bytes(data[data != SPLIT])
    return Stream.of(where(codes == utf8.INVALID, REPLACEMENT, codes))
