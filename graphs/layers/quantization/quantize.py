"""Prepares weights for quantization, and quantizes them to int8, in NumPy at bake time.

Every weight here is [outputs, inputs], as in `torch.nn.Linear`. `hadamard_rotate` and
`equalization_factors` prepare a weight so that it quantizes with less error.
"""

import math
from functools import cache

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.quantization.feedback import TINY, in_blocks, rounded

ROTATION = 32
"""How many values are rotated together at run time. Each costs as many multiplications."""

FOLDED_ROTATION = 256
"""The same for a rotation that is folded into the weights, and so costs nothing."""


@cache
def hadamard_matrix(inputs: int, size: int = ROTATION) -> Floats:
    """Return the normalized Hadamard matrix H that rotates blocks of a layer's `inputs`.

    It has that `size`, or else the largest power of two that divides `inputs`.

    Transformers have a few activations that are far larger than the rest. One of them sets the
    scale of its whole token, which leaves few codes for the other values. H spreads it over its
    block: at size 4, [8, 0, 0, 0] becomes [4, 4, 4, 4]. H is symmetric and its own inverse, so
    rotating both operands leaves a matmul unchanged: `(x @ H) @ (w @ H).T == x @ w.T`.
    """
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(inputs, size):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / math.sqrt(len(matrix)), np.float32)


def hadamard_rotate(weights: Floats, size: int = ROTATION) -> Floats:
    """Return `weights` with each block of inputs multiplied by the `hadamard_matrix`."""
    matrix = hadamard_matrix(weights.shape[1], size)
    return (weights.reshape(-1, len(matrix)) @ matrix).reshape(weights.shape)


def with_rotated_inputs(weight: Weight, size: int = ROTATION) -> Weight:
    return weight.changed("rotated", lambda values: hadamard_rotate(values, size))


def equalization_factors(weights: Floats) -> Floats:
    """Return factors [inputs] to multiply the weight's columns by, and divide activations by.

    A column of small weights tends to meet large activations, which magnify its quantization
    error. Scaling that column up gives it more of the levels that it shares with its neighbours.
    The factor is about `1 / sqrt(column norm / mean column norm)`. This is the idea of AWQ, but
    with the size of the activations guessed from the weights instead of measured.
    """
    column_norms = np.sqrt(np.einsum("oi,oi->i", weights, weights)) + TINY
    relative_norms = column_norms / column_norms.mean()
    # The 0.02 limits the factor of a column of zeros to about 7.
    return np.asarray((relative_norms + 0.02) ** -0.5, np.float32)


def to_int8(weights: Floats, moments: Floats | None = None) -> tuple[npt.NDArray[np.int8], Floats]:
    """Quantize symmetrically, and return the codes [outputs, inputs] and the scales [outputs].

    The largest magnitude in each row gets the code 127 or -127, and there is no zero point.

    An x86 processor without VNNI computes `x[0] * w[0] + x[1] * w[1]` for each pair of inputs in 16
    bits. With activations of up to 255, that can overflow if `abs(w[0] + w[1])` is over 128. So a
    row's scale is enlarged until no pair's sum is, which loses less accuracy than the usual cure of
    quantizing to 7 bits. `feedback.rounded` explains the `moments`.
    """
    absmax = np.maximum(weights.max(1), -weights.min(1))
    pair_sums = weights[:, :-1:2] + weights[:, 1::2]
    absmax = np.maximum(absmax, np.abs(pair_sums, out=pair_sums).max(1, initial=0))
    scales = np.maximum(absmax, TINY) / np.float32(127)
    codes = weights / scales[:, None]
    if moments is None:
        return np.rint(codes, out=codes).astype(np.int8), scales
    codes = rounded(in_blocks(codes), -127, 127, moments).reshape(-1, len(weights))
    # The feedback may have pushed a pair past the limit.
    codes[1::2] = codes[1::2].clip(-128 - codes[:-1:2], 128 - codes[:-1:2])
    return codes.astype(np.int8).T, scales
