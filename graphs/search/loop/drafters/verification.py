"""Checks a step's drafts against what the search picks."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, full, minimum, where
from onnxbake.graphs.core.ragged import appended, repeat
from onnxbake.graphs.search.engine import Positions, Search


def drafted_positions(search: Search, ends: Positions, draft: Array) -> tuple[Array, Positions]:
    """Return each row's tokens with its `draft`, and a position for each prefix of that draft.

    `ends` has the position after each row's last token. The tokens `a` with the draft `b c` give
    the positions after `a`, `a b` and `a b c`. So the logits processors treat each drafted token as
    a step of its own.
    """

    def prefixes() -> list[Array]:
        rows, drafted = repeat((draft >= 0).sum(1) + 1)
        indices, texts, generated, states = ends.take(rows)
        prefix = where(arange(draft.size(1)) < drafted[:, None], draft[rows], -1)
        positions = indices, texts, appended(generated, prefix), search.advance(states, prefix)
        return [appended(ends.generated, draft), *positions]

    sequences, *positions = cond(draft.size(1) > 0, prefixes, lambda: [ends.generated, *ends])
    return sequences, Positions(*positions)


def accepted_tokens(
    search: Search, picks: Array, positions: Positions, draft: Array
) -> tuple[Array, Array]:
    """Return the `picks` that a search with no draft would make too, and their counts [rows].

    There is a pick for each of the `positions`, and it is valid only if the picks before it equal
    the draft. With the draft `a b c` and the picks `a b x y`, the result is `a b x`. It also ends
    at a token that finishes the row. The tokens are [rows, count], padded with -1.
    """

    def verify() -> tuple[Array, Array]:
        drafted = (draft >= 0).sum(1)
        offsets = arange(draft.size(1) + 1)
        firsts = (drafted + 1).cumsum(exclusive=True)
        numbers = firsts[:, None] + minimum(offsets, drafted[:, None])  # [rows, n + 1], in `picks`
        finishes = search.finished(positions.generated, positions.texts)[numbers[:, 1:]]
        by_row = picks[numbers]
        is_rejected = (by_row[:, :-1] != draft) | (draft < 0) | finishes
        counts = (is_rejected.cumsum(1) == 0).sum(1) + 1
        return where(offsets < counts[:, None], by_row, -1)[:, : counts.max()], counts

    tokens, counts = cond(
        draft.size(1) > 0, verify, lambda: (picks[:, None], full([picks.size()], 1))
    )
    return tokens, counts
