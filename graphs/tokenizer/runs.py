"""Runs: the stretches of text that a model must work through as a whole."""

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require


def within_run_limit(cuts: Array, sizes: Array) -> Array:
    """`cuts`, the positions where runs start, once no run is too long.

    `sizes` are the bytes of each position. A run's first position is not counted, as it may be a
    space that the tokenizer added.
    """
    offsets = sizes.cumsum()
    longest = (offsets[cuts[1:] - 1] - offsets[cuts[:-1]]).max()
    message = "a text must have at most 16 KiB in a run that the tokenizer can nowhere split"
    return require(cuts, longest <= limits.RUN_BYTES, f"{message}: add a space")
