"""Cross-attention on keys and values that are kept at 8 bits, for an encoder of speech.

A window has 1,500 keys, so at fp32 a step would read more bytes of them than of the decoder's
weights. Both matmuls are of uint8 by uint8, which cannot overflow on any processor. Their sums are
exact, so a query's result has the same bits whatever other queries are beside it.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, UINT8, Array, call, constant, op
from onnxbake.graphs.core.functions import concat, keeping_reshape, maximum
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.attention.operators import split_heads
from onnxbake.graphs.layers.quantization.feedback import TINY
from onnxbake.graphs.layers.quantization.matmul import INT8_MAX, MatMuls, Quantized, quantized

_ZERO_POINT, _LEVELS = 128, 255

_SMALL_WEIGHT = 0.015
"""Attention weights have one byte for their part up to this, and another for the rest.

A single byte would round the many small weights of a diffuse head to 0.
"""


class QuantizedKeys(NamedTuple):
    """The keys and values of one window, less their means over time. Each channel has a scale."""

    key: Array
    """[1, heads, head size, keys]"""

    value: Array
    """[1, heads, keys, head size]"""

    key_scales: Array
    value_scales: Array
    """Both are [1, heads, 1, head size]."""

    value_means: Array
    """[1, 1, heads * head size]. The mean of the keys would not change a softmax."""

    @staticmethod
    def of(both: Array, heads: Heads) -> "QuantizedKeys":
        """`both` is [1, keys, 2 * heads * head size], with the keys before the values."""
        matrix = op.Squeeze(both, [0])  # ONNX Runtime reduces a middle axis ten times as slowly.
        means, highest, lowest = (
            reduce(matrix, [0])[None] for reduce in (op.ReduceMean, op.ReduceMax, op.ReduceMin)
        )
        reach = maximum(highest - means, means - lowest)
        scales = maximum(reach, float(TINY)) / INT8_MAX
        codes = op.QuantizeLinear((both - means) / scales, 1.0, constant(_ZERO_POINT, UINT8))
        key, value = _halves(codes)
        key = keeping_reshape(key.transpose(0, 2, 1), 0, heads.count, heads.size, -1)
        key_scales, value_scales = (split_heads(x, heads) for x in _halves(scales))
        value_means = _halves(means)[1]
        return QuantizedKeys(key, split_heads(value, heads), key_scales, value_scales, value_means)

    def attend(self, query: Array, heads: Heads, matmuls: MatMuls) -> Array:
        """Return the result for `query` [1, queries, heads * head size], in the same shape."""
        zero, middle = constant(0, UINT8), constant(_ZERO_POINT, UINT8)
        query_codes = quantized(split_heads(query, heads) * self.key_scales)
        key = Quantized(self.key, constant(1 / INT8_MAX, FLOAT), middle)
        weights = op.Softmax(matmuls.integer_matmul(query_codes, key))

        # Each of these saturates where the other takes over.
        small = op.QuantizeLinear(weights, _SMALL_WEIGHT / _LEVELS, zero)
        large = op.QuantizeLinear(weights - _SMALL_WEIGHT, 1 / _LEVELS, zero)
        weight_codes = Quantized(concat([small, large], axis=2), constant(1 / _LEVELS, FLOAT), zero)
        sums = matmuls.integer_matmul(
            weight_codes, Quantized(self.value, self.value_scales, middle)
        )
        of_small, of_large = _halves(sums)
        result = of_small * _SMALL_WEIGHT + of_large
        return keeping_reshape(result.transpose(0, 2, 1, 3), 0, 0, -1) + self.value_means


def _halves(x: Array) -> list[Array]:
    halves = call("Split", x, axis=2, num_outputs=2, outputs=2)
    return [half.declare(x.dtype, x.ndim) for half in halves]
