"""What a search engine needs from a model. A model knows nothing of search or text.

An engine must call the model in the main graph or in a direct subgraph of it. ONNX Runtime
repacks a weight for fast products only that far in, and a beam step is half as fast without.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array


class CacheShape(NamedTuple):
    """A cache is a key and a value for each layer, each [rows, heads, time, head_size]."""

    layers: int
    heads: int
    head_size: int


class Model(Protocol):
    @property
    def vocab_size(self) -> int: ...

    @property
    def cache_shape(self) -> CacheShape: ...

    def prefill(self, ids: Array) -> Sequence[Array]:
        """Read `ids` [texts, length], padded with -1, into a memory that all steps share."""

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Take one token for each of a text's beams or samples: `tokens` is [texts, lanes].

        Returns the logits [texts * lanes, vocab] and the cache, one position longer.
        """
