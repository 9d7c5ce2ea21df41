"""Rotary embeddings and scaled dot-product attention, on standard and on fused operators.

The queries have already been multiplied by the attention's scale, as `Layers.attention` explains.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import FLOAT, INT32, Array, call, call_contrib, constant, op
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, pad, where
from onnxbake.graphs.description.transformer import Attention, Floats, Heads, Rotary

MASKED = -1e30
"""Added to an attention score to hide a key. It is finite, so a fully masked row gives no NaN."""

WIDEST_SIMD = 16
"""The floats in an AVX-512 vector."""

_SUM_BLOCK = 128
"""ONNX Runtime's matmul sums this many products at a time, or more if it has few columns.

It does not vary that if its left operand is stored transposed. So the scores of a wider head are
computed in that way, or else their last bit would depend on the number of keys.
"""


class Turns(NamedTuple):
    """The cosines and sines of a rotary embedding, both [batch, time, rotated pairs]."""

    cos: Array
    sin: Array


class AttentionOperators:
    """Builds attention from standard operators."""

    def apply_rotary(self, x: Array, turns: Turns, rotary: Rotary, heads: Heads) -> Array:
        """Rotate each head of `x` [batch, time, heads * head size]."""
        pairs = len(rotary.frequencies)
        cos, sin = (keeping_reshape(table, 0, 0, 1, pairs) for table in turns)
        # The values that are not rotated have a cosine of 1 and a sine of 0.
        rest = heads.size - 2 * pairs
        cos, sin = concat([cos, cos], axis=3), concat([-sin, sin], axis=3)
        if rest:
            cos, sin = pad(cos, 0, rest, 1.0), pad(sin, 0, rest, 0.0)
        x = keeping_reshape(x, 0, 0, -1, heads.size)
        sizes = [pairs, pairs, rest] if rest else [pairs, pairs]
        first, second, *others = call("Split", x, sizes, axis=3, outputs=len(sizes))
        return keeping_reshape(x * cos + concat([second, first, *others], axis=3) * sin, 0, 0, -1)

    def scores(self, query: Array, key: Array, heads: Heads) -> Array:
        """Return the dot products of `query` and `key`, both [batch, heads, time, head size]."""
        return self.scores_of_transposed(query, key.transpose(0, 1, 3, 2), heads)

    def scores_of_transposed(self, query: Array, key: Array, heads: Heads) -> Array:
        """As `scores`, for a `key` of [..., head size, time]."""
        return self.weighted_sum(_stored_transposed(query), key) if _is_wide(heads) else query @ key

    def weighted_sum_of_keys_first(self, weights: Array, value: Array) -> Array:
        """As `weighted_sum`, for `weights` of [keys, ..., queries]."""
        *others, queries = range(1, weights.ndim)
        moved = weights.transpose(*others, 0, queries)
        return self.weighted_sum(keeping_reshape(moved, *[0] * weights.ndim), value)

    def weighted_sum(self, weights: Array, value: Array) -> Array:
        """Return the sums of `value` for `weights` [..., keys, queries].

        ONNX Runtime sums over the keys in blocks. Their size would depend on how it divides the
        matmul among threads, and so on the batch, if the weights were not stored transposed.
        """
        return _swapped(weights) @ value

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
        scores = soft_capped(
            self.scores(split_heads(query, part.heads), key, part.heads), part.soft_cap
        )
        if bias is not None:
            scores = scores + bias
        if visible is not None:
            scores = scores + where(visible, 0.0, MASKED)[:, None, None]
        weights = op.Softmax(scores)
        if few_queries or _is_wide(part.heads):
            result = self.weighted_sum(_stored_transposed(weights), value)
        else:
            result = weights @ value
        return keeping_reshape(result.transpose(0, 2, 1, 3), 0, 0, -1)

    def attend_to_all(self, query: Array, key: Array, value: Array, part: Attention) -> Array:
        """As `attend` with every key visible, for a `key` and a `value` in the query's shape."""
        key, value = (split_heads(x, part.heads) for x in (key, value))
        return self.attend(query, key, value, part)


