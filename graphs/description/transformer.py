"""What a transformer is made of. A model family fills these dataclasses in from a checkpoint.

A `Transformer` has one or two `Stack`s of `Block`s, and each block has an `Attention` and a
`FeedForward`. The leaves are `Weight`s, whose values stay on disk until they are needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Weight:
    """A tensor whose values are read only when the bundle is saved.

    The name identifies it: weights with the same name, such as tied embeddings, are stored once.
    """

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]

    @staticmethod
    def full(shape: tuple[int, ...], value: float) -> "Weight":
        name = f"{value}_{'x'.join(map(str, shape))}"
        return Weight(name, shape, lambda: np.full(shape, value, np.float32))

    @staticmethod
    def stacked(weights: "Sequence[Weight]", name: str | None = None) -> "Weight":
        """Concatenate weights along their first axis, so that one matmul can apply them all."""
        first, *others = weights
        if not others:
            return first
        shape = sum(weight.shape[0] for weight in weights), *first.shape[1:]
        name = name or f"{first.name}.and_{len(others)}"
        return Weight(name, shape, lambda: np.concatenate([weight.read() for weight in weights]))

    def scaled(self, factor: float) -> "Weight":
        if factor == 1:
            return self
        name = f"{self.name}.times_{factor}"
        return Weight(name, self.shape, lambda: self.read() * np.float32(factor))

    def transposed(self) -> "Weight":
        return Weight(f"{self.name}.T", self.shape[::-1], lambda: self.read().T)

    def rows(self, start: int, stop: int) -> "Weight":
        shape = (stop - start, *self.shape[1:])
        return Weight(f"{self.name}.{start}", shape, lambda: self.read()[start:stop])


@dataclass(frozen=True)
class Linear:
    """`x @ weight.T + bias`, as in `torch.nn.Linear`."""

    weight: Weight
    """[outputs, inputs]"""

    bias: Weight | None = None

    input_is_rotated: bool = False
    """Set by `quantization.folding`, when an earlier layer rotates `x` for the int8 matmul."""

    @staticmethod
    def stacked(*linears: "Linear") -> "Linear":
        """Return one layer whose output is those of `linears` side by side."""
        weight = Weight.stacked([linear.weight for linear in linears])
        if all(linear.bias is None for linear in linears):
            return Linear(weight)
        biases = [linear.bias or Weight.full(linear.weight.shape[:1], 0) for linear in linears]
        return Linear(weight, Weight.stacked(biases, f"{weight.name}.bias"))

    def split(self, count: int) -> "list[Linear]":
        """Undo `stacked`, for `count` layers of equal size."""
        size = self.weight.shape[0] // count
        bounds = ((number * size, (number + 1) * size) for number in range(count))
        return [Linear(self.weight.rows(*it), self.bias and self.bias.rows(*it)) for it in bounds]

    def scaled(self, factor: float) -> "Linear":
        bias = self.bias and self.bias.scaled(factor)
        return replace(self, weight=self.weight.scaled(factor), bias=bias)


@dataclass(frozen=True)
class Norm:
    """Layer normalization if it has a bias, and RMS normalization if it has none."""

    weight: Weight
    bias: Weight | None
    epsilon: float


@dataclass(frozen=True)
class Heads:
    """The number and size of an attention layer's heads."""

    count: int
    key_value_count: int
    """The number of key and value heads, which is below `count` in grouped-query attention."""

    size: int
    scale: float
    """The factor on the attention scores, usually `size ** -0.5`."""

    @property
    def group_size(self) -> int:
        """How many query heads share a key head."""
        return self.count // self.key_value_count


@dataclass(frozen=True)
class Rotary:
    """Rotary position embeddings (RoPE), which are applied to queries and keys."""

    frequencies: Floats
    """[head size / 2]: the angle per position, which transformers calls `inv_freq`."""


@dataclass(frozen=True, kw_only=True)
class Attention:
    """A self-attention or cross-attention sublayer. `Stack.final_norm` says where `norm` goes."""

    norm: Norm | None
    """None if it has none, as in the first block of ModernBERT."""

    heads: Heads
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    """RMS norms of each head, before any rotary embedding. Self-attention has both or neither."""

    rotary: Rotary | None = None

    relative_bias: Weight | None = None
    """T5's bias on the scores, [2 * max_distance + 1, heads], by `key position - query position`.

    The rows run from `-max_distance` to `max_distance`. A key that is farther away gets the first
    or the last row.
    """

    window: int | None = None
    """With a sliding window, a token sees only the keys that are fewer positions away than this."""

    soft_cap: float | None = None
    """If set, the scores become `soft_cap * tanh(scores / soft_cap)`."""


@dataclass(frozen=True, kw_only=True)
class FeedForward:
    """`down(activation(gate(x)) * up(x))`, or with no gate, `down(activation(up(x)))`."""

    norm: Norm
    activation: str
    """The name that transformers has for it, such as "gelu_new"."""

    up: Linear
    down: Linear
    gate: Linear | None = None


@dataclass(frozen=True)
class Block:
    """One layer of a stack: self-attention, then any cross-attention, then the feed-forward."""

    attention: Attention
    feed_forward: FeedForward
    cross_attention: Attention | None = None


@dataclass(frozen=True)
class PositionTable:
    """Absolute position embeddings: row `offset + position` is added to a token's embedding."""

    table: Weight
    offset: int = 0
    padding_id: int | None = None
    """If set, this token gets row `padding_id` and does not count as a position, as in fairseq."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    """An encoder or a decoder."""

    embedding: Weight
    blocks: Sequence[Block]
    final_norm: Norm | None
    """The norm after the last block, which also decides where the blocks' own norms go.

    If there is one, the stack is pre-norm: `x + sublayer(norm(x))`. If there is none, it is
    post-norm: `norm(x + sublayer(x))`.
    """

    positions: PositionTable | None = None
    embedding_scale: float = 1.0
    embedding_norm: Norm | None = None
    token_types: Weight | None = None
    """BERT's token type embeddings, [types, width]."""


@dataclass(frozen=True, kw_only=True)
class Transformer:
    """A model that generates text: an encoder-decoder, or a decoder alone."""

    encoder: Stack | None
    decoder: Stack
    head: Linear
    max_positions: int | None
    """The longest sequence that a stack can take, or `None` if there is no limit, as in T5."""

    output_scale: float = 1.0
    """The factor on the decoder's output, before `head` turns it into logits."""
