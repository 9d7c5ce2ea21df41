"""Runs: the stretches of text that a model must work through as a whole."""

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import nonzero
from onnxbake.graphs.core.ragged import covered
from onnxbake.graphs.tokenizer.stream import Spans

RUN_TOO_LONG = "a text must have at most 16 KiB in a run that the tokenizer can nowhere split"


def run_starts(matches: Spans, sizes: Array) -> Array:
    """A mask of the positions that no vocabulary entry spans, once no run is too long.

    `sizes` are the bytes of each position. A run's first position is not counted, as it may be a
    space that the tokenizer added.
    """
    is_start = ~covered(matches.starts + 1, matches.ends, sizes.size())
    starts, offsets = nonzero(is_start), sizes.cumsum()
    longest = (offsets[starts[1:] - 1] - offsets[starts[:-1]]).max()
    return require(is_start, longest <= limits.RUN_BYTES, f"{RUN_TOO_LONG}: add a space")
