"""The interface between a model and a search engine. A model knows nothing of search or text.

An engine calls `prefill` once, which reads the input into a prompt cache that never changes. It
then calls `step` repeatedly, which extends the KV cache of the generated tokens.

An engine must call the model in the main graph or in a direct subgraph of it. ONNX Runtime
prepacks a weight for fast matmuls only that far in, and a beam step is half as fast without that.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from onnxbake.graphs.core.array import Array, Size
from onnxbake.graphs.core.functions import arange, full, scatter


class CacheShape(NamedTuple):
    """The KV cache is two float32 arrays a layer, which start as [rows, heads, 0, head_size].

    An engine selects, repeats and drops their rows, but never reads their contents.
    """

    layers: int
    heads: int
    head_size: int


class Rows:
    """Says which text each row of a step belongs to.

    Each text has `sequences_per_text` sequences: its beams or its samples. Sequence `n` of text
    `t` has the index `t * sequences_per_text + n`. `indices` [rows] lists the sequences that are
    in the step. With 3 texts of 2 beams, of which the second has finished, that is [0, 1, 4, 5].

    The prompt cache keeps finished texts too, because dropping them on a condition would make
    ONNX Runtime copy it at every step. `by_text` and `by_row` convert between the two layouts.
    """

    def __init__(self, indices: Array, text_count: Array, sequences_per_text: Array) -> None:
        self.indices = indices
        self.texts = indices // sequences_per_text
        """[rows]: the text of each row, which is its index into the prompt cache."""

        rows = scatter(full([text_count * sequences_per_text], 0), indices, arange(indices.size()))
        self._row_of_sequence = rows.reshape(text_count, sequences_per_text)

    def by_text(self, x: Array) -> Array:
        """Regroup [rows, ...] as [texts, sequences_per_text, ...]. Row 0 fills finished ones."""
        return x[self._row_of_sequence]

    def by_row(self, x: Array, *sizes: Size) -> Array:
        """Undo `by_text`: from [texts, sequences_per_text, ...] to [rows, *sizes]."""
        return x.reshape(-1, *sizes)[self.indices]


class LogitsNeeded(NamedTuple):
    """Which logits the search depends on. A model may approximate the others, to save time."""

    top_count: Array
    """[rows * count]: how many of the largest logits the search may choose among."""

    uses_tail: Array
    """A scalar: whether the other logits affect the result too, as through a softmax."""


Logits: TypeAlias = Callable[[LogitsNeeded], Array]
"""Runs the output layer, once it is known what the search needs. Returns [rows * count, vocab]."""


class Model(Protocol):
    """A language model that generates text, with an encoder or without."""

    vocab_size: int
    input_vocab_size: int
    cache_shape: CacheShape

    max_positions: int | None
    """The most tokens in an input, and in a result together with its start token or its prompt."""

    decoder_only: bool
    """Whether a result continues its prompt. The first step then gets the prompt's last token."""

    supports_drafts: bool
    """Whether a step can take several tokens a row, as speculative decoding needs.

    If so, the third axis of its KV cache is time, so that rejected tokens can be cut off.
    """

    def prefill(self, ids: Array) -> Sequence[Array]:
        """Read `ids` [texts, length], and return the prompt cache that all steps share.

        It holds the cross-attention keys and values if there is an encoder, and otherwise those
        of the prompt. There is at least one text, and each has at least one token. They are
        padded on the right with -1.
        """

    def step(
        self, tokens: Array, cache: Sequence[Array], prompt_cache: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        """Read `tokens` [rows, count]. Returns the logits after each, and the extended KV cache.

        A row may be stepped past `max_positions`: that must not fail, and its logits are not used.
        """
