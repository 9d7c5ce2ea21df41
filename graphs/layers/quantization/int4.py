"""Rounds weights to 4 bits, in NumPy at bake time.

A row's weights are cut into blocks of consecutive inputs, and each block has 16 evenly spaced
levels. The arrays here are as `feedback.in_blocks` arranges them.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.description.transformer import Floats
from onnxbake.graphs.layers.quantization.feedback import TINY, rounded

Bytes: TypeAlias = npt.NDArray[np.uint8]

MIDDLE_CODE = 8
"""The code of the value 0, where the levels have no offset. `MatMulNBits` assumes this one."""

_RANGE_FACTORS = (1.0, 0.92, 0.84, 0.76)
"""The ranges that `best_scales` tries for a block, as multiples of its largest magnitude."""


class Levels(NamedTuple):
    """Code `c` of a block stands for `lowest + c * step`. Both are [blocks, 1, outputs]."""

    lowest: Floats
    step: Floats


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
        return np.asarray(widest * np.array(_RANGE_FACTORS, np.float32)[np.argmin(errors, axis=0)])

    return np.stack([best_of_one(block) for block in blocks])[:, None]


def to_codes(blocks: Floats, levels: Levels, moments: Floats | None) -> Bytes:
    """Return a code from 0 to 15 for each weight. `feedback.rounded` explains the `moments`."""
    return rounded((blocks - levels.lowest) / levels.step, 0, 15, moments).astype(np.uint8)


def packed_rows(codes: Bytes) -> Bytes:
    """Return [outputs, blocks, block size / 2], with the first of two codes in the low bits."""
    return np.asarray(codes[:, ::2] | codes[:, 1::2] << 4, np.uint8).transpose(2, 0, 1)
