"""The quantized matmuls on ONNX Runtime's fused `com.microsoft` operators.

The int8 matmul is the one that `matmul` describes, with the same weights and the same quantization
of activations. Only its last step differs: `MatMulIntegerToFloat` multiplies and dequantizes in
one node.

The int4 matmul is a different one. `MatMulNBits` keeps the weights at 4 bits in memory, with a
scale and a zero point for each block of 32 inputs, from `quantize.to_int4`. It takes fp32
activations and quantizes them itself, with a scale for each block of each token. An outlier
therefore affects only its own block, and neither operand is rotated.

On some processors, such as those with AVX2 and no VNNI, `MatMulNBits` has a separate kernel for a
lone token, which sums in another order. There such a token gets a copy of itself as a filler, so
that it has the same bits as in a batch. The filler costs time, so the graph tries whether it is
needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, FLOAT16, UINT8, Array, call_contrib, constant
from onnxbake.graphs.core.functions import where
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.matmul import MatMuls, Quantized
from onnxbake.graphs.layers.quantization.quantize import BLOCK_SIZE

_ACCURACY_LEVEL_INT8 = 4
"""The `accuracy_level` at which `MatMulNBits` quantizes each block of activations to int8."""

_LARGEST_STORED_SCALE = 1024
"""High in the range of fp16, which leaves room below for the scales of blocks of small weights."""


@dataclass(frozen=True, eq=False)
class FusedMatMuls(MatMuls):
    """Builds the matmul of a linear layer, with fused operators for int8 and int4 weights."""

    ids: Array | None = None
    """The tokens of every `x`. With them, all matmuls share the nodes that decide on a filler."""

    def reading(self, ids: Array) -> "FusedMatMuls":
        return FusedMatMuls(ids)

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
        tokens = x if self.ids is None else self.ids
        count = tokens.size(0) * tokens.size(1)
        copies = where((count == 1) & _has_kernel_for_one_token(count), 2, 1)
        x = (x * input_factors).expand(copies, 1, 1)
        return _matmul_nbits(x, packed, scales, zero_points, weight.shape)[: tokens.size(0)]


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


def _has_kernel_for_one_token(count: Array) -> Array:
    """Return whether a small matmul gives a token other bits alone than beside its copy.

    The token depends on `count`, because a node that is folded at load time runs a third kernel.
    """
    outputs, blocks, random = 16, 4, np.random.default_rng(0)
    shape = (outputs, blocks * BLOCK_SIZE)
    weight = (
        constant(random.integers(256, size=(outputs, blocks, BLOCK_SIZE // 2)), UINT8),
        constant(random.random((outputs, blocks)), FLOAT),
        constant(random.integers(256, size=(outputs, blocks // 2)), UINT8),
    )
    token = constant(random.standard_normal((1, 1, shape[1])), FLOAT) * count.astype(FLOAT)
    alone, paired = (_matmul_nbits(x, *weight, shape) for x in (token, token.expand(2, 1, 1)))
    return (alone != paired).any()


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
