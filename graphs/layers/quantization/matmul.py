"""`x @ weight.T` with fp32, int8 or int4 weights, on standard `ai.onnx` operators.

The int8 matmul has three steps:

1. At bake time, the weight is quantized to int8, with one scale per output.
2. At run time, `x` is quantized to uint8, with one scale per token. ONNX's `DynamicQuantizeLinear`
   would use one scale for the whole batch, and so let one text change the result of another.
   Where the bake has measured `x`, all tokens may share a fixed scale instead.
3. The codes are multiplied as integers, and each sum is multiplied by the scales of its token and
   of its output.

No standard operator multiplies by 4-bit weights. So the int4 matmul stores a compressed form of
8-bit codes, which the runtime expands when it loads the model, and then runs steps 2 and 3. This
makes the file smaller than with int8, but saves no time or memory.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, INT8, UINT8, Array, call, constant, op
from onnxbake.graphs.core.functions import concat, keeping_reshape
from onnxbake.graphs.description.transformer import Floats, Linear, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded, stored
from onnxbake.graphs.layers.quantization import feedback, int4, quantize
from onnxbake.graphs.layers.quantization.fixed_scales import FixedScale

INT8_MAX = 127
"""Symmetric 8-bit codes run from -127 to 127."""

_FIXED_RANGE = 0.85
"""The share of the largest measured value that a fixed scale reaches. Rarer ones are clipped."""

_UINT8_ZERO_POINT = 128
"""Adding this to a symmetric 8-bit code makes it a uint8."""

_HUGE_SCALE = 1e30


class Quantized(NamedTuple):
    """An operand of an integer matmul, which stands for `(codes - zero_point) * scales`.

    Activations have codes [batch, time, inputs] and scales [batch, time, 1]. A weight has codes
    [inputs, outputs] and scales [outputs]. The zero point is a scalar, and `None` means 0.
    """

    codes: Array
    scales: Array
    zero_point: Array | None


class MeasuredInput(NamedTuple):
    """What a matmul was given while its model read some text."""

    moments: Floats
    """As `feedback.input_moments` returns them."""

    absmax: float


@dataclass(frozen=True, eq=False)
class MatMuls:
    """Builds the matmul of a linear layer from standard operators.

    `x` is fp32 [batch, time, inputs], `weight` is [outputs, inputs], and the result is fp32
    [batch, time, outputs]. `encoded` stores the arrays that an `_encode_*` function returns as
    initializers, with the names, types and shapes of its keyword arguments, in their order. It
    casts and reshapes each array to match.
    """

    measured: Mapping[str, MeasuredInput] | None = None
    """The input of every quantized weight, by the weight's name, if the model was calibrated."""

    fixed: Mapping[str, FixedScale] = field(default_factory=dict, kw_only=True)
    """The linear layers whose tokens all share one scale at int8, by the name of their weight."""

    widest_block: int = field(default=feedback.BLOCK_SIZES[-1], kw_only=True)
    """The most inputs that share a scale at int4."""

    many_tokens: bool = field(default=False, kw_only=True)
    """Whether each pass reads whole texts. One more node then saves a pass over the tokens."""

    shares_scale: bool = field(default=False, kw_only=True)
    """Whether the tokens of a pass may share a scale, as it holds one window of speech alone."""

    def __call__(self, x: Array, weight: Weight, bits: int) -> Array:
        return {32: self.fp32, 8: self.int8, 4: self.int4}[bits](x, weight)

    def with_token_scales(self) -> Self:
        """Give each token its own scale in the `fixed` layers, which still equalize their input."""
        fixed = {name: scale._replace(absmax=None) for name, scale in self.fixed.items()}
        return replace(self, fixed=fixed)

    def filled_count(self, count: Array) -> Array:
        """Return the number of tokens that an int4 matmul of `count` tokens must be filled up to.

        Each token then has the bits that it has in any batch. `count` is a scalar, and counts the
        tokens of all rows together. It is never raised past the next multiple of 4.
        """
        return count

    def fp32(self, x: Array, weight: Weight) -> Array:
        return x @ stored(weight.transposed())

    def int8(self, x: Array, weight: Weight) -> Array:
        codes = self._quantized(x, weight.shape[1])
        return self.integer_matmul(codes, _int8_weight(weight, self.moments_of(weight)))

    def int8_of_normalized(self, x: Array, weight: Weight) -> Array:
        """As `int8`, for tokens that all have the mean square 1, and so can share a fixed scale."""
        assert self.measured is not None
        moments, absmax = self.measured[weight.name]
        codes = _quantized_up_to(x, absmax * _FIXED_RANGE)
        return self.integer_matmul(codes, _int8_weight(weight, moments))

    def int8_with_shared_scale(self, x: Array, weight: Weight, bias: Weight | None) -> Array:
        """As `int8` with a bias, for tokens of about one size. It takes fewer passes over them."""
        codes, scale, zero_point = call("DynamicQuantizeLinear", x, outputs=3)
        weights = _int8_weight(weight, self.moments_of(weight))
        tokens = Quantized(codes, scale * float(INT8_MAX), zero_point)
        return self.integer_matmul(tokens, weights, None if bias is None else stored(bias))

    def int8_with_fixed_scale(self, x: Array, linear: Linear) -> Array:
        """Apply a whole linear layer that is among the `fixed` ones."""
        weight, bias = linear.weight, None if linear.bias is None else stored(linear.bias)
        factors, absmax, moments = self.fixed[weight.name]
        if factors is not None:
            x = rotate(x * constant(factors, FLOAT), weight.shape[1])
            weight = weight.changed("measured", lambda values: values / factors)
            weight = quantize.with_rotated_inputs(weight)
        codes = _int8_weight(weight, moments)
        if absmax is not None:
            return self.integer_matmul(_quantized_up_to(x, absmax), codes, bias)
        result = self.integer_matmul(self._quantized(x, weight.shape[1]), codes)
        return result if bias is None else result + bias

    def int4(self, x: Array, weight: Weight) -> Array:
        """Expand int4 weights to uint8 at load time, and multiply as `int8` does.

        `_encode_int4` describes the format.
        """
        outputs, inputs = weight.shape
        size = feedback.block_size(inputs, self.widest_block)
        packed, steps, offsets, scales = encoded(
            weight,
            partial(_encode_int4, size=size, moments=self.moments_of(weight)),
            int4=(UINT8, [inputs // size, size // 2, outputs]),
            int4_steps=(UINT8, [inputs // size, 1, outputs]),
            int4_offsets=(UINT8, [inputs // size, 1, outputs]),
            int4_scales=(FLOAT, [outputs]),
        )
        with at_load():
            low_bits = packed & 15
            high_bits = op.BitShift(packed, 4, direction="RIGHT")
            int4_codes = concat([low_bits, high_bits], axis=1)  # [blocks, size, outputs]
            uint8_codes = (int4_codes * steps + offsets).reshape(inputs, outputs)
        expanded = Quantized(uint8_codes, scales, constant(_UINT8_ZERO_POINT, UINT8))
        return self.integer_matmul(self._quantized(x, inputs), expanded)

    def _quantized(self, x: Array, inputs: int) -> Quantized:
        return _quantized_in_blocks(x, inputs) if self.many_tokens else quantized(x)

    def moments_of(self, weight: Weight) -> Floats | None:
        return None if self.measured is None else self.measured[weight.name].moments

    def integer_matmul(self, x: Quantized, weight: Quantized, bias: Array | None = None) -> Array:
        """Multiply the codes with int32 sums, and return the result dequantized to fp32.

        A `bias` may be given only if `x` has one scale for all its tokens.
        """
        sums = op.MatMulInteger(x.codes, weight.codes, x.zero_point, weight.zero_point)
        result = sums.astype(FLOAT) * weight.scales * x.scales
        return result if bias is None else result + bias

    def integer_matmul_with_rows(self, x: Quantized, rows: Array, scales: Array) -> Array:
        """As `integer_matmul`, for int8 `rows` [outputs, inputs] with their true `scales`."""
        with at_load():
            weight = Quantized(rows.transpose(1, 0), scales / INT8_MAX, None)
        return self.integer_matmul(x, weight)


def rotate(x: Array, inputs: int, size: int = quantize.ROTATION) -> Array:
    """Rotate `x` [batch, time, inputs] as the weights were. Rotating twice gives `x` again."""
    hadamard = quantize.hadamard_matrix(inputs, size)
    # A size of 0 keeps that axis as it is.
    blocks = keeping_reshape(x, 0, 0, inputs // len(hadamard), len(hadamard))
    return keeping_reshape(blocks @ constant(hadamard), 0, 0, inputs)


def quantized(x: Array) -> Quantized:
    """Quantize each token of `x` [batch, time, inputs] to uint8.

    A token's true scale is `absmax / 127`, but the scale returned is `absmax`. The weights' scales
    are divided by 127 at bake time instead, which saves a node in every matmul.
    """
    zero_point = constant(_UINT8_ZERO_POINT, UINT8)
    absmax = op.ReduceMax(op.Abs(x), [x.ndim - 1])  # [batch, time, 1]
    # A token of all zeros divides 0 by 0. Its codes are then arbitrary, but its scale is 0.
    codes = op.QuantizeLinear(x / absmax, 1 / INT8_MAX, zero_point)
    return Quantized(codes, absmax, zero_point)


def _quantized_in_blocks(x: Array, inputs: int) -> Quantized:
    """As `quantized`, but each token is a block of `QuantizeLinear`, which does the division."""
    _, absmax, zero_point = quantized(x)
    # Each block needs a zero point of its own. That is the code of any number at a huge scale.
    zero_points = op.QuantizeLinear(absmax, _HUGE_SCALE, zero_point)
    codes = op.QuantizeLinear(x, absmax / INT8_MAX, zero_points, axis=2, block_size=inputs)
    return Quantized(codes.declare(UINT8, 3), absmax, zero_point)


def _quantized_up_to(x: Array, absmax: float) -> Quantized:
    """As `quantized`, with one scale for all tokens. Larger values are clipped."""
    zero_point = constant(_UINT8_ZERO_POINT, UINT8)
    codes = op.QuantizeLinear(x, constant(absmax / INT8_MAX, FLOAT), zero_point)
    return Quantized(codes, constant(absmax, FLOAT), zero_point)


def _int8_weight(weight: Weight, moments: Floats | None) -> Quantized:
    outputs, inputs = weight.shape
    codes, scales = encoded(
        weight,
        partial(_encode_int8, moments=moments),
        int8=(INT8, [inputs, outputs]),
        int8_scales=(FLOAT, [outputs]),
    )
    return Quantized(codes, scales, None)


def _encode_int8(weights: Floats, moments: Floats | None) -> list[npt.NDArray[Any]]:
    """Return the codes [inputs, outputs] and its scales [outputs]."""
    codes, scales = quantize.to_int8(weights, moments)
    return [codes.T, scales / INT8_MAX]  # See `quantized` for the division.


def _encode_int4(weights: Floats, size: int, moments: Floats | None) -> list[npt.NDArray[Any]]:
    """Return the packed codes, steps, offsets and scales of the standard int4.

    Each output has a scale that fits its weights into a byte. Each block of those is then
    approximated by 16 evenly spaced codes:

        uint8_code = int4_code * step + offset

    For example, a block with codes from 98 to 158 gets a step of 4 and an offset of 98, and its
    code 131 is stored as 8, which expands to 130. Steps and offsets are integers so that the
    result is again a uint8 matrix with one scale per output, as `MatMulInteger` needs.

    The sums of pairs need no limit here, since only uint8 times int8 can overflow.
    """
    scales = np.maximum(np.abs(weights).max(1), feedback.TINY) / INT8_MAX
    exact = feedback.in_blocks(weights, size) / scales + _UINT8_ZERO_POINT

    # The 16 levels are 15 steps apart. Dividing by 16.5 favours finer steps over reaching the
    # extremes. The levels are centred on the block's range, and clipped so that all fit a byte.
    low, high = exact.min(1, keepdims=True), exact.max(1, keepdims=True)
    steps = np.rint((high - low) / 16.5).clip(1, 17)
    offsets = np.rint((low + high - 15 * steps) / 2).clip(0, 255 - 15 * steps)
    codes = int4.to_codes(exact, int4.Levels(offsets, steps), moments)

    # A block's first half is in the low bits, so that one Concat puts the codes back in order.
    low_bits, high_bits = np.split(codes, 2, axis=1)
    return [low_bits | high_bits << 4, steps, offsets, scales / INT8_MAX]
