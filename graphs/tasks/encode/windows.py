"""Cuts long texts into overlapping windows, as the pipelines do when they are given a stride.

With room for 5 tokens and an overlap of 2, a text of 9 tokens has the windows 0:5, 3:8 and 6:9.
"""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, maximum, minimum, pad, where
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Encoding


class Windows(NamedTuple):
    """The text that each window is part of, and its range of that text's tokens: [windows]."""

    rows: Array
    starts: Array
    lengths: Array


@dataclass(frozen=True)
class Windowing:
    """The size and the overlap of the windows."""

    length: int
    """The most tokens that the model reads at once, any question and special tokens among them."""

    overlap: int
    """How many tokens of their text neighbouring windows share."""

    def counts(self, lengths: Array, room: Array) -> Array:
        """Return how many windows each text has. `room` [texts] is its share of a window."""
        advance = self._advance(room)
        return 1 + (maximum(lengths - room, 0) + advance - 1) // advance

    def windows(self, counts: Array, lengths: Array, room: Array) -> Windows:
        rows, numbers = repeat(counts)
        starts = numbers * self._advance(room)[rows]
        return Windows(rows, starts, minimum(lengths[rows] - starts, room[rows]))

    def _advance(self, room: Array) -> Array:
        return maximum(room - self.overlap, 1)


def token_ranges(tokens: Encoding, starts: Array, lengths: Array) -> Encoding:
    """Return ranges of the `tokens`, which are read end to end, as padded rows."""
    columns = arange(lengths.max())
    indices = where(columns < lengths[:, None], starts[:, None] + columns, -1)
    return Encoding(*(pad(x.reshape(-1), 0, 1, NO_TOKEN)[indices] for x in tokens))
