"""Cuts a long list into batches, so that a call's memory does not grow with the list.

`Batches.java` and `batches.ts` have the same rule, which docs/bundle.md describes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_MAX_ROWS = 1024
_MAX_BYTES = 2**20
_MAX_TOKENS = 8192
"""The most tokens that a batch reads and generates. This keeps it within the graph's limits."""

_MIN_NEW_TOKENS = 64
"""A sequence counts as at least this many tokens: even a short one needs a row of logits."""

_DEFAULT_NEW_TOKENS = 256


def cut(lengths: Sequence[int], tokens: Callable[[int], int]) -> list[list[int]]:
    """Returns the row indices of each batch.

    `lengths` has each row's length in bytes, and `tokens` is a function from `token_estimate`. Rows
    of similar length go together, so that they need little padding. The longest come first, so that
    a text that is too long fails before the others are run. An empty list gives one empty batch,
    because the graph still has to check the parameters.
    """

    def rows_that_fit(length: int) -> int:
        longest = max(length, 1)
        return max(min(_MAX_ROWS, _MAX_BYTES // longest, _MAX_TOKENS // tokens(longest)), 1)

    if len(lengths) <= rows_that_fit(max(lengths, default=0)):
        return [list(range(len(lengths)))]
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    batches = []
    start = 0
    while start < len(order):
        size = rows_that_fit(lengths[order[start]])
        batches.append(sorted(order[start : start + size]))
        start += size
    return batches


def token_estimate(metadata: Mapping[str, Any], given: Mapping[str, Any]) -> Callable[[int], int]:
    """Returns a function from a row's bytes to the most tokens that are read and generated for it.

    Only the graph can tokenize, so each byte counts as one token. `given` holds the caller's
    numeric parameters. They are not checked here: the graph refuses one that is out of range.
    """
    if metadata["task"] == "question-answering":
        return lambda length: length
    if metadata["task"] != "generate":
        return lambda length: 1  # The graph bounds the memory of any model by itself.

    def setting(*names: str, otherwise: int = 1) -> int:
        """Returns the first of `names` that the caller gave, or else the first that is baked."""
        sources = given, metadata["defaults"]
        found = (source[name] for source in sources for name in names if name in source)
        return max(next(found, otherwise), 1)

    sequences = max(setting("num_beams"), setting("num_return_sequences"))
    most = setting("max_new_tokens", "max_length", otherwise=_DEFAULT_NEW_TOKENS)
    if given.keys().isdisjoint(["max_new_tokens", "max_length"]):
        # A checkpoint's own limit is a ceiling, which results rarely reach.
        most = metadata.get("limits", {}).get("expected_new_tokens", most)
    new_tokens = max(most, setting("min_new_tokens", "min_length"), _MIN_NEW_TOKENS)
    chat = metadata["chat"] or {"before": "", "after": ""}
    template_bytes = len((metadata["prefix"] + chat["before"] + chat["after"]).encode())
    max_input_length = setting("max_input_length", otherwise=_MAX_TOKENS)
    return lambda length: min(template_bytes + length, max_input_length) + sequences * new_tokens
