"""What a task needs from a search engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import concat, isin, top_k_of_many
from onnxbake.graphs.core.ragged import last_in_row
from onnxbake.graphs.model import Model, Rows
from onnxbake.graphs.search.logits_processors import Rules
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.sampling import pick
from onnxbake.graphs.search.settings import Settings
from onnxbake.graphs.text.stop import StopStrings


class Prediction(NamedTuple):
    """What a step makes of each token that it took."""

    logits: Array
    """[rows * count, vocab]"""

    rules: Rules


@dataclass(frozen=True)
class Search:
    """One call's search, for at least one text."""

    model: Model
    ids: Array
    """[texts, length]: what the model has read into its `memory`."""

    memory: Sequence[Array]
    settings: Settings
    plan: Plan
    """With a row for each text."""

    keys: Array
    """[texts * lanes], for sampling."""

    stops: StopStrings | None
    """None if the bundle has no way to be given any."""

    max_steps: Array | None
    """The steps that the limit on work allows, if that could not be checked beforehand."""

    @property
    def texts(self) -> Array:
        return self.plan.most.size()

    def finished(self, generated: Array, texts: Array) -> Array:
        """Which rows of `generated`, padded with -1, have met an EOS or a stop string.

        `texts` [rows] says which text each row belongs to.
        """
        at_eos = ends_in_eos(generated, self.settings)
        return at_eos if self.stops is None else at_eos | self.stops.found(generated, texts)

    def step(
        self, generated: Array, cache: Sequence[Array], rows: Rows, draft: Array | None = None
    ) -> tuple[Prediction, list[Array]]:
        """Predict after `generated` [rows, time], and after each token of a `draft` [rows, n]."""
        plan = self.plan.take(rows.texts).after(generated)
        tokens = plan.opening[:, -1:]
        if self.max_steps is not None:
            tokens = require(tokens, generated.size(1) <= self.max_steps, limits.TOO_MUCH_WORK)
        if draft is not None:
            tokens, plan = concat([tokens, draft], axis=1), plan.along(draft)
        logits, cache = self.model.step(tokens, cache, self.memory, rows)
        rules = Rules(plan, self.settings)
        return Prediction(logits(rules.demand()), rules), cache

    def likeliest(self, prediction: Prediction, count: Array) -> tuple[Array, Array]:
        """For beams: each row's `count` best log-probabilities, and their tokens."""
        log_probs = prediction.rules.on_log_probs(prediction.logits)
        return top_k_of_many(log_probs, count, self.model.vocab_size)

    def pick(self, prediction: Prediction, generated: Array, rows: Rows) -> Array:
        """Each next token, without beams. Sampling takes no draft."""
        scores = prediction.rules.on_scores(prediction.logits)
        return pick(scores, self.keys[rows.indices], generated.size(1) + 1, self.settings)


def ends_in_eos(generated: Array, settings: Settings) -> Array:
    return isin(last_in_row(generated, -1), settings.eos)


class SearchResult(NamedTuple):
    tokens: Array
    """[texts, returns, length]: the generated tokens, with EOS, padded with -1."""

    scores: Array
    """[texts, returns]: transformers' `sequences_scores` under beam search, else 0."""


class Engine(Protocol):
    @property
    def max_new_tokens(self) -> int:
        """The most tokens that it can generate for one text."""

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """`new_tokens`, available only once the engine is found able to search so."""

    def run(self, search: Search) -> SearchResult: ...
