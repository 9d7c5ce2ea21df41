"""The alphabet of byte-level BPE, which has one printable character for each byte.

A byte that is printable in Latin-1 stands for itself. The others get the characters from U+0100 on,
so a space is "Ġ". The `ByteLevel` pre-tokenizer and decoder share this alphabet.
"""

import numpy as np

from onnxbake.graphs.core.functions import minimum, table, where
from onnxbake.graphs.tokenizer.tape import Tape

BYTES = np.arange(256)
_UNPRINTABLE = (BYTES <= 0x20) | ((BYTES >= 0x7F) & (BYTES <= 0xA0)) | (BYTES == 0xAD)
CHARACTER_OF_BYTE = np.where(_UNPRINTABLE, 255 + _UNPRINTABLE.cumsum(), BYTES)

ALPHABET = "".join(map(chr, CHARACTER_OF_BYTE))
SPACE = ALPHABET[ord(" ")]
REPLACEMENT = 0xFFFD
"""The replacement character, which decoders give for bytes that are not valid UTF-8."""


def to_alphabet(tape: Tape) -> Tape:
    """Replace each character by the alphabet's characters for its UTF-8 bytes."""
    data = tape.as_bytes()
    printable = table(CHARACTER_OF_BYTE)[minimum(data.codes, 255)]
    return data.with_codes(where(data.is_text, printable, data.codes))
