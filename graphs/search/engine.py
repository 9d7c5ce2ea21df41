"""What a task needs from a search engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.model import Model, Rows
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.rules import apply_rules
from onnxbake.graphs.search.sampling import pick
from onnxbake.graphs.search.settings import Settings


@dataclass(frozen=True)
class Search:
    """One call's search, for at least one text."""

    model: Model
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
        self, generated: Array, cache: Sequence[Array], rows: Rows
    ) -> tuple[Array, list[Array]]:
        """The logits after `generated` [rows, time], and the next cache."""
        tokens = self.plan.take(rows.texts).last_token(generated)
        return self.model.step(tokens, cache, self.memory, rows)

    def pick(self, logits: Array, generated: Array, rows: Rows) -> Array:
        """Each row's next token, without beams."""
        scores = apply_rules(logits, generated, self.plan.take(rows.texts), self.settings)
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
