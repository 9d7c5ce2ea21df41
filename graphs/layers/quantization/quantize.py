"""Quantizes weights to int8 and int4 at bake time, in NumPy, with no calibration data.

Every weight here is [outputs, inputs], as in `torch.nn.Linear`. `hadamard_rotate` and
`equalization_factors` prepare a weight so that it quantizes with less error. `to_int8` and
`to_int4` then turn it into codes and scales.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.description.transformer import Floats

Bytes: TypeAlias = npt.NDArray[np.uint8]

BLOCK_SIZE = 32
"""How many consecutive inputs are rotated together and, in int4, share one set of 16 levels."""

_RANGE_FACTORS = (1.05, 1.0, 0.95, 0.9, 0.85, 0.8)
"""The ranges that `to_int4` tries for a block, as multiples of its min-to-max range."""

_CHUNK_SIZE = 2**16
"""`to_int4` works on this many weights at a time, so that they stay in the processor's cache."""

_TINY = np.float32(1e-30)
"""Prevents a division by zero where all weights of a row, column or block are zero."""


class Int4Weights(NamedTuple):
    """Weights quantized block by block: `weight = (code - zero_point) * scale`.

    Codes and zero points run from 0 to 15. They take a byte each until `pack_int4` packs them.
    """

    codes: Bytes
    zero_points: Bytes
    scales: Floats


def hadamard_matrix(inputs: int) -> Floats:
    """Return the normalized Hadamard matrix H that rotates blocks of a layer's `inputs`.

    Its size is `BLOCK_SIZE`, or else the largest power of two that divides `inputs`.

    Transformers have a few activations that are far larger than the rest. One of them sets the
    scale of its whole token, which leaves few codes for the other values. H spreads it over its
    block: at size 4, [8, 0, 0, 0] becomes [4, 4, 4, 4]. H is symmetric and its own inverse, so
    rotating both operands leaves a matmul unchanged: `(x @ H) @ (w @ H).T == x @ w.T`.
    """
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(inputs, BLOCK_SIZE):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / math.sqrt(len(matrix)), np.float32)


def hadamard_rotate(weights: Floats) -> Floats:
    """Return `weights` with each block of inputs multiplied by the `hadamard_matrix`."""
    matrix = hadamard_matrix(weights.shape[1])
    return (weights.reshape(-1, len(matrix)) @ matrix).reshape(weights.shape)


def equalization_factors(weights: Floats) -> Floats:
    """Return factors [inputs] to multiply the weight's columns by, and divide activations by.

    A column of small weights tends to meet large activations, which magnify its quantization
    error. Scaling that column up gives it more of the levels that it shares with its neighbours.
    The factor is about `1 / sqrt(column norm / mean column norm)`. This is the idea of AWQ, but
    with the size of the activations guessed from the weights instead of measured.
    """
    column_norms = np.sqrt(np.einsum("oi,oi->i", weights, weights)) + _TINY
    relative_norms = column_norms / column_norms.mean()
    # The 0.02 limits the factor of a column of zeros to about 7.
    return np.asarray((relative_norms + 0.02) ** -0.5, np.float32)


def to_int8(
    weights: Floats, *, limit_pair_sums: bool = False
) -> tuple[npt.NDArray[np.int8], Floats]:
    """Quantize symmetrically, and return the codes [outputs, inputs] and the scales [outputs].

    The largest magnitude in each row gets the code 127 or -127, and there is no zero point.

    Set `limit_pair_sums` for weights that an integer matmul multiplies by uint8 activations. An
    x86 processor without VNNI computes `x[0] * w[0] + x[1] * w[1]` for each pair of inputs in 16
    bits. With activations of up to 255, that can overflow if `abs(w[0] + w[1])` is over 128. The
    option enlarges a row's scale until no pair's sum is, which loses less accuracy than the usual
    cure of quantizing to 7 bits.
    """
    absmax = np.maximum(weights.max(1), -weights.min(1))
    if limit_pair_sums:
        pair_sums = weights[:, :-1:2] + weights[:, 1::2]
        absmax = np.maximum(absmax, np.abs(pair_sums, out=pair_sums).max(1, initial=0))
    scales = np.maximum(absmax, _TINY) / np.float32(127)
    codes = weights / scales[:, None]
    return np.rint(codes, out=codes).astype(np.int8), scales


