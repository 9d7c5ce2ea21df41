"""The interface between `Layers.attention` and the keys that a pass of tokens can see."""

from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import clip, where
from onnxbake.graphs.description.transformer import Attention, Heads
from onnxbake.graphs.layers.attention.operators import MASKED, AttentionOperators, split_heads
from onnxbake.graphs.layers.initializers import stored

KEY_MULTIPLE = 4
"""The number of keys in a softmax is padded to a multiple of this, the width of a SIMD vector.

A sum then runs in the same order however many masked keys follow, so neither the rest of a batch
nor a draft changes a bit of a token's result. Quantization would magnify any such change.
"""


class Projections(NamedTuple):
    """The query heads, key heads and value heads side by side, [batch, time, all heads * size].

    One node rotates all the heads, which is faster than splitting them first. The values must not
    be rotated, so they are read from `plain`.
    """

    with_rotary: Array
    plain: Array

    def split(self, heads: Heads) -> tuple[Array, Array, Array]:
        """Return the query [batch, time, width], and the key and value with `split_heads`."""
        key_start = heads.count * heads.size
        value_start = key_start + heads.key_value_count * heads.size
        key, value = self.with_rotary[:, :, key_start:value_start], self.plain[:, :, value_start:]
        return (
            self.with_rotary[:, :, :key_start],
            split_heads(key, heads),
            split_heads(value, heads),
        )


class Context(Protocol):
    """The self-attention of all blocks, in one pass through a stack."""

    positions: Array
    """[batch, time]: the position of each token of the pass."""

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """Return the result [batch, time, heads * head size] of the block with this number."""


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
