"""`ByteLevel`: turns the byte-level alphabet back into bytes, and those into text."""

import numpy as np

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import BYTES, CHARACTER_OF_BYTE, REPLACEMENT
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.lookup import look_up


def decode(stream: Stream, _step: Step, _unicode: Unicode) -> Stream:
    """Join the bytes of each row's tokens and read them as UTF-8, with U+FFFD for invalid ones.

    A token that has a character outside the alphabet, as an added token may, is taken as it is.
    """
    byte_of = np.full(utf8.ROW, -1)
    byte_of[CHARACTER_OF_BYTE] = BYTES
    values = look_up(byte_of, stream.codes)
    token_index = (~stream.is_text).cumsum()
    in_plain_token = histogram(token_index[values < 0], token_index[-1] + 1)[token_index] > 0
    stands_for_byte = stream.is_text & ~in_plain_token

    data, source = utf8.to_bytes(where(stands_for_byte, 0, stream.codes))
    data = where(stands_for_byte[source], values[source], data)
    _, codes = utf8.from_bytes(data[data != SPLIT])
    return Stream(where(codes == utf8.INVALID, REPLACEMENT, codes))
