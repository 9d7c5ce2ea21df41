"""Joining tokens: the `Fuse` step, and the spaces that a tokenizer without a decoder puts in."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream


def fuse(stream: Stream, *_: object) -> Stream:
    """Join the tokens of each row into one."""
    return stream.keep(stream.codes != SPLIT)


def join_with_spaces(stream: Stream) -> Stream:
    """Put a space before each token but the first of its row. The `SPLIT` markers stay."""
    return stream.insert(starts_later_token(stream), ord(" "))


def starts_later_token(stream: Stream) -> Array:
    """A mask that is true at the start of each token but the first of its row."""
    return (previous(stream.codes, ROW) == SPLIT) & (stream.codes != ROW)
