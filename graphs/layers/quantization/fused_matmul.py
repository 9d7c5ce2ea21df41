"""The quantized matmuls on ONNX Runtime's fused `com.microsoft` operators.

The int8 matmul is the one that `matmul` describes, with the same weights and the same quantization
of activations. Only its last step differs: `MatMulIntegerToFloat` multiplies and dequantizes in
one node.

The int4 matmul is a different one. `MatMulNBits` keeps the weights at 4 bits in memory, with a
scale for each block of inputs. It takes fp32 activations and quantizes them itself. On x86 each
block of a token has a scale, but on ARM the whole token may have only one. So `x` must be rotated.

On some processors `MatMulNBits` takes tokens two or four at a time, and sums those that are left
over in another order. So a pass is filled up with further tokens, as many as a small trial in the
graph finds to be needed.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import (
    FLOAT,
    FLOAT16,
    INT8,
    UINT8,
    Array,
    call_contrib,
    constant,
    op,
)
from onnxbake.graphs.core.functions import concat, maximum, scalar, where
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded
from onnxbake.graphs.layers.quantization import feedback, int4
from onnxbake.graphs.layers.quantization.matmul import INT8_MAX, MatMuls, Quantized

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

    def integer_matmul(self, x: Quantized, weight: Quantized, bias: Array | None = None) -> Array:
        inputs = (x.codes, weight.codes, x.scales, weight.scales, x.zero_point, weight.zero_point)
        return call_contrib("MatMulIntegerToFloat", *inputs, bias)[0].declare(FLOAT, x.codes.ndim)

    def integer_matmul_with_rows(self, x: Quantized, rows: Array, scales: Array) -> Array:
        """`QGemm` prepacks the rows as they are stored, so the runtime has nothing to fold.

        It takes only a matrix with one scale, and is slower with a scale for each output.
        """
        tokens = op.Flatten(x.codes, axis=2), constant(1 / INT8_MAX, FLOAT), x.zero_point
        weight = rows, constant(1, FLOAT), constant(0, INT8)
        (sums,) = call_contrib("QGemm", *tokens, *weight, transB=1)
        return (sums.declare(FLOAT, 2) * scales)[:, None] * x.scales

    def int4(self, x: Array, weight: Weight) -> Array:
        outputs, inputs = weight.shape
        size = feedback.block_size(inputs, self.widest_block)
        packed, scales, unit = encoded(
            weight,
            partial(_encode_int4, size=size, moments=self.moments_of(weight)),
            int4=(UINT8, [outputs, inputs // size, size // 2]),
            int4_scales=(FLOAT16, [outputs, inputs // size]),
            int4_scale_unit=(FLOAT, []),
        )
        with at_load():
            scales = scales.astype(FLOAT) * unit
        return matmul_nbits(x, packed, scales, weight.shape, size)


def matmul_nbits(x: Array, packed: Array, scales: Array, shape: Sequence[int], size: int) -> Array:
    """Multiply by a weight of this `shape`, in blocks of `size` with `scales` [outputs, blocks].

    `packed` is as `int4.packed_rows` returns it.
    """
    outputs, inputs = shape
    (result,) = call_contrib(
        "MatMulNBits",
        *(x, packed, scales),
        K=inputs,
        N=outputs,
        bits=4,
        block_size=size,
        accuracy_level=_ACCURACY_LEVEL_INT8,
    )
    return result.declare(FLOAT, 3)


def _differs_for_few_tokens() -> list[Array]:
    """Return whether small matmuls give 1, 2 and 3 tokens other bits than they do among 4."""
    random, outputs, blocks = np.random.default_rng(0), 16, 3
    # A matmul of constants would be folded at load time, which runs yet another kernel.
    one = op.RandomUniformLike(scalar(1.0), low=1.0, high=1.0)
    results: dict[int, list[Array]] = {count: [] for count in (1, 2, 3, 4)}
    for size in feedback.BLOCK_SIZES:
        packed = constant(random.integers(256, size=(outputs, blocks, size // 2)), UINT8)
        scales = constant(random.random((outputs, blocks)), FLOAT)
        tokens = random.standard_normal((1, 4, blocks * size))
        for count, parts in results.items():
            x = constant(tokens, FLOAT)[:, :count] * one
            parts.append(matmul_nbits(x, packed, scales, (outputs, blocks * size), size))
    *fewer, four = (concat(parts, axis=2) for parts in results.values())
    return [(each != four[:, :count]).any() for count, each in enumerate(fewer, 1)]


def _encode_int4(weights: Floats, size: int, moments: Floats | None) -> list[npt.NDArray[Any]]:
    """Return the packed codes and the scales of `MatMulNBits`, and the unit of those scales.

    The scales are stored as fp16 to save space. The unit makes them fit its range, whatever the
    size of the weights.
    """
    blocks = feedback.in_blocks(weights, size)
    scales = int4.best_scales(blocks)
    codes = int4.to_codes(blocks, int4.Levels(-int4.MIDDLE_CODE * scales, scales), moments)
    unit = np.abs(scales).max() / _LARGEST_STORED_SCALE
    return [int4.packed_rows(codes), scales[:, 0].T / unit, unit]
