"""Cutting a long list into batches, so that a call's memory does not grow with the list.

`Batches.java` and `batches.ts` have the same rule, which docs/bundle.md describes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_MOST_ROWS = 1024
_MOST_BYTES = 2**20
_MOST_TOKENS = 8192
"""Those that a batch reads and generates. No batch of this size is over a limit of the graph."""

_LEAST_NEW_TOKENS = 64
"""Each beam needs its logits, however soon it ends."""

_DEFAULT_NEW_TOKENS = 256


def cut(lengths: Sequence[int], tokens: Callable[[int], int]) -> list[list[int]]:
    """The row indices of each batch, from each row's length in bytes.

    Rows of like length go together, so that little is padding. The longest come first, so that a
    text that is too long fails before the others are run. An empty list is one empty batch,
    because the graph still has to check the parameters.
    """
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    batches, start = [], 0
    while start < len(order):
        longest = max(lengths[order[start]], 1)
        size = max(min(_MOST_ROWS, _MOST_BYTES // longest, _MOST_TOKENS // tokens(longest)), 1)
        batches.append(sorted(order[start : start + size]))
        start += size
    return batches or [[]]


def token_estimate(metadata: Mapping[str, Any], given: Mapping[str, int]) -> Callable[[int], int]:
    """From a row's length in bytes to the most tokens that the model reads and generates for it.

    Only the graph can tokenize, so each byte counts as one token. `given` holds the caller's
    integer parameters. They may be out of range, which the graph will say.
    """
    if metadata["task"] == "tokenize":
        return lambda length: 1  # It has no model, so only rows and bytes count.
    if metadata["task"] != "generate":
        return lambda length: length

    def setting(*names: str, otherwise: int = 1) -> int:
        sources = given, metadata["defaults"]
        found = (source[name] for source in sources for name in names if name in source)
        return max(next(found, otherwise), 1)

    sequences = max(setting("num_beams"), setting("num_return_sequences"))
    new_tokens = max(
        setting("max_new_tokens", "max_length", otherwise=_DEFAULT_NEW_TOKENS),
        setting("min_new_tokens", "min_length"),
        _LEAST_NEW_TOKENS,
    )
    chat = metadata["chat"] or {"before": "", "after": ""}
    template = len((metadata["prefix"] + chat["before"] + chat["after"]).encode())
    most_read = setting("max_input_length", otherwise=_MOST_TOKENS)
    return lambda length: min(template + length, most_read) + sequences * new_tokens
