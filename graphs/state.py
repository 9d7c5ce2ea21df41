"""What a model remembers of the tokens that it has read.

A model makes a `State`, with a `LayerState` for each layer that remembers anything. An engine
carries the state's tensors from step to step, and never looks at what they hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import full


class LayerState(Protocol):
    """The memory of one layer, such as its keys and values, or the state of a recurrence."""

    @property
    def tensors(self) -> Sequence[Array]:
        """Arrays of any type and rank. Only their sizes may change from one step to the next."""

    def restore(self, tensors: Sequence[Array]) -> Self:
        """Return a state of the same kind that holds other `tensors`."""

    def select(self, rows: Array) -> Self:
        """Keep the given rows, in that order. A row may be repeated."""

    def truncate(self, length: Array) -> Self:
        """Forget all but the first `length` tokens. Only a model that `supports_drafts` must."""


Layer = TypeVar("Layer", bound=LayerState)


@dataclass(frozen=True)
class State(Generic[Layer]):
    """The state of a whole model. Its methods are those of `LayerState`."""

    layers: Sequence[Layer]

    length: Array
    """A scalar: how many tokens `Model.forward` has been given in each row."""

    prompt_cache: Sequence[Array]
    """What `Model.start` made of the inputs, such as the encoder's keys and values.

    It has a row for each text and never changes. So it is not among the `tensors`, and no step
    copies it, however long the inputs are.
    """

    @property
    def tensors(self) -> list[Array]:
        return [tensor for layer in self.layers for tensor in layer.tensors]

    def restore(self, tensors: Sequence[Array], length: Array) -> Self:
        """Return the state that has these `tensors` after `length` tokens."""
        rest = iter(tensors)
        layers = [layer.restore(list(islice(rest, len(layer.tensors)))) for layer in self.layers]
        return replace(self, layers=layers, length=length)

    def select(self, rows: Array) -> Self:
        return replace(self, layers=[layer.select(rows) for layer in self.layers])

    def truncate(self, length: Array) -> Self:
        layers = [layer.truncate(length) for layer in self.layers]
        return replace(self, layers=layers, length=length)

    def advanced(self, layers: Sequence[Layer], tokens: Array) -> Self:
        """Return the state that has the new `layers`, after reading `tokens` [rows, count]."""
        return replace(self, layers=layers, length=self.length + tokens.size(1))


@dataclass(frozen=True)
class RecurrentState:
    """The `LayerState` of a convolution or of linear attention. It does not grow."""

    tensors: Sequence[Array]
    """The first axis of each is that of the rows."""

    def restore(self, tensors: Sequence[Array]) -> Self:
        return replace(self, tensors=list(tensors))

    def select(self, rows: Array) -> Self:
        return self.restore([tensor[rows] for tensor in self.tensors])

    def truncate(self, length: Array) -> Self:
        raise TypeError("a recurrent state cannot forget, so its model must not support drafts")


class CacheShape(NamedTuple):
    heads: int
    head_size: int

    window: int | None = None
    """If set, the cache may drop the entries that are at least this many positions back."""


@dataclass(frozen=True)
class KVCache:
    """The `LayerState` of attention: keys and values, each [rows, heads, capacity, head size].

    The third axis has an entry for each of `State.length` tokens, but for the oldest ones that a
    window has dropped. Any further entries are ignored.

    A `Loop` cannot change a tensor in place, so adding a token copies the cache. Selecting and
    truncating would each copy it again. They therefore copy nothing here, and attention applies
    them while it adds the next token.
    """

    key: Array
    value: Array
    shape: CacheShape

    selected: Array | None = None
    """The rows of `key` and `value` that the cache now consists of. `None` means all."""

    @staticmethod
    def empty(rows: Array, shape: CacheShape) -> "KVCache":
        nothing = full([rows, shape.heads, 0, shape.head_size], 0.0)
        return KVCache(nothing, nothing, shape)

    @property
    def tensors(self) -> list[Array]:
        return [x if self.selected is None else x[self.selected] for x in (self.key, self.value)]

    def restore(self, tensors: Sequence[Array]) -> Self:
        key, value = tensors
        return replace(self, key=key, value=value, selected=None)

    def select(self, rows: Array) -> Self:
        return replace(self, selected=rows if self.selected is None else self.selected[rows])

    def truncate(self, length: Array) -> Self:
        return self
