"""Rounding weights [outputs, inputs] to a few bits, in NumPy. It needs no sample texts."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.description.transformer import Floats

Bytes: TypeAlias = npt.NDArray[np.uint8]

BLOCK = 32
"""So many inputs are mixed together, and at four bits share a scale."""

_SHRINKS = (1.05, 1.0, 0.95, 0.9, 0.85, 0.8)
_CHUNK = 2**16
"""The search takes this many weights at a time, which stay in the processor's cache."""

_TINY = np.float32(1e-30)


class Nibbles(NamedTuple):
    """A weight is `(code - zero) * scale`. The last two are [outputs, blocks]."""

    codes: Bytes
    zeros: Bytes
    scales: Floats


def mixer(inputs: int) -> Floats:
    """A Hadamard matrix, which spreads one huge value over a block. It is its own inverse."""
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(inputs, BLOCK):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / math.sqrt(len(matrix)), np.float32)


def mixed(weights: Floats) -> Floats:
    matrix = mixer(weights.shape[1])
    return (weights.reshape(-1, len(matrix)) @ matrix).reshape(weights.shape)


def balance(weights: Floats) -> Floats:
    """A factor for each input. Small weights tend to meet large values, so they are scaled up."""
    size = np.sqrt(np.einsum("oi,oi->i", weights, weights)) + _TINY
    return np.asarray((size / size.mean() + 0.02) ** -0.5, np.float32)


def to_int8(weights: Floats, *, in_pairs: bool = False) -> tuple[npt.NDArray[np.int8], Floats]:
    """Codes, and a scale for each output.

    Without VNNI, x86 adds the products of two neighbours in 16 bits, which overflow if the codes
    add up to over 128. `in_pairs` rules that out, at less cost than giving up a bit would have.
    """
    largest = np.maximum(weights.max(1), -weights.min(1))
    if in_pairs:
        sums = weights[:, :-1:2] + weights[:, 1::2]
        largest = np.maximum(largest, np.abs(sums, out=sums).max(1, initial=0))
    scales = np.maximum(largest, _TINY) / np.float32(127)
    codes = weights / scales[:, None]
    return np.rint(codes, out=codes).astype(np.int8), scales


def to_int4(weights: Floats) -> Nibbles:
    """Of several ranges for each block, the one with the least squared error."""
    blocks, size = weights.reshape(-1, BLOCK), _CHUNK // BLOCK
    chunks = (
        _search(blocks[start : start + size].T.copy()) for start in range(0, len(blocks), size)
    )
    codes, zeros, scales = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    rows = len(weights)
    return Nibbles(codes.reshape(rows, -1), zeros.reshape(rows, -1), scales.reshape(rows, -1))


def packed(codes: Bytes) -> Bytes:
    """Two codes to a byte, the first in the low half. A row starts with a new byte."""
    codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return np.asarray(codes[:, ::2] | codes[:, 1::2] << 4, np.uint8)


def _search(blocks: Floats) -> Nibbles:
    """`blocks` are [BLOCK, count], since NumPy reduces the first axis fastest."""
    low, high = np.minimum(blocks.min(0), 0), np.maximum(blocks.max(0), 0)
    steps = np.maximum((high - low) / 15, _TINY) * np.array(_SHRINKS, np.float32)[:, None]
    zeros = np.rint(7.5 - (high + low) / 2 / steps).clip(0, 15)  # [tries, count]

    def fit(step: Floats, zero: Floats) -> tuple[Floats, Floats, Floats]:
        """Levels, the best scale for them, and how much of the squared weights that explains."""
        levels = np.minimum(np.maximum(np.rint(blocks / step), -zero), 15 - zero)
        product = np.einsum("ib,ib->b", levels, blocks)
        scale = product / np.maximum(np.einsum("ib,ib->b", levels, levels), 1)
        return levels, scale, scale * product

    best = np.argmax([fit(*each)[2] for each in zip(steps, zeros, strict=True)], axis=0)
    step, zero = (np.take_along_axis(x, best[None], 0)[0] for x in (steps, zeros))
    levels, scale, _ = fit(step, zero)
    return Nibbles((levels + zero).T.astype(np.uint8), zero.astype(np.uint8), scale)
