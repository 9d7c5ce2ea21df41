"""What a task needs from a search engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import concat, top_k_of_many
from onnxbake.graphs.model import Model, Rows
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.rules import Rules
from onnxbake.graphs.search.sampling import pick
from onnxbake.graphs.search.settings import Settings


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

    finished: Callable[[Array], Array]
    """Says for rows of generated tokens, padded with -1, which have met an EOS or a stop string."""

    @property
    def texts(self) -> Array:
        return self.plan.most.size()

    def step(
        self, generated: Array, cache: Sequence[Array], rows: Rows, draft: Array | None = None
    ) -> tuple[Prediction, list[Array]]:
        """Predict after `generated` [rows, time], and after each token of a `draft` [rows, n]."""
        plan = self.plan.take(rows.texts).after(generated)
        tokens = plan.opening[:, -1:]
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
        return pick(scores, self.keys[rows.places], generated.size(1) + 1, self.settings)


class Found(NamedTuple):
    tokens: Array
    """[texts, returns, length]: the generated tokens, with EOS, padded with -1."""

    scores: Array
    """[texts, returns]: transformers' `sequences_scores` under beam search, else 0."""


class Engine(Protocol):
    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """`new_tokens`, available only once the engine is found able to search so."""

    def run(self, search: Search) -> Found: ...
