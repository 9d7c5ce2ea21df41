"""Prompt lookup decoding: drafts the next tokens by copying them from earlier in the text.

It finds the longest earlier match of the last few tokens, in the input or the output, and drafts
what followed that match. After `a b c d e f a b`, the match is `a b` and the draft is `c d e`.
"""

from collections.abc import Sequence

import numpy as np

from onnxbake.graphs.core.array import FLOAT, INT32, INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, maximum, minimum, pad, take_along, where
from onnxbake.graphs.core.ragged import left_padded
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.engine import Search
from onnxbake.graphs.search.loop.drafters.drafter import (
    LONGEST_DRAFT,
    TOKENS_A_STEP,
    Costs,
    Drafter,
    Request,
)

_HIT_RATES = (0.0, 0.25, 0.5, 0.58, 0.65, 0.68, 0.85)
"""How often the token that followed a match of so many tokens comes next again, in chat."""

_LONGEST_MATCH = len(_HIT_RATES) - 1


class PromptLookup(Drafter):
    """Drafts for each row that has no draft yet, and a match of at least `shortest_match`."""

    @scope("draft")
    def __init__(self, search: Search, costs: Costs, shortest_match: int) -> None:
        # An encoder may know tokens that the decoder does not, and those must not be drafted.
        prompts = left_padded(minimum(search.input_ids, search.model.vocab_size - 1))
        self._prompts = pad(prompts, _LONGEST_MATCH, 0, -1)
        self._costs = costs
        # A copy that has been right so far is a longer match.
        matches = np.arange(_LONGEST_MATCH + 1)[:, None]
        rates = np.take(_HIT_RATES, matches + np.arange(LONGEST_DRAFT), mode="clip")
        self._chances = constant(rates.cumprod(1) * (matches >= shortest_match), FLOAT)
        """[match length, n]: how likely it is that a copy's first `n + 1` tokens are accepted."""

    @scope("draft")
    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        active, rows, room = request
        least_chance = TOKENS_A_STEP * self._costs.share(room.size())
        seen = concat([self._prompts[rows.texts], active.generated], axis=1)
        ends = (active.lengths + self._prompts.size(1))[:, None]
        back = constant(range(-1, -1 - _LONGEST_MATCH, -1), INT64)
        latest = take_along(seen, ends + back, axis=1)  # [rows, _LONGEST_MATCH], latest first

        def look_up() -> Array:
            # For each position where a draft could start, compare the tokens before it with the
            # latest ones. Of the longest matches, the most recent wins.
            starts = op.Range(_LONGEST_MATCH, seen.size(1), 1).declare(INT64, 1)
            before = seen[:, starts[:, None] + back]  # [rows, starts, _LONGEST_MATCH]
            differs = (before != where(latest < 0, -2, latest)[:, None]).astype(INT32)
            match_lengths = where(starts < ends, pad(differs, 0, 1, 1).argmax(2), 0)
            start = starts[op.ArgMax(match_lengths, axis=1, keepdims=0, select_last_index=1)]

            chances = self._chances[match_lengths.max(1)]
            counts = (chances > least_chance).sum(1)
            may_fill = (room.size() == 1) & (chances[:, 0] > 0.0)
            counts = where(may_fill, self._costs.filled_draft(counts.max()), counts)
            counts = minimum(minimum(counts, room), ends[:, 0] - start)
            counts = where((draft >= 0).any(1), 0, counts)[:, None]
            offsets = arange(maximum(counts.max(), draft.size(1)))
            copied = take_along(seen, minimum(start[:, None] + offsets, ends - 1), axis=1)
            return where(
                offsets < counts, copied, pad(draft, 0, offsets.size() - draft.size(1), -1)
            )

        # If every row's last token is new, nothing can match, and the step pays for few nodes.
        last_token_recurs = (seen == latest[:, :1]).sum() > room.size()
        is_wanted = last_token_recurs & (least_chance < _HIT_RATES[-1]) & (room.max() > 0)
        return cond(is_wanted, look_up, lambda: draft), []
