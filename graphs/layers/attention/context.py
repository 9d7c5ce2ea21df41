"""The interface between `Layers.attention` and the keys that a pass of tokens can see."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from onnxbake.graphs.core.array import Array, call, op
from onnxbake.graphs.core.functions import clip, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.operators import MASKED, AttentionOperators
from onnxbake.graphs.layers.initializers import stored


class Projections(NamedTuple):
    """The query heads, key heads and value heads side by side, [batch, time, all heads * size].

    One node rotates all the heads, which is faster than splitting them first. The values must not
    be rotated, so they are read from `plain`.
    """

    with_rotary: Array
    plain: Array

    def split(self, part: Attention) -> tuple[Array, Array, Array]:
        """Return the query, the key and the value, each [batch, time, its heads * head size]."""
        heads = part.heads
        widths = [count * heads.size for count in (heads.count, *[heads.key_value_count] * 2)]
        query, key, _ = call("Split", self.with_rotary, widths, axis=2, outputs=3)
        _, _, value = call("Split", self.plain, widths, axis=2, outputs=3)
        return query, key, value


class Context(Protocol):
    """The self-attention of all blocks, in one pass through a stack."""

    positions: Array
    """[batch, time]: the position of each token of the pass."""

    input_lengths: Array
    """[batch, time or 1]: the length of the input that each token is part of, or follows."""

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """Return the result [batch, time, heads * head size] of the block with this number."""


class DecoderContext:
    """The base of the contexts of a decoder-only model, whose blocks may also be recurrent."""

    def __init__(self, layers: Sequence[Any], counts: Array | None) -> None:
        self.layers = list(layers)
        """Each block's state, which running the block replaces with the next one."""

        self.counts = counts
        """[batch]: how many of the tokens a recurrence is to keep. None in a step of one token."""


def causal_bias(offsets: Array, part: Attention) -> Array:
    """Return `position_bias`, with the keys that come after their query masked."""
    bias = position_bias(offsets, part)
    return where(op.Unsqueeze(offsets, [-1]) > 0, MASKED, 0.0 if bias is None else bias)


def position_bias(offsets: Array, part: Attention) -> Array | None:
    """Return what to add to the scores, [*offsets.shape, heads or 1], or `None` for nothing.

    An offset is the position of a key minus that of its query.
    """
    bias = None
    if part.relative_bias is not None:
        max_distance = part.relative_bias.shape[0] // 2
        bias = stored(part.relative_bias)[clip(offsets, -max_distance, max_distance) + max_distance]
    if part.window is not None:
        is_outside = op.Abs(op.Unsqueeze(offsets, [-1])) >= part.window
        bias = where(is_outside, MASKED, 0.0 if bias is None else bias)
    return bias
