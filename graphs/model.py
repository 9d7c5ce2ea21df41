"""The interface between a model and a search engine. A model knows nothing of search or text.

An engine is given the `State` that `start` made of the *source*: a prompt, or an encoder's input.
It then calls `forward` repeatedly, and carries the state from one call to the next. A decoder that
follows an encoder has a prompt of its own, often just a start token, and `forward` reads that.

An engine should call the model in the main graph or in a direct subgraph of it. ONNX Runtime
prepacks a weight for fast matmuls only that far in, and any deeper one must be copied at load time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.state import State


class Rows(NamedTuple):
    """Says which text each row of a step belongs to.

    Each text has `sequences_per_text` sequences: its beams or its samples. Sequence `n` of text
    `t` has the index `t * sequences_per_text + n`. `indices` [rows] lists the sequences that are
    in the step. With 3 texts of 2 beams, of which the second has finished, that is [0, 1, 4, 5].

    A state's prompt part keeps finished texts too, because dropping them on a condition would make
    ONNX Runtime copy it at every step.
    """

    indices: Array
    text_count: Array
    sequences_per_text: Array

    @property
    def texts(self) -> Array:
        """[rows]: the text of each row, which is its index into a state's prompt part."""
        return self.indices // self.sequences_per_text


class LogitsNeeded(NamedTuple):
    """Which logits the search depends on. A model may approximate the others, to save time."""

    top_count: Array
    """[tokens]: how many of the largest logits the search may choose among."""

    uses_tail: Array
    """A scalar: whether the other logits affect the result too, as through a softmax."""

    tokens: Array | None = None
    """If set, the indices of the only tokens whose logits to give, and -1 is the last.

    Only a model that `supports_drafts` is asked for that.
    """


Logits: TypeAlias = Callable[[LogitsNeeded], Array]
"""Runs the output layer, once it is known what the search needs. Returns [tokens, vocab]."""


class Model(Protocol):
    """A language model that generates text, with an encoder or without."""

    vocab_size: int
    input_vocab_size: int

    max_positions: int | None
    """The most tokens in an input, and in a result together with its start token or its prompt."""

    short_context: int | None
    """If set, a prompt of at most this many tokens can be continued only to one token past it.

    LongRoPE encodes the positions of a longer text in another way, from its first token on.
    """

    decoder_only: bool
    """Whether a result continues its prompt. The first step then gets the prompt's last token."""

    is_recurrent: bool
    """Whether any layer keeps a state other than keys and values."""

    supports_drafts: bool
    """Whether `forward` can take several tokens a row, and the state can forget tokens."""

    def start(self, source: Array, /) -> State[Any]:
        """Read the `source` of at least one text, and return a state with one row for each.

        That is ids [texts, length], of which each row has at least one, padded on the right with
        -1. A model that hears speech takes features [texts, frames, bins] instead.
        """

    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        """Read `tokens` [rows, count]. Returns the logits after each, and the state after all.

        Only a model that `supports_drafts` gets more than one token a row. It may get up to
        `limits.STEP_TOKENS`, padded on the right with -1, and the padding has no logits.

        A row may be stepped past `max_positions`: that must not fail, and its logits are not used.
        """


@runtime_checkable
class ReusesPrompts(Protocol):
    """A model that can skip the start of a prompt, if it has read that in an earlier call."""

    def start_after(self, ids: Array, earlier: State[Any], shared: Array) -> State[Any]:
        """Return what `start` would, to the last bit.

        `earlier` is the state of one prompt, which began with `shared` tokens of `ids`.
        If `shared` is 0, its tensors may have any sizes, and `ids` may have any number of rows.
        `ids` may also have no columns. The result is then of no use, but costs almost nothing.
        """
