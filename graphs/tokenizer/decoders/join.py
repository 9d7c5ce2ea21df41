"""Joining tokens: the `Fuse` step, and the spaces that a tokenizer without a decoder puts in."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape


def fuse(tape: Tape, *_: object) -> Tape:
    """Join the tokens of each row into one."""
    return tape.keep(tape.codes != SPLIT)


def join_with_spaces(tape: Tape) -> Tape:
    """Put a space before each token but the first of its row. The `SPLIT` markers stay."""
    return tape.insert(starts_later_token(tape), ord(" "))


def starts_later_token(tape: Tape) -> Array:
    """A mask that is true at the start of each token but the first of its row."""
    return (previous(tape.codes, ROW) == SPLIT) & (tape.codes != ROW)
