"""Splits a long list into batches, so that a call's memory does not grow with the list.

The coefficients are the metadata's `batch`, which docs/calls.md describes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def split(lengths: Sequence[int], rows_that_fit: Callable[[int], int]) -> list[list[int]]:
    """Returns the row indices of each batch, given each row's length in bytes.

    Rows of similar length go together, so that they need little padding. The longest come first, so
    that a text that is too long fails before the others are run. An empty list gives one empty
    batch, because the graph still has to check the parameters.
    """
    if len(lengths) <= 1 or len(lengths) <= rows_that_fit(max(lengths)):
        return [list(range(len(lengths)))]
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    batches = []
    start = 0
    while start < len(order):
        size = rows_that_fit(lengths[order[start]])
        batches.append(sorted(order[start : start + size]))
        start += size
    return batches


def rows_that_fit(metadata: Mapping[str, Any], given: Mapping[str, Any], longest: int) -> int:
    """Returns the size of a batch whose longest row has so many bytes. It is at least 1.

    `given` holds the caller's integer parameters. The graph refuses one that is out of range.
    """
    rule, sources = metadata["batch"], (given, metadata["limits"], metadata["defaults"])

    def value(term: Sequence[Any]) -> int:
        *names, otherwise = term
        found = (source[name] for source in sources for name in names if name in source)
        return int(next(found, otherwise))

    def largest(coefficient: str) -> int:
        return max(map(value, rule[coefficient]), default=0)

    read = min(rule["template_bytes"] + longest, largest("input_tokens"))
    tokens = read + largest("sequences") * largest("new_tokens")
    fitting: int = min(rule["bytes"] // max(longest, 1), rule["tokens"] // max(tokens, 1))
    return max(min(fitting, rule["rows"]), 1)
