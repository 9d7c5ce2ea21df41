"""Products under 32 bits, on ONNX Runtime's own operators."""

from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, FLOAT16, UINT8, Array, call_contrib
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.matmul import Products, Rounded
from onnxbake.graphs.layers.quantization.quantize import BLOCK

_ON_INTEGERS = 4
"""The accuracy level at which `MatMulNBits` rounds each block of its input to 8 bits."""


class FusedProducts(Products):
    def integers(self, x: Rounded, weight: Rounded) -> Array:
        inputs = (x.codes, weight.codes, x.scales, weight.scales, x.zero, weight.zero)
        return call_contrib("MatMulIntegerToFloat", *inputs)[0].declare(FLOAT, 3)

    def int4(self, x: Array, weight: Weight) -> Array:
        outputs, inputs = weight.shape
        blocks = inputs // BLOCK
        factors, codes, scales, zeros = encoded(
            weight,
            _nibbles,
            balance=(FLOAT, [inputs]),
            nibbles=(UINT8, [outputs, blocks, BLOCK // 2]),
            scales=(FLOAT16, [outputs, blocks]),
            zeros=(UINT8, [outputs, (blocks + 1) // 2]),
        )
        with at_load():
            scales = scales.astype(FLOAT)
        (product,) = call_contrib(
            "MatMulNBits",
            *(x * factors, codes, scales, zeros),
            K=inputs,
            N=outputs,
            bits=4,
            block_size=BLOCK,
            accuracy_level=_ON_INTEGERS,
        )
        return product.declare(FLOAT, 3)


def _nibbles(values: Floats) -> list[npt.NDArray[Any]]:
    """The input's factors take on the scales' magnitude, so that 16 bits hold any of them."""
    factors = quantize.balance(values)
    codes, zeros, scales = quantize.to_int4(values * factors)
    unit = np.float32(scales.max() or 1) / 1024
    return [unit / factors, quantize.packed(codes), scales / unit, quantize.packed(zeros)]
