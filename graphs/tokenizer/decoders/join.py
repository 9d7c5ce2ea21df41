"""Step."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream


def fuse(stream: Stream, *_: object) -> Stream:
    return stream.keep(stream.codes != SPLIT)


def join_with_spaces(stream: Stream) -> Stream:
    """What happens when there is no decoder."""
    return stream.insert(starts_later_token(stream), ord(" "))


def starts_later_token(stream: Stream) -> Array:
    return (previous(stream.codes, ROW) == SPLIT) & (stream.codes != ROW)
