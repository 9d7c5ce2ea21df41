"""`BatchRule`, the coefficients by which every wrapper splits a long list into batches."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from onnxbake.graphs import limits

Terms: TypeAlias = Sequence[Sequence[str | int]]
"""A coefficient, whose value is that of its largest term.

A term is some names and then a number. Its value is that of the first name that the caller gave,
or else of the first in the metadata's `limits` or `defaults`, or else the number.
"""


class BatchRule(NamedTuple):
    """The defaults suit a graph that bounds the model's memory by itself.

    A wrapper cannot tokenize, so it counts each byte as a token. A row of `length` bytes counts as
    `min(template_bytes + length, input_tokens) + sequences * new_tokens` tokens.
    """

    rows: int = limits.ROWS
    bytes: int = limits.TEXT_BYTES
    """The most that a batch's texts may have, with their padding."""

    seeds: int = limits.ROWS
    tokens: int = 8192
    """The most that a batch reads and generates. This keeps it within the graph's limits."""

    template_bytes: int = 0
    input_tokens: Terms = ((1,),)
    sequences: Terms = ()
    new_tokens: Terms = ()
