"""Prompt lookup decoding: drafts the next tokens by copying them from earlier in the text.

It finds the longest earlier match of the last few tokens, in the input or the output, and drafts
what followed that match. After `a b c d e f a b`, the match is `a b` and the draft is `c d e`.

A step reads the weights once however many tokens it gets, so it checks a draft at little cost.
Only tokens that the model itself picks are kept, so a wrong draft never changes the result.
"""

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, minimum, pad
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.engine import Search

_DRAFT_LENGTHS = (0, 0, 3, 5, 7, 11)
"""A match of `k` tokens gets a draft of up to `_DRAFT_LENGTHS[k]` tokens."""

_LONGEST_MATCH = len(_DRAFT_LENGTHS) - 1

LONGEST_DRAFT = _DRAFT_LENGTHS[-1]


class PromptLookup:
    """Drafts tokens in greedy search on a single text. In any other call its draft is empty.

    Create it outside the loop, so that its set-up runs once, and call it inside.
    """

    @scope("draft")
    def __init__(self, search: Search) -> None:
        settings = search.settings
        is_one_sequence = search.text_count * settings.sequences_per_text == 1
        self._is_enabled = is_one_sequence & ~settings.sampling
        # An encoder may know tokens that the decoder does not, and those must not be drafted.
        prompt = minimum(search.input_ids[0], search.model.vocab_size - 1)
        self._prompt = pad(prompt, _LONGEST_MATCH, 0, -1)
        # A step adds one token beyond the draft.
        self._max_draft_end = search.plan.max_new_tokens[0] - 1

    @scope("draft")
    def __call__(self, generated: Array) -> Array:
        """Return the draft [rows, n] to follow `generated` [rows, time]. `n` may be 0."""
        seen = concat([self._prompt, generated[0]])

        def look_up() -> Array:
            # For each position where a draft could start, compare the tokens before it with the
            # last tokens seen, latest first. Of the longest matches, the most recent wins.
            back = constant(range(-1, -1 - _LONGEST_MATCH, -1), INT64)
            starts = op.Range(_LONGEST_MATCH, seen.size(), 1).declare(INT64, 1)
            differs = seen[starts[:, None] + back] != seen[back]  # [starts, _LONGEST_MATCH]
            match_lengths = (differs.cumsum(1) == 0).sum(1)
            start = starts[op.ArgMax(match_lengths, keepdims=0, select_last_index=1)]
            room = self._max_draft_end - generated.size(1)
            count = minimum(constant(_DRAFT_LENGTHS, INT64)[match_lengths.max()], room)
            return seen[None, start : start + count]

        # If the last token is new, nothing can match, and the step pays for only a few nodes.
        last_token_recurs = (seen == seen[-1]).sum() > 1
        return cond(self._is_enabled & last_token_recurs, look_up, lambda: generated[:, :0])
