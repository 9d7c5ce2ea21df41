"""What a search engine needs from a model. A model knows nothing of search or text.

An engine must call the model in the main graph or in a direct subgraph of it. ONNX Runtime
repacks a weight for fast products only that far in, and a beam step is half as fast without.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array


class CacheShape(NamedTuple):
    """A cache is two float32 arrays for each layer, which start as [rows, heads, 0, head_size].

    An engine only picks, repeats and drops their rows. All else in them is the model's affair.
    """

    layers: int
    heads: int
    head_size: int


class Model(Protocol):
    vocab_size: int
    input_vocab_size: int
    cache_shape: CacheShape

    max_positions: int | None
    """The most tokens in an input, and in a result with its start token or its prompt."""

    decoder_only: bool
    """Whether a result continues its prompt. The first step then gets the prompt's last token."""

    def prefill(self, ids: Array) -> Sequence[Array]:
        """Read `ids` [texts, length] into a memory that all steps share.

        There is at least one text, and each has a token. They are padded on the right with -1.
        The first axis of each array in the memory is the texts: an engine may drop finished ones.
        """

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Take one token for each of a text's beams or samples: `tokens` is [texts, lanes].

        Returns the logits [texts * lanes, vocab] and the cache, one position longer. A text may
        be stepped past `max_positions`: that must not fail, and its logits are not used.
        """