class FusedAttentionOperators(AttentionOperators):
    """Builds attention from ONNX Runtime's operators. The base class documents each method."""

    def apply_rotary(self, x: Array, turns: Turns, rotary: Rotary, heads: Heads) -> Array:
        """Rotate with `RotaryEmbedding`, which looks up cosines and sines in tables.

        The tables have one row per token, rather than one per position. So the operator's position
        ids are only the numbers of those rows.
        """
        cos, sin = (op.Flatten(table, axis=2) for table in turns)
        rows = arange(cos.size(0)).reshape(turns.cos.size(0), -1)
        sizes = {}
        if (rotated := 2 * len(rotary.frequencies)) < heads.size:
            all_heads = heads.count + 2 * heads.key_value_count
            sizes = {"rotary_embedding_dim": rotated, "num_heads": all_heads}
        return call_contrib("RotaryEmbedding", x, rows, cos, sin, **sizes)[0].declare(FLOAT, 3)

    def scores(self, query: Array, key: Array, heads: Heads) -> Array:
        sides = {"transA": int(_is_wide(heads)), "transB": 1}
        query = _stored_transposed(query) if _is_wide(heads) else query
        return call_contrib("FusedMatMul", query, key, **sides)[0].declare(FLOAT, 4)

    def weighted_sum_of_keys_first(self, weights: Array, value: Array) -> Array:
        (result,) = call_contrib("FusedMatMul", weights, value, transA=1, transBatchA=1)
        return result.declare(FLOAT, value.ndim)

    def weighted_sum(self, weights: Array, value: Array) -> Array:
        return call_contrib("FusedMatMul", weights, value, transA=1)[0].declare(FLOAT, value.ndim)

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
        if not _fits_operator(part):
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

    def attend_to_all(self, query: Array, key: Array, value: Array, part: Attention) -> Array:
        """In this form the operator works on blocks that fit the cache, as FlashAttention does."""
        if not _fits_operator(part):
            return super().attend_to_all(query, key, value, part)
        heads = part.heads.count
        (result,) = call_contrib(
            "MultiHeadAttention", query, key, value, num_heads=heads, scale=1.0
        )
        return result.declare(FLOAT, 3)


def rotary_turns(rotary: Rotary, positions: Array, input_lengths: Array) -> Turns:
    """Return the turns at `positions` [batch, time], in inputs of `input_lengths` [batch, any].

    Each token's are computed in whole SIMD vectors, because the scalar code for a tensor's last few
    elements rounds differently.
    """
    pairs = len(rotary.frequencies)

    def padded(frequencies: Floats) -> Array:
        return constant(np.pad(frequencies, (0, -pairs % WIDEST_SIMD)))

    frequencies = padded(rotary.frequencies)
    if (long := rotary.long) is not None:
        is_long = input_lengths[:, :, None] > long.threshold
        frequencies = where(is_long, padded(long.frequencies), frequencies)
    angles = positions[:, :, None].astype(FLOAT) * frequencies
    tables = op.Cos(angles)[:, :, :pairs], op.Sin(angles)[:, :, :pairs]
    return Turns(*(x if rotary.magnitude == 1 else x * rotary.magnitude for x in tables))


def soft_capped(x: Array, cap: float | None) -> Array:
    return x if cap is None else op.Tanh(x / cap) * cap


def _is_wide(heads: Heads) -> bool:
    return heads.size > _SUM_BLOCK


def _fits_operator(part: Attention) -> bool:
    """Whether `MultiHeadAttention` can serve. It has no soft cap, and transposes no operand."""
    return part.soft_cap is None and not _is_wide(part.heads)


def _stored_transposed(x: Array) -> Array:
    """Swap the last two axes. The reshape keeps the optimizer from undoing that."""
    return keeping_reshape(_swapped(x), *[0] * x.ndim)


def _swapped(x: Array) -> Array:
    *others, rows, columns = range(x.ndim)
    return x.transpose(*others, columns, rows)


def split_heads(x: Array, heads: Heads) -> Array:
    """Rearrange [batch, time, heads * head size] as [batch, heads, time, head size]."""
    return keeping_reshape(x, 0, 0, -1, heads.size).transpose(0, 2, 1, 3)


def repeat_heads(x: Array, heads: Heads) -> Array:
    """Repeat the heads of a key or value [batch, heads, time, size] to match the query's heads."""
    if heads.group_size == 1:
        return x
    return x[:, constant([head // heads.group_size for head in range(heads.count)])]
