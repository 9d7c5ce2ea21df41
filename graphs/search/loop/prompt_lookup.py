"""Guessing the next tokens, from what followed the last few when they were seen before.

A step reads the weights once however many tokens it gets, so it can check a guess at little cost.
Only tokens that the model itself picks are kept.
"""

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, minimum, pad
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.engine import Search

_LENGTHS = (0, 0, 3, 5, 7, 11)
"""`_LENGTHS[k]` tokens are guessed if the last `k` were seen before."""

_REACH = len(_LENGTHS) - 1


class Drafter:
    """It guesses only in greedy search on one text. Traced outside the loop, and called in it."""

    @scope("draft")
    def __init__(self, search: Search) -> None:
        self._is_alone = (search.texts * search.settings.lanes == 1) & ~search.settings.sampling
        self._prompt = pad(minimum(search.ids[0], search.model.vocab_size - 1), _REACH, 0, -1)
        self._most = search.plan.most[0] - 1

    @scope("draft")
    def __call__(self, generated: Array) -> Array:
        """[rows, n]. A step whose last token is new pays for a few nodes only."""
        seen = concat([self._prompt, generated[0]])

        def guess() -> Array:
            back = constant(range(-1, -1 - _REACH, -1), INT64)
            starts = op.Range(_REACH, seen.size(), 1).declare(INT64, 1)
            differs = seen[starts[:, None] + back] != seen[back]  # [starts, reach], latest first
            matches = (differs.cumsum(1) == 0).sum(1)
            start = starts[op.ArgMax(matches, keepdims=0, select_last_index=1)]
            room = self._most - generated.size(1)
            count = minimum(constant(_LENGTHS, INT64)[matches.max()], room)
            return seen[None, start : start + count]

        recurs = (seen == seen[-1]).sum() > 1
        return cond(self._is_alone & recurs, guess, lambda: generated[:, :0])