def to_int4(weights: Floats) -> Int4Weights:
    """Quantize each block of `BLOCK_SIZE` inputs with a scale and a zero point of its own.

    The codes are [outputs, inputs], and the zero points and scales are [outputs, blocks].

    Spreading 16 levels from a block's minimum to its maximum is often not best: a narrower range
    clips the extremes, but has finer steps for all other weights. So each of `_RANGE_FACTORS` is
    tried, and a block keeps the one with the least squared error.
    """
    blocks = weights.reshape(-1, BLOCK_SIZE)
    blocks_per_chunk = _CHUNK_SIZE // BLOCK_SIZE
    chunks = (
        _quantize_blocks(blocks[start : start + blocks_per_chunk].T.copy())
        for start in range(0, len(blocks), blocks_per_chunk)
    )
    codes, zero_points, scales = (
        np.concatenate(parts).reshape(len(weights), -1) for parts in zip(*chunks, strict=True)
    )
    return Int4Weights(codes, zero_points, scales)


def pack_int4(codes: Bytes) -> Bytes:
    """Pack each row's 4-bit values two to a byte, as `MatMulNBits` expects them.

    The first of each pair is in the low four bits. A row of odd length is padded with a zero.
    """
    codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return np.asarray(codes[:, ::2] | codes[:, 1::2] << 4, np.uint8)


class _Fit(NamedTuple):
    """How well one grid of 16 levels fits each block."""

    levels: Floats
    """[BLOCK_SIZE, count]: `code - zero_point` for each weight."""

    scales: Floats
    """[count]: the least-squares scale for those levels, which replaces the grid's step."""

    explained: Floats
    """[count]: a block's sum of squares minus its squared error, so larger is better."""


def _quantize_blocks(blocks: Floats) -> Int4Weights:
    """Return the best codes [count, BLOCK_SIZE], zero points [count] and scales [count].

    `blocks` is transposed, [BLOCK_SIZE, count], because NumPy reduces the first axis fastest.
    """
    # The range must include 0, because the zero point is itself one of the 16 codes.
    low = np.minimum(blocks.min(0), 0)
    high = np.maximum(blocks.max(0), 0)

    # Each candidate grid puts the middle of the range near 7.5, the middle of the codes.
    min_max_step = np.maximum((high - low) / 15, _TINY)
    steps = min_max_step * np.array(_RANGE_FACTORS, np.float32)[:, None]  # [candidates, count]
    zero_points = np.rint(7.5 - (high + low) / 2 / steps).clip(0, 15)  # [candidates, count]

    explained = [_fit(blocks, *grid).explained for grid in zip(steps, zero_points, strict=True)]
    best = np.argmax(explained, axis=0)[None]  # [1, count]
    step = np.take_along_axis(steps, best, 0)[0]
    zero_point = np.take_along_axis(zero_points, best, 0)[0]

    fit = _fit(blocks, step, zero_point)
    codes = (fit.levels + zero_point).T
    return Int4Weights(codes.astype(np.uint8), zero_point.astype(np.uint8), fit.scales)


def _fit(blocks: Floats, step: Floats, zero_point: Floats) -> _Fit:
    """Round each block to the nearest levels of its grid, given by `step` and `zero_point`."""
    levels = np.minimum(np.maximum(np.rint(blocks / step), -zero_point), 15 - zero_point)
    dot = np.einsum("ib,ib->b", levels, blocks)
    scales = dot / np.maximum(np.einsum("ib,ib->b", levels, levels), 1)
    return _Fit(levels, scales, explained=scales * dot)
