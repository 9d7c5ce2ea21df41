"""The quantized matmuls on ONNX Runtime's fused `com.microsoft` operators.

The int8 matmul is the one that `matmul` describes, with the same weights and the same quantization
of activations. Only its last step differs: `MatMulIntegerToFloat` multiplies and dequantizes in
one node.

The int4 matmul is a different one. `MatMulNBits` keeps the weights at 4 bits in memory, with a
scale and a zero point for each block of 32 inputs, from `quantize.to_int4`. It takes fp32
activations and quantizes them itself, with a scale for each block of each token. An outlier
therefore affects only its own block, and neither operand is rotated.

On some processors `MatMulNBits` takes tokens two or four at a time, and sums those that are left
over in another order. So a pass is filled up with further tokens, as many as a small trial in the
graph finds to be needed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, FLOAT16, UINT8, Array, call_contrib, constant, op
from onnxbake.graphs.core.functions import maximum, scalar, where
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.matmul import MatMuls, Quantized
from onnxbake.graphs.layers.quantization.quantize import BLOCK_SIZE

_ACCURACY_LEVEL_INT8 = 4
"""The `accuracy_level` at which `MatMulNBits` quantizes each block of activations to int8."""

_LARGEST_STORED_SCALE = 1024
"""High in the range of fp16, which leaves room below for the scales of blocks of small weights."""


class FusedMatMuls(MatMuls):
    """Builds the matmul of a linear layer, with fused operators for int8 and int4 weights."""

    def filled_count(self, count: Array) -> Array:
        with at_load():  # The trial runs once in a call, and not in every step.
            one, two, three = _differs_for_few_tokens()
            least, multiple = where(one, 2, 1), where(two, 4, where(three, 2, 1))
        count = maximum(count, least)
        return count + -count % multiple

    def integer_matmul(self, x: Quantized, weight: Quantized) -> Array:
        inputs = (x.codes, weight.codes, x.scales, weight.scales, x.zero_point, weight.zero_point)
        return call_contrib("MatMulIntegerToFloat", *inputs)[0].declare(FLOAT, 3)

    def int4(self, x: Array, weight: Weight) -> Array:
        outputs, inputs = weight.shape
        blocks = inputs // BLOCK_SIZE
        input_factors, packed, scales, zero_points = encoded(
            weight,
            _encode_int4,
            input_factors=(FLOAT, [inputs]),
            int4=(UINT8, [outputs, blocks, BLOCK_SIZE // 2]),
            int4_scales=(FLOAT16, [outputs, blocks]),
            int4_zero_points=(UINT8, [outputs, (blocks + 1) // 2]),
        )
        with at_load():  # The operator needs scales of the same type as `x`.
            scales = scales.astype(FLOAT)
        return _matmul_nbits(x * input_factors, packed, scales, zero_points, weight.shape)


def _matmul_nbits(
    x: Array, packed: Array, scales: Array, zero_points: Array, shape: Sequence[int]
) -> Array:
    (result,) = call_contrib(
        "MatMulNBits",
        *(x, packed, scales, zero_points),
        K=shape[1],
        N=shape[0],
        bits=4,
        block_size=BLOCK_SIZE,
        accuracy_level=_ACCURACY_LEVEL_INT8,
    )
    return result.declare(FLOAT, 3)


def _differs_for_few_tokens() -> list[Array]:
    """Return whether a small matmul gives 1, 2 and 3 tokens other bits than it does among 4."""
    outputs, blocks, random = 16, 4, np.random.default_rng(0)
    shape = (outputs, blocks * BLOCK_SIZE)
    weight = (
        constant(random.integers(256, size=(outputs, blocks, BLOCK_SIZE // 2)), UINT8),
        constant(random.random((outputs, blocks)), FLOAT),
        constant(random.integers(256, size=(outputs, blocks // 2)), UINT8),
    )
    # A matmul of constants would be folded at load time, which runs yet another kernel.
    one = op.RandomUniformLike(scalar(1.0), low=1.0, high=1.0)
    tokens = constant(random.standard_normal((1, 4, shape[1])), FLOAT) * one
    among_four = _matmul_nbits(tokens, *weight, shape)
    return [
        (_matmul_nbits(tokens[:, :count], *weight, shape) != among_four[:, :count]).any()
        for count in (1, 2, 3)
    ]


def _encode_int4(weights: Floats) -> list[npt.NDArray[Any]]:
    """Return the input factors, and the packed codes, scales and zero points of `MatMulNBits`.

    The scales are stored as fp16 to save space. So that they fit its range whatever the size of
    the weights, they are all divided by one `scale_unit`. The graph multiplies the activations by
    the input factors, which make up for both that division and the equalization.
    """
    factors = quantize.equalization_factors(weights)
    codes, zero_points, scales = quantize.to_int4(weights * factors)
    scale_unit = np.float32(scales.max() or 1) / _LARGEST_STORED_SCALE
    return [
        scale_unit / factors,
        quantize.pack_int4(codes),
        scales / scale_unit,
        quantize.pack_int4(zero_points),
    ]
