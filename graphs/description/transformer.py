"""What a transformer is made of. A family fills this in from a checkpoint, and adds no nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Weight:
    """It is read only when the bundle is saved. Weights of one name are stored once."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]

    @staticmethod
    def stacked(weights: "Sequence[Weight]") -> "Weight":
        first, *others = weights
        if not others:
            return first
        shape = sum(weight.shape[0] for weight in weights), *first.shape[1:]
        name = f"{first.name}.and_{len(others)}"
        return Weight(name, shape, lambda: np.concatenate([weight.read() for weight in weights]))

    def transposed(self) -> "Weight":
        return Weight(f"{self.name}.T", self.shape[::-1], lambda: self.read().T)

    def rows(self, start: int, stop: int) -> "Weight":
        shape = (stop - start, *self.shape[1:])
        return Weight(f"{self.name}.{start}", shape, lambda: self.read()[start:stop])


@dataclass(frozen=True)
class Linear:
    weight: Weight
    """[outputs, inputs]"""

    bias: Weight | None = None


@dataclass(frozen=True)
class Norm:
    """Layer normalization, or with no bias, RMS normalization."""

    weight: Weight
    bias: Weight | None
    epsilon: float


@dataclass(frozen=True)
class Heads:
    count: int
    key_value_count: int
    """Fewer than `count` under grouped-query attention."""

    size: int
    scale: float


@dataclass(frozen=True, kw_only=True)
class Attention:
    norm: Norm
    heads: Heads
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    """These two normalize each head."""


@dataclass(frozen=True, kw_only=True)
class FeedForward:
    """`down(activation(gate(x)) * up(x))`, or with no gate, `down(activation(up(x)))`."""

    norm: Norm
    activation: str
    """By its name in transformers."""

    up: Linear
    down: Linear
    gate: Linear | None = None


@dataclass(frozen=True)
class Block:
    attention: Attention
    feed_forward: FeedForward
    cross_attention: Attention | None = None


@dataclass(frozen=True)
class PositionTable:
    """Row `offset + position` is added to a token's embedding."""

    table: Weight
    offset: int = 0
    padding_id: int | None = None
    """As in fairseq: this token gets the row of its own number, and takes up no position."""


@dataclass(frozen=True)
class Rotary:
    frequencies: Floats
    """[head size / 2]"""


@dataclass(frozen=True)
class RelativeBias:
    by_offset: Weight
    """[2 * reach + 1, heads]: for a key from `reach` before its query to `reach` after it."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    """An encoder or a decoder."""

    embedding: Weight
    positions: PositionTable | Rotary | RelativeBias
    blocks: Sequence[Block]
    final_norm: Norm | None
    """With one, each part of a block normalizes its input. With none, its result."""

    embedding_scale: float = 1.0
    embedding_norm: Norm | None = None
    token_types: Weight | None = None


@dataclass(frozen=True, kw_only=True)
class Transformer:
    """A model that generates."""

    encoder: Stack | None
    decoder: Stack
    head: Linear
    max_positions: int | None
    output_scale: float = 1.0


@dataclass(frozen=True)
class SpanModel:
    """An encoder, and a head that gives each token a logit for the start and one for the end."""

    encoder: Stack
    head: Linear
    max_positions: int
