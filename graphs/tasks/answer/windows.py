"""Cutting contexts into overlapping windows, each of which the model reads with its question."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import maximum, minimum
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.tasks.answer.pairs import Pairs


class Windows(NamedTuple):
    """All are [windows]. The ranges are of `Pairs.tokens`."""

    rows: Array
    question_starts: Array
    question_stops: Array
    starts: Array
    stops: Array


@dataclass(frozen=True)
class Windowing:
    length: int
    """The most tokens that the model reads at once, the question and special tokens among them."""

    overlap: int
    """How many tokens of the context two neighbours share."""

    special_count: int

    @property
    def longest_question(self) -> int:
        """With a longer one, windows would not advance."""
        return self.length - self.special_count - self.overlap - 1

    def __call__(self, pairs: Pairs) -> Windows:
        asked, lengths = pairs.question_lengths, pairs.context_lengths  # [rows]
        room = self.length - self.special_count - asked
        fits = (asked <= self.longest_question) | (lengths <= room)
        message = (
            f"question must have at most {self.longest_question} tokens, or fit with its whole"
            f" context into {self.length - self.special_count}: shorten it"
        )
        step = maximum(require(room, fits.all(), message) - self.overlap, 1)
        counts = 1 + (maximum(lengths - room, 0) + step - 1) // step
        message = (
            f"the contexts must fit into {limits.WINDOWS} windows of {self.length} tokens in all:"
            " split the batch, or shorten the questions or the contexts"
        )
        rows, numbers = repeat(require(counts, counts.sum() <= limits.WINDOWS, message))
        first = pairs.context_starts()[rows]
        starts = first + numbers * step[rows]
        stops = minimum(starts + room[rows], first + lengths[rows])
        return Windows(rows, first - asked[rows], first, starts, stops)
