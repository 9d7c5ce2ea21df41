"""`ByteLevel`: turns the byte-level alphabet back into bytes, and those into text."""

import numpy as np

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import BYTES, CHARACTER_OF_BYTE, REPLACEMENT
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tables.lookup import look_up
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape


def decode(tape: Tape, _step: Step, _unicode: Unicode) -> Tape:
    """Join the bytes of each row's tokens and read them as UTF-8, with U+FFFD for invalid ones.

    A token that has a character outside the alphabet, as an added token may, is taken as it is.
    """
    byte_of = np.full(utf8.ROW, -1)
    byte_of[CHARACTER_OF_BYTE] = BYTES
    values = look_up(byte_of, tape.codes)
    token_index = (~tape.is_text).cumsum()
    in_plain_token = histogram(token_index[values < 0], token_index[-1] + 1)[token_index] > 0
    stands_for_byte = tape.is_text & ~in_plain_token

    data, source = utf8.to_bytes(where(stands_for_byte, 0, tape.codes))
    data = where(stands_for_byte[source], values[source], data)
    _, codes = utf8.from_bytes(data[data != SPLIT])
    return Tape(where(codes == utf8.INVALID, REPLACEMENT, codes))
