"""Rounds weights to 4 bits, in NumPy at bake time.

A row's weights are cut into blocks of consecutive inputs, and each block has 16 evenly spaced
levels. The arrays here are [blocks, block size, outputs], so that one input's weights lie together.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.description.transformer import Floats
from onnxbake.graphs.layers.quantization.quantize import TINY

Bytes: TypeAlias = npt.NDArray[np.uint8]

BLOCK_SIZES = (32, 64, 128)
"""A matrix gets the widest that divides its inputs, which has the fewest scales and is fastest."""

MIDDLE_CODE = 8
"""The code of the value 0, where the levels have no offset. `MatMulNBits` assumes this one."""

_RANGE_FACTORS = (1.0, 0.92, 0.84, 0.76)
"""The ranges that `best_scales` tries for a block, as multiples of its largest magnitude."""

_DAMPING = 0.03
"""The share of an input's mean square that is taken to be noise, since other text will differ."""

_CHUNK_SIZE = 2**20
_FEEDBACK_GROUP = 16
"""The errors of this many inputs are passed on in one matmul."""


class Levels(NamedTuple):
    """Code `c` of a block stands for `lowest + c * step`. Both are [blocks, 1, outputs]."""

    lowest: Floats
    step: Floats


def block_size(inputs: int) -> int:
    return math.gcd(inputs, max(BLOCK_SIZES))


def in_blocks(weights: Floats) -> Floats:
    """Rearrange `weights` [outputs, inputs] as [blocks, block size, outputs]."""
    outputs, inputs = weights.shape
    return np.ascontiguousarray(weights.T).reshape(-1, block_size(inputs), outputs)


def best_scales(blocks: Floats) -> Floats:
    """Return the scales [blocks, 1, outputs] by which the levels -8 to 7 fit with the least error.

    A scale's sign puts the level -8 on the side of the block's largest magnitude. A range that
    clips that weight has finer steps for all others, so several ranges are tried.
    """

    def best_of_one(block: Floats) -> Floats:
        low, high = block.min(0), block.max(0)
        widest = (
            np.where(high > -low, -np.maximum(high, TINY), np.maximum(-low, TINY)) / MIDDLE_CODE
        )
        errors = []
        for factor in _RANGE_FACTORS:
            exact = block / (widest * factor)
            exact -= np.rint(exact).clip(-MIDDLE_CODE, 15 - MIDDLE_CODE)
            errors.append(np.einsum("io,io->o", exact, exact) * factor**2)
        return np.asarray(widest * np.float32(_RANGE_FACTORS)[np.argmin(errors, axis=0)])

    return np.stack([best_of_one(block) for block in blocks])[:, None]


def input_moments(samples: Floats) -> Floats:
    """Return the mean products [blocks, block size, block size] of `samples` [tokens, inputs].

    A text's first token can be thousands of times as large as the others. So no token counts for
    more than twice the median length.
    """
    lengths = np.linalg.norm(samples, axis=1, keepdims=True)
    scaled = samples / np.maximum(lengths, max(2 * np.median(lengths), TINY))
    blocks = in_blocks(scaled)
    return np.asarray(blocks @ blocks.transpose(0, 2, 1))


def to_codes(blocks: Floats, levels: Levels, moments: Floats | None) -> Bytes:
    """Return a code from 0 to 15 for each weight.

    With the `input_moments` of the layer, each weight's rounding error is made up for by the later
    weights of its block, as far as their inputs go up and down with its own. This is GPTQ, within
    each block. Without them, each weight gets its nearest level.
    """
    exact = (blocks - levels.lowest) / levels.step
    if moments is None:
        return np.rint(exact).clip(0, 15).astype(np.uint8)
    shares, count = _error_shares(moments), max(_CHUNK_SIZE // blocks[0].size, 1)
    chunks = (slice(start, start + count) for start in range(0, len(blocks), count))
    return np.concatenate([_round_in_turn(exact[chunk], shares[chunk]) for chunk in chunks])


def packed_rows(codes: Bytes) -> Bytes:
    """Return [outputs, blocks, block size / 2], with the first of two codes in the low bits."""
    return np.asarray(codes[:, ::2] | codes[:, 1::2] << 4, np.uint8).transpose(2, 0, 1)


def _error_shares(moments: Floats) -> Floats:
    """Return, at [block, i, j], the share of the earlier input j's error that input i gets."""
    noise = _DAMPING * np.einsum("bii->b", moments)[:, None, None] / len(moments[0]) + TINY
    damped = moments.astype(np.float64) + noise * np.eye(len(moments[0]))
    upper = np.linalg.cholesky(damped[:, ::-1, ::-1])[:, ::-1, ::-1]
    shares = upper / np.einsum("bii->bi", upper)[:, None]
    return np.ascontiguousarray(shares.transpose(0, 2, 1), np.float32)


def _round_in_turn(exact: Floats, shares: Floats) -> Bytes:
    codes, errors = np.empty(exact.shape, np.uint8), np.empty_like(exact)
    for start in range(0, exact.shape[1], _FEEDBACK_GROUP):
        group = slice(start, start + _FEEDBACK_GROUP)
        targets = exact[:, group] + shares[:, group, :start] @ errors[:, :start]
        for i in range(start, group.stop):
            added = np.einsum("bj,bjo->bo", shares[:, i, start:i], errors[:, start:i])
            codes[:, i] = rounded = np.rint(targets[:, i - start] + added).clip(0, 15)
            errors[:, i] = exact[:, i] - rounded
    return codes
