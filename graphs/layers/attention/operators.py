"""Rotary embeddings and scaled dot-product attention, on standard and on fused operators.

The queries have already been multiplied by the attention's scale, as `Layers.attention` explains.
"""

from collections.abc import Sequence

import numpy as np

from onnxbake.graphs.core.array import FLOAT, INT32, Array, call, call_contrib, constant, op
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, where
from onnxbake.graphs.description.transformer import Attention, Heads, Rotary

MASKED = -1e30
"""Added to an attention score to hide a key. It is finite, so a fully masked row gives no NaN."""

WIDEST_SIMD = 16
"""The floats in an AVX-512 vector."""


class AttentionOperators:
    """Builds attention from standard operators."""

    def apply_rotary(self, x: Array, positions: Array, rotary: Rotary) -> Array:
        """Rotate each head of `x` [batch, time, heads * head size] by `positions` [batch, time]."""
        shape = positions.size(0), -1, 1, len(rotary.frequencies)
        cos, sin = (table.reshape(*shape) for table in _cosines_and_sines(positions, rotary))
        cos, sin = concat([cos, cos], axis=-1), concat([-sin, sin], axis=-1)
        x = keeping_reshape(x, 0, 0, -1, 2 * len(rotary.frequencies))
        first, second = call("Split", x, axis=-1, num_outputs=2, outputs=2)
        return keeping_reshape(x * cos + concat([second, first], axis=-1) * sin, 0, 0, -1)

    def scores(self, query: Array, key: Array) -> Array:
        """Return the dot products of `query` and `key`, both [batch, heads, time, head size]."""
        return query @ key.transpose(0, 1, 3, 2)

    def weighted_sum(self, weights: Array, value: Array) -> Array:
        """Return the sums of `value` for `weights` [batch, heads, keys, queries].

        ONNX Runtime sums over the keys in blocks. Their size would depend on how it divides the
        matmul among threads, and so on the batch, if the weights were not stored transposed.
        """
        return weights.transpose(0, 1, 3, 2) @ value

    def attend(
        self,
        query: Array,
        key: Array,
        value: Array,
        part: Attention,
        *,
        visible: Array | None = None,
        bias: Array | None = None,
        few_queries: bool = False,
    ) -> Array:
        """Return the result for `query` [batch, queries, heads * head size], in the same shape.

        `key` and `value` are [batch, heads, keys, head size]. `visible` [batch, keys] hides the
        keys at which it is false. `bias` [batch or 1, heads or 1, queries, keys] is added to the
        scores. Threads share a matmul of `few_queries` by its columns, which `weighted_sum` allows
        for.
        """
        scores = soft_capped(self.scores(split_heads(query, part.heads), key), part)
        if bias is not None:
            scores = scores + bias
        if visible is not None:
            scores = scores + where(visible, 0.0, MASKED)[:, None, None]
        weights = op.Softmax(scores)
        if few_queries:  # The reshape keeps the optimizer from cancelling the two transposes.
            transposed = keeping_reshape(weights.transpose(0, 1, 3, 2), 0, 0, 0, 0)
            result = self.weighted_sum(transposed, value)
        else:
            result = weights @ value
        return keeping_reshape(result.transpose(0, 2, 1, 3), 0, 0, -1)

    def attend_unsplit(
        self, query: Array, key: Array, value: Array, part: Attention, bias: Array | None
    ) -> Array:
        """As `attend`, for a `key` and a `value` of [batch, keys, their heads * head size]."""
        key, value = (repeat_heads(split_heads(x, part.heads), part.heads) for x in (key, value))
        return self.attend(query, key, value, part, bias=bias)

    def attend_after(
        self,
        past: Sequence[Array],
        query: Array,
        key: Array,
        value: Array,
        part: Attention,
        bias: Array,
    ) -> list[Array]:
        """Add `key` and `value`, shaped as `query` is, to the `past` ones, and `attend` to all.

        Returns the result, and the extended key and value.
        """
        new = (split_heads(x, part.heads) for x in (key, value))
        key, value = (concat(list(pair), axis=2) for pair in zip(past, new, strict=True))
        return [self.attend(query, key, value, part, bias=bias, few_queries=True), key, value]


