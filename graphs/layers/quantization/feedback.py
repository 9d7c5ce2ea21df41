"""Rounds weights so that their errors cancel on the inputs that a layer really gets.

Each weight's rounding error is made up for by the later weights of its block, as far as their
inputs go up and down with its own. This is GPTQ, within blocks of consecutive inputs.
"""

import math

import numpy as np

from onnxbake.graphs.description.transformer import Floats

BLOCK_SIZES = (32, 64, 128, 256)
"""At 4 bits, a wider block is faster in a decoder's step, and a narrower one is more accurate."""

TINY = np.float32(1e-30)
"""Prevents a division by zero where all weights of a row, column or block are zero."""

_DAMPING = 0.05
"""The share of an input's mean square that is taken to be noise, since other text will differ."""

_CHUNK_SIZE = 2**20
"""This many weights are rounded at a time, so that they stay in the processor's cache."""

_GROUP = 16
"""The errors of this many inputs are passed on in one matmul."""


def block_size(inputs: int, widest: int = BLOCK_SIZES[-1]) -> int:
    """Return the largest size of up to `widest` that divides a matrix's `inputs`."""
    return math.gcd(inputs, widest)


def in_blocks(weights: Floats, widest: int = BLOCK_SIZES[-1]) -> Floats:
    """Rearrange `weights` [outputs, inputs] as [blocks, block size, outputs]."""
    outputs, inputs = weights.shape
    return np.ascontiguousarray(weights.T).reshape(-1, block_size(inputs, widest), outputs)


def input_moments(samples: Floats) -> Floats:
    """Return the summed products [blocks, block size, block size] of `samples` [tokens, inputs].

    A text's first token can be thousands of times as large as the others. So no token counts for
    more than twice the median length.
    """
    lengths = np.linalg.norm(samples, axis=1, keepdims=True)
    blocks = in_blocks(samples / np.maximum(lengths, max(2 * np.median(lengths), TINY)))
    return np.asarray(blocks @ blocks.transpose(0, 2, 1))


def rounded(blocks: Floats, low: int, high: int, moments: Floats | None) -> Floats:
    """Round `blocks` to integers from `low` to `high`: without `input_moments`, to the nearest."""
    if moments is None:
        return np.asarray(np.rint(blocks).clip(low, high))
    shares, codes = _error_shares(_narrowed(moments, blocks.shape[1])), np.empty_like(blocks)
    count = max(_CHUNK_SIZE // blocks[0].size, 1)
    for start in range(0, len(blocks), count):
        chunk = slice(start, start + count)
        codes[chunk] = _rounded_in_turn(blocks[chunk], low, high, shares[chunk])
    return codes


def _narrowed(moments: Floats, size: int) -> Floats:
    """Return the moments of blocks of `size`, which lie on the diagonal of the wider ones."""
    parts = moments.shape[1] // size
    diagonal = np.einsum("bpipj->bpij", moments.reshape(-1, parts, size, parts, size))
    return np.asarray(diagonal.reshape(-1, size, size))


def _error_shares(moments: Floats) -> Floats:
    """Return, at [block, i, j], the share of the earlier input j's error that input i gets."""
    noise = _DAMPING * np.einsum("bii->b", moments)[:, None, None] / len(moments[0]) + TINY
    damped = moments.astype(np.float64) + noise * np.eye(len(moments[0]))
    upper = np.linalg.cholesky(damped[:, ::-1, ::-1])[:, ::-1, ::-1]
    shares = upper / np.einsum("bii->bi", upper)[:, None]
    return np.ascontiguousarray(shares.transpose(0, 2, 1), np.float32)


def _rounded_in_turn(exact: Floats, low: int, high: int, shares: Floats) -> Floats:
    codes, errors, size = np.empty_like(exact), np.empty_like(exact), exact.shape[1]
    for start in range(0, size, _GROUP):
        group = slice(start, start + _GROUP)
        targets = exact[:, group] + shares[:, group, :start] @ errors[:, :start]
        for i in range(size)[group]:
            added = np.einsum("bj,bjo->bo", shares[:, i, start:i], errors[:, start:i])
            codes[:, i] = np.rint(targets[:, i - start] + added).clip(low, high)
            errors[:, i] = exact[:, i] - codes[:, i]
    return codes
