"""What a model remembers of the tokens that it has read.

A model makes a `State`, with a `LayerState` for each layer that remembers anything. Each has two
parts. The *prompt part* has a row for each text and never changes, so no step copies it, however
long the inputs are. The *generated part* has a row for each unfinished sequence. An engine carries
its tensors from step to step, and never looks at what they hold.

A layer adds a step's tokens with the `extend` of its own kind of state. The engine then says with
`keep` which rows go on, and how many of their tokens it has accepted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic, Protocol, Self, TypeVar

from onnxbake.graphs.core.array import Array


class LayerState(Protocol):
    """The memory of one layer, such as its keys and values, or the state of a recurrence."""

    @property
    def prompt(self) -> Sequence[Array]:
        """The prompt part."""

    @property
    def tensors(self) -> Sequence[Array]:
        """The generated part. From one step to the next, only its sizes may change."""

    def with_prompt(self, prompt: Sequence[Array]) -> Self:
        """Return a state of the same kind that has another prompt part."""

    def restore(self, tensors: Sequence[Array], lengths: Array) -> Self:
        """Return the state whose `tensors` a step left, with `lengths` [rows] tokens read."""

    def keep(self, rows: Array, lengths: Array) -> Self:
        """Keep the given `rows`, in that order, and the first `lengths` tokens of each.

        A row may be repeated. Only a model that `supports_drafts` is asked to forget any tokens.
        """


Layer = TypeVar("Layer", bound=LayerState)


@dataclass(frozen=True)
class State(Generic[Layer]):
    """The state of a whole model. Its methods are those of `LayerState`."""

    layers: Sequence[Layer]

    lengths: Array
    """[rows]: how many tokens `Model.forward` has been given."""

    inputs: Sequence[Array]
    """The prompt part that belongs to no layer, such as the length of each text."""

    @property
    def prompt(self) -> list[Array]:
        return [*self.inputs, *(x for n in self._prompt_order for x in self.layers[n].prompt)]

    @property
    def tensors(self) -> list[Array]:
        return [tensor for layer in self.layers for tensor in layer.tensors]

    def with_prompt(self, prompt: Sequence[Array]) -> Self:
        rest, layers = iter(prompt), list(self.layers)
        inputs = list(islice(rest, len(self.inputs)))
        for n in self._prompt_order:
            layers[n] = layers[n].with_prompt(list(islice(rest, len(layers[n].prompt))))
        return replace(self, layers=layers, inputs=inputs)

    def restore(self, tensors: Sequence[Array], lengths: Array) -> Self:
        rest = iter(tensors)
        layers = [it.restore(list(islice(rest, len(it.tensors))), lengths) for it in self.layers]
        return replace(self, layers=layers, lengths=lengths)

    def keep(self, rows: Array, lengths: Array) -> Self:
        return replace(self, layers=[it.keep(rows, lengths) for it in self.layers], lengths=lengths)

    def extended(self, layers: Sequence[Layer], counts: Array | int) -> Self:
        """Return the state that has the new `layers`, after `counts` [rows] more tokens."""
        return replace(self, layers=layers, lengths=self.lengths + counts)

    def flatten(self) -> list[Array]:
        """Return both parts as one list, which is what a branch of an `If` must return."""
        return [self.lengths, *self.prompt, *self.tensors]

    def unflatten(self, arrays: Sequence[Array]) -> Self:
        """Undo `flatten` for another state of the same model."""
        lengths, *rest = arrays
        count = len(self.prompt)
        return self.with_prompt(rest[:count]).restore(rest[count:], lengths)

    @property
    def _prompt_order(self) -> list[int]:
        """Recurrent layers come last. The order is that of a stream's inputs, and so is fixed."""
        numbers = range(len(self.layers))
        return sorted(numbers, key=lambda n: isinstance(self.layers[n], RecurrentState))


@dataclass(frozen=True)
class RecurrentState:
    """The `LayerState` of a convolution or of linear attention. It does not grow."""

    stored: Sequence[Array]
    """The first axis of each is that of the rows."""

    prompt: Sequence[Array] = ()
    """The tensors at the start of the prompt's last chunk, from which a later prompt can go on."""

    rows: Array | None = None
    """The rows of `stored` that were kept. `None` means all."""

    @property
    def tensors(self) -> list[Array]:
        return [x if self.rows is None else x[self.rows] for x in self.stored]

    def with_prompt(self, prompt: Sequence[Array]) -> Self:
        return replace(self, prompt=prompt)

    def extend(self, tensors: Sequence[Array]) -> Self:
        """Return the state that the recurrence has reached."""
        return replace(self, stored=tensors, rows=None)

    def restore(self, tensors: Sequence[Array], lengths: Array) -> Self:
        return self.extend(tensors)

    def keep(self, rows: Array, lengths: Array) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])
