"""Runs: the stretches of text between places that no token of the vocabulary spans.

A token boundary falls at each such place, whatever the model does. So BPE and Unigram work on all
runs side by side, and the longest run sets how many loop iterations they need. That is why its
length has a limit.
"""

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import nonzero
from onnxbake.graphs.core.ragged import Spans, covered

RUN_TOO_LONG = "a text must have at most 16 KiB in a run that the tokenizer can nowhere split"


def run_starts(matches: Spans, sizes: Array) -> Array:
    """A mask [length] of the positions that start a run. The call fails if a run is too long.

    `matches` are the occurrences of tokens, and `sizes` [length] is the number of bytes at each
    position. A run's first position does not count towards the limit, as it may be a space that the
    tokenizer added.
    """
    is_start = ~covered(matches.starts + 1, matches.ends, sizes.size())
    starts = nonzero(is_start)
    offsets = sizes.cumsum()
    longest = (offsets[starts[1:] - 1] - offsets[starts[:-1]]).max()
    return require(is_start, longest <= limits.RUN_BYTES, f"{RUN_TOO_LONG}: add a space")
