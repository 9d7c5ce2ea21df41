"""What the loop carries from one iteration to the next, beside the model's state.

A *text* is one input of the batch. It has `sequences_per_text` *sequences*: its beams, its
samples, or just one in greedy search. Sequence `n` of text `t` has the index
`t * sequences_per_text + n`. With beams, that index is a slot: each step fills it with whichever
beam now ranks `n`th. A *row* is a sequence that is still being generated, so the number of rows
falls as sequences finish.

For example, take 3 texts with 2 beams each. `Results` always has 6 entries. Once the second text
has finished, `ActiveRows` and the model's state have 4 rows, whose `indices` are [0, 1, 4, 5].
"""

from collections.abc import Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import Array

INACTIVE_BEAM_SCORE = -1e9
"""The first score of every beam of a text but one, as in transformers.

All beams start out identical. The score is very low so that step one expands a single beam.
"""


class ActiveRows(NamedTuple):
    """The sequences that have not finished."""

    indices: Array
    """[rows]: the index of each row's sequence, in rising order."""

    generated: Array
    """[rows, time]: the tokens generated so far, without the prompt or the start token.

    A row that has had fewer drafted tokens accepted than another is padded with -1.
    """

    beam_scores: Array
    """[rows]: the sum of each row's log-probabilities. Only beam search uses it."""

    grammar_states: Array
    """[rows]: the state of the grammar after each row's tokens. Without one it never changes."""

    @property
    def lengths(self) -> Array:
        return (self.generated >= 0).sum(1)

    def take(self, rows: Array) -> "ActiveRows":
        return ActiveRows(*(column[rows] for column in self))


class Results(NamedTuple):
    """What the search would return if it ended now. There is an entry for each sequence index.

    Without beams, an entry holds that sequence's tokens so far, and their score. With beams, a
    text's entries are its best finished hypotheses, best first, and an empty one scores -inf.
    """

    tokens: Array
    """[texts * sequences_per_text, time], padded with -1."""

    scores: Array
    """[texts * sequences_per_text]"""


class StepOutcome(NamedTuple):
    """The state once a step's tokens have been chosen."""

    parent_rows: Array
    """For each row of `active`, the row of this step that it extends."""

    active: ActiveRows
    results: Results

    def flatten(self) -> list[Array]:
        """Return the arrays as one list, which is what a branch of an `If` must return."""
        return [self.parent_rows, *self.active, *self.results]

    @staticmethod
    def unflatten(arrays: Sequence[Array]) -> "tuple[StepOutcome, list[Array]]":
        """Undo `flatten` on the first of the `arrays`. Also returns the others."""
        parent_rows, indices, generated, beam_scores, states, tokens, scores, *others = arrays
        active = ActiveRows(indices, generated, beam_scores, states)
        return StepOutcome(parent_rows, active, Results(tokens, scores)), others
