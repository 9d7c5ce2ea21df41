"""Step."""

import numpy as np

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import BYTES, CHARACTER_OF_BYTE, REPLACEMENT
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.lookup import look_up


def decode(stream: Stream, _step: Step, _unicode: Unicode) -> Stream:
    """Join the tokens' bytes and read them. A token with any other character is plain text."""
    byte_of = np.full(utf8.ROW, -1)
    byte_of[CHARACTER_OF_BYTE] = BYTES
    values = look_up(byte_of, stream.codes)
    token = (~stream.is_text).cumsum()
    plain = histogram(token[values < 0], token[-1] + 1)[token] > 0
    spelled = stream.is_text & ~plain

    data, source = utf8.to_bytes(where(spelled, 0, stream.codes))
    data = where(spelled[source], values[source], data)
    _, codes = utf8.from_bytes(data[data != SPLIT])
    return Stream.of(where(codes == utf8.INVALID, REPLACEMENT, codes))
