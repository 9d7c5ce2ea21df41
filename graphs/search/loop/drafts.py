"""Guessing the next tokens, from what followed the last few when they were seen before.

A step reads the weights once however many tokens it gets, so it can check a guess at little cost.
Only tokens that the model itself picks are kept.
"""

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, minimum, pad
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.engine import Search

_LENGTHS = (0, 2, 3, 3, 5, 7)
"""`_LENGTHS[k]` tokens are guessed if the last `k` were seen before."""


@scope("draft")
def draft_for(search: Search, generated: Array) -> Array:
    """[rows, n], with `n` above 0 only in greedy search on one text."""
    time, reach = generated.size(1), len(_LENGTHS) - 1

    def guess() -> Array:
        seen = minimum(concat([search.ids[0], generated[0]]), search.model.vocab_size - 1)
        places = arange(seen.size())
        backwards = pad(seen, reach, 0, -1)[(places[:, None] + reach - arange(reach)).reshape(-1)]
        backwards = backwards.reshape(-1, reach)  # What ends at each place, last token first.
        matches = ((backwards[:-1] != backwards[-1]).cumsum(1) == 0).sum(1)
        start = op.ArgMax(matches, keepdims=0, select_last_index=1) + 1
        count = minimum(constant(_LENGTHS, INT64)[matches.max()], search.plan.most[0] - time - 1)
        return seen[None, start : start + count]

    alone = (search.texts * search.settings.lanes == 1) & ~search.settings.sampling
    return cond(alone & (time > 0), guess, lambda: generated[:, :0])
