"""`x @ weight.T` at 32, 8 and 4 bits, on `ai.onnx` operators. `x` is [batch, time, inputs].

Under 32 bits `x` is rounded too, each token by its own scale, so no row affects another.
"""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, INT8, UINT8, Array, constant, op
from onnxbake.graphs.core.functions import concat, keeping_reshape
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded, stored
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.quantize import BLOCK

_REACH, _MIDDLE = 127, 128


class Rounded(NamedTuple):
    """A value is `(code - zero) * scale`."""

    codes: Array
    scales: Array
    zero: Array | None


class Products:
    def __call__(self, x: Array, weight: Weight, bits: int) -> Array:
        return {32: self.fp32, 8: self.int8, 4: self.int4}[bits](x, weight)

    def fp32(self, x: Array, weight: Weight) -> Array:
        return x @ stored(weight.transposed())

    def int8(self, x: Array, weight: Weight) -> Array:
        def encode(values: Floats) -> list[npt.NDArray[Any]]:
            codes, scales = quantize.to_int8(quantize.mixed(values), in_pairs=True)
            return [codes.T, scales / _REACH]

        outputs, inputs = weight.shape
        parts = {"mixed": (INT8, [inputs, outputs]), "mixed_scales": (FLOAT, [outputs])}
        codes, scales = encoded(weight, encode, **parts)
        return self.integers(_rounded(x, inputs), Rounded(codes, scales, None))

    def int4(self, x: Array, weight: Weight) -> Array:
        """No standard operator multiplies by four bits, so they are widened to eight on loading."""
        outputs, inputs = weight.shape
        blocks = [inputs // BLOCK, 1, outputs]
        factors, nibbles, steps, offsets, scales = encoded(
            weight,
            _widening,
            balance=(FLOAT, [inputs]),
            nibbles=(UINT8, [inputs // BLOCK, BLOCK // 2, outputs]),
            steps=(UINT8, blocks),
            offsets=(UINT8, blocks),
            scales=(FLOAT, [outputs]),
        )
        with at_load():
            halves = [nibbles & 15, op.BitShift(nibbles, 4, direction="RIGHT")]
            codes = (concat(halves, axis=1) * steps + offsets).reshape(inputs, outputs)
        widened = Rounded(codes, scales, constant(_MIDDLE, UINT8))
        return self.integers(_rounded(x * factors, inputs), widened)

    def integers(self, x: Rounded, weight: Rounded) -> Array:
        sums = op.MatMulInteger(x.codes, weight.codes, x.zero, weight.zero)
        return sums.astype(FLOAT) * weight.scales * x.scales


def _rounded(x: Array, inputs: int) -> Rounded:
    """Mixed as the weights were. The scales are `_REACH` times too large, and theirs too small."""
    mixer, zero = quantize.mixer(inputs), constant(_MIDDLE, UINT8)
    blocks = keeping_reshape(x, 0, 0, inputs // len(mixer), len(mixer))
    x = keeping_reshape(blocks @ constant(mixer), 0, 0, inputs)
    largest = op.ReduceMax(op.Abs(x), [2])
    return Rounded(op.QuantizeLinear(x / largest, 1 / _REACH, zero), largest, zero)


def _widening(values: Floats) -> list[npt.NDArray[Any]]:
    """A block's byte is `nibble * step + offset`: its 16 levels, spread over those of its row."""
    factors, rows = quantize.balance(values), len(values)
    codes, scales = quantize.to_int8(quantize.mixed(values * factors))
    blocks = codes.T.reshape(-1, BLOCK, rows).astype(np.float32) + _MIDDLE
    low, high = blocks.min(1, keepdims=True), blocks.max(1, keepdims=True)
    steps = np.rint((high - low) / 15.5).clip(1, 17)
    offsets = np.rint((low + high - 15 * steps) / 2).clip(0, 255 - 15 * steps)
    first, second = np.split(np.rint((blocks - offsets) / steps).clip(0, 15), 2, axis=1)
    return [1 / factors, first + 16 * second, steps, offsets, scales / _REACH]
