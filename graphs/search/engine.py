"""What a task needs from a search engine."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.model import Model
from onnxbake.graphs.search.settings import Settings

Finished: TypeAlias = Callable[[Array], Array]
"""Says for rows of generated tokens, padded with -1, which have met an EOS or a stop string."""


class Found(NamedTuple):
    tokens: Array
    """[texts, returns, length]: the generated tokens, with EOS, padded with -1."""

    scores: Array
    """[texts, returns]: transformers' `sequences_scores` under beam search, else 0."""


class Engine(Protocol):
    def check(self, settings: Settings) -> Array:
        """`settings.max_new_tokens`, available only once the engine is found able to search so."""

    def search(self, model: Model, ids: Array, settings: Settings, finished: Finished) -> Found:
        """Generate for `ids` [texts, length], padded with -1."""