class FusedAttentionOperators(AttentionOperators):
    """Builds attention from ONNX Runtime's operators. The base class documents each method."""

    def apply_rotary(self, x: Array, positions: Array, rotary: Rotary) -> Array:
        """Rotate with `RotaryEmbedding`, which looks up cosines and sines in tables.

        The tables are computed here with one row per token, rather than stored with one row per
        position. So the operator's position ids are only the numbers of those rows.
        """
        cos, sin = _cosines_and_sines(positions, rotary)
        rows = arange(cos.size(0)).reshape(positions.size(0), -1)
        return call_contrib("RotaryEmbedding", x, rows, cos, sin)[0].declare(FLOAT, 3)

    def scores(self, query: Array, key: Array) -> Array:
        return call_contrib("FusedMatMul", query, key, transB=1)[0].declare(FLOAT, 4)

    def weighted_sum(self, weights: Array, value: Array) -> Array:
        return call_contrib("FusedMatMul", weights, value, transA=1)[0].declare(FLOAT, 4)

    def attend(
        self,
        query: Array,
        key: Array,
        value: Array,
        part: Attention,
        *,
        visible: Array | None = None,
        bias: Array | None = None,
        few_queries: bool = False,
    ) -> Array:
        if part.soft_cap is not None:  # `MultiHeadAttention` has no soft cap.
            return super().attend(
                query, key, value, part, visible=visible, bias=bias, few_queries=few_queries
            )
        mask = None if visible is None else visible.astype(INT32)
        (result,) = call_contrib(
            "MultiHeadAttention",
            *(query, key, value, None, mask, bias),
            num_heads=part.heads.count,
            scale=1.0,
            mask_filter_value=MASKED,
        )
        return result.declare(FLOAT, 3)

    def attend_unsplit(
        self, query: Array, key: Array, value: Array, part: Attention, bias: Array | None
    ) -> Array:
        """Given such keys and no bias, the operator uses flash attention."""
        if part.heads.group_size > 1 or part.soft_cap is not None:
            return super().attend_unsplit(query, key, value, part, bias)
        return self.attend(query, key, value, part, bias=bias)

    def attend_after(
        self,
        past: Sequence[Array],
        query: Array,
        key: Array,
        value: Array,
        part: Attention,
        bias: Array,
    ) -> list[Array]:
        if part.soft_cap is not None:
            return super().attend_after(past, query, key, value, part, bias)
        result, key, value = call_contrib(
            "MultiHeadAttention",
            *(query, key, value, None, None, bias, *past),
            outputs=3,
            num_heads=part.heads.count,
            scale=1.0,
        )
        return [result.declare(FLOAT, 3), key.declare(FLOAT, 4), value.declare(FLOAT, 4)]


def _cosines_and_sines(positions: Array, rotary: Rotary) -> list[Array]:
    """Return both as [batch * time, head size / 2].

    Each row is computed in whole SIMD vectors, because the scalar code for a tensor's last few
    elements rounds differently.
    """
    count = len(rotary.frequencies)
    frequencies = constant(np.pad(rotary.frequencies, (0, -count % WIDEST_SIMD)))
    angles = positions.reshape(-1, 1).astype(FLOAT) * frequencies
    return [op.Cos(angles)[:, :count], op.Sin(angles)[:, :count]]


def soft_capped(scores: Array, part: Attention) -> Array:
    return scores if part.soft_cap is None else op.Tanh(scores / part.soft_cap) * part.soft_cap


def split_heads(x: Array, heads: Heads) -> Array:
    """Rearrange [batch, time, heads * head size] as [batch, heads, time, head size]."""
    return keeping_reshape(x, 0, 0, -1, heads.size).transpose(0, 2, 1, 3)


def repeat_heads(x: Array, heads: Heads) -> Array:
    """Repeat the heads of a key or value [batch, heads, time, size] to match the query's heads."""
    if heads.group_size == 1:
        return x
    return x[:, constant([head // heads.group_size for head in range(heads.count)])]
