"""What the loop carries from step to step, beside the model's cache."""

from typing import NamedTuple

from onnxbake.graphs.core.array import Array

UNREAL = -1e9
"""The total that all beams but the first start with, as in transformers."""


class Going(NamedTuple):
    """The rows that have not finished."""

    places: Array
    """[rows], as for `Rows`."""

    generated: Array
    """[rows, time]"""

    totals: Array
    """[rows]: under beam search, the sum of each row's log-probabilities."""


class Results(NamedTuple):
    """One for each place. Under beam search, a text has its best ones so far, in order."""

    tokens: Array
    """[texts * lanes, time], padded with -1."""

    scores: Array
    """[texts * lanes]"""


class Choice(NamedTuple):
    sources: Array
    """For each row that goes on, the row that it continues."""

    going: Going
    results: Results

    def flat(self) -> list[Array]:
        return [self.sources, *self.going, *self.results]
