"""What a search engine needs from a model. A model knows nothing of search or text.

An engine must call the model in the main graph or in a direct subgraph of it. ONNX Runtime
repacks a weight for fast products only that far in, and a beam step is half as fast without.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from onnxbake.graphs.core.array import Array, Size
from onnxbake.graphs.core.functions import arange, full, scatter


class CacheShape(NamedTuple):
    """A cache is two float32 arrays for each layer, which start as [rows, heads, 0, head_size].

    An engine only picks, repeats and drops their rows. All else in them is the model's affair.
    """

    layers: int
    heads: int
    head_size: int


class Rows:
    """The rows of a step. Each text has `lanes` of them, its beams or samples, until they finish.

    `indices` [rows] are those that are left, as `text * lanes + lane`. A memory keeps all its
    texts: dropping some on a condition would make ONNX Runtime copy it at every step.
    """

    def __init__(self, indices: Array, text_count: Array, lanes: Array) -> None:
        self.indices = indices
        self.texts = indices // lanes
        """[rows]: the text of each row, to index a memory with."""

        rows = scatter(full([text_count * lanes], 0), indices, arange(indices.size()))
        self._grid = rows.reshape(text_count, lanes)

    def by_text(self, x: Array) -> Array:
        """[rows, ...] as [texts, lanes, ...], with any row in the place of a finished one."""
        return x[self._grid]

    def by_row(self, x: Array, *sizes: Size) -> Array:
        """[texts, lanes, ...] as [rows, *sizes]."""
        return x.reshape(-1, *sizes)[self.indices]


class LogitsNeeded(NamedTuple):
    """Which logits a search depends on. A model may save time on the others."""

    best: Array
    """[rows * count]: so many of the largest."""

    tail: Array
    """Whether the rest count too, if only a little."""


Logits: TypeAlias = Callable[[LogitsNeeded], Array]
"""Gives [rows * count, vocab]."""


class Model(Protocol):
    vocab_size: int
    input_vocab_size: int
    cache_shape: CacheShape

    max_positions: int | None
    """The most tokens in an input, and in a result with its start token or its prompt."""

    decoder_only: bool
    """Whether a result continues its prompt. The first step then gets the prompt's last token."""

    reads_ahead: bool
    """Whether a step can take several tokens a row. The third axis of its cache is then time."""

    def prefill(self, ids: Array) -> Sequence[Array]:
        """Read `ids` [texts, length] into a memory that all steps share.

        There is at least one text, and each has a token. They are padded on the right with -1.
        """

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        """Take `tokens` [rows, count]. Returns the logits after each, and the next cache.

        A row may be stepped past `max_positions`: that must not fail, and its logits are not used.
        """
