"""Cuts contexts into overlapping windows, each of which the model reads with its question.

With room for 5 context tokens and an overlap of 2, a context of 9 tokens has the windows 0:5, 3:8
and 6:9.
"""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import maximum, minimum
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.tasks.answer.pairs import Pairs


class Windows(NamedTuple):
    """Each window's row, and its question and context as ranges of `Pairs.tokens`: [windows]."""

    rows: Array
    question_starts: Array
    question_stops: Array
    starts: Array
    stops: Array


@dataclass(frozen=True)
class Windowing:
    """The size and overlap of the windows. Calling it lists the windows of all rows."""

    length: int
    """The most tokens that the model reads at once, the question and special tokens among them."""

    overlap: int
    """How many context tokens neighbouring windows share. The pipeline calls it `doc_stride`."""

    special_count: int
    """How many special tokens the tokenizer adds to a pair."""

    @property
    def longest_question(self) -> int:
        """The most tokens in a question that still lets each window advance past the last."""
        return self.length - self.special_count - self.overlap - 1

    def __call__(self, pairs: Pairs) -> Windows:
        question_lengths = pairs.question_lengths  # [rows]
        lengths = pairs.context_lengths
        room = self.length - self.special_count - question_lengths
        fits = (question_lengths <= self.longest_question) | (lengths <= room)
        message = (
            f"question must have at most {self.longest_question} tokens, or fit with its whole"
            f" context into {self.length - self.special_count}: shorten it"
        )
        advance = maximum(require(room, fits.all(), message) - self.overlap, 1)
        counts = 1 + (maximum(lengths - room, 0) + advance - 1) // advance
        message = (
            f"the contexts must fit into {limits.WINDOWS} windows of {self.length} tokens in all:"
            " split the batch, or shorten the questions or the contexts"
        )
        rows, numbers = repeat(require(counts, counts.sum() <= limits.WINDOWS, message))
        first = pairs.context_starts()[rows]
        starts = first + numbers * advance[rows]
        stops = minimum(starts + room[rows], first + lengths[rows])
        return Windows(rows, first - question_lengths[rows], first, starts, stops)
