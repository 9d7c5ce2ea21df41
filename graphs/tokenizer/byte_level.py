"""Byte-level BPE's alphabet: one printable character for each byte."""

import numpy as np

from onnxbake.graphs.core.functions import minimum, table, where
from onnxbake.graphs.tokenizer.stream import Stream

BYTES = np.arange(256)
_HIDDEN = (BYTES <= 0x20) | ((BYTES >= 0x7F) & (BYTES <= 0xA0)) | (BYTES == 0xAD)
CHARACTER_OF_BYTE = np.where(_HIDDEN, 255 + _HIDDEN.cumsum(), BYTES)

ALPHABET = "".join(map(chr, CHARACTER_OF_BYTE))
SPACE = ALPHABET[ord(" ")]
REPLACEMENT = 0xFFFD


def to_alphabet(stream: Stream) -> Stream:
    data = stream.as_bytes()
    printable = table(CHARACTER_OF_BYTE)[minimum(data.codes, 255)]
    return data.with_codes(where(data.is_text, printable, data.codes))
