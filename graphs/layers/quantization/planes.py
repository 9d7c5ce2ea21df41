"""An 8-bit table of embeddings, stored as two planes of 4 bits that `MatMulNBits` can read.

A rotated weight is `(16 * high + low) * scale`, where `high` and `low` run from -8 to 7, and each
block of a row has its scale. The high plane alone is a 4-bit form of the table. So the output layer
can read half of the bytes, and add the low plane only where it matters.
"""

from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, UINT8, Array, call_contrib
from onnxbake.graphs.core.functions import keeping_reshape
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import at_load, encoded
from onnxbake.graphs.layers.quantization import feedback, int4, quantize
from onnxbake.graphs.layers.quantization.fused_matmul import matmul_nbits
from onnxbake.graphs.layers.quantization.matmul import rotate

_ZERO = 17 * int4.MIDDLE_CODE
"""The byte that stands for 0, with the middle code in both of its halves."""

_CHUNK_ROWS = 4096


class Plane:
    """One plane: `packed` is [vocab, blocks, block size / 2], and `scales` [vocab, blocks]."""

    def __init__(self, packed: Array, scales: Array, shape: tuple[int, ...]) -> None:
        self._packed, self._scales, self._shape = packed, scales, shape
        self._size = feedback.block_size(shape[1])

    def rows(self, ids: Array) -> Array:
        """Return the rotated rows `ids` [batch, count] as fp32 [batch, count, width]."""
        with at_load():
            scales = keeping_reshape(self._scales, 0, 0, 1)
        (blocks,) = call_contrib(
            "GatherBlockQuantized",
            *(self._packed, ids, scales),
            bits=4,
            block_size=self._size,
            gather_axis=0,
            quantize_axis=2,
        )
        return keeping_reshape(blocks.declare(FLOAT, 4), 0, 0, self._shape[1])

    def products(self, x: Array) -> Array:
        """Return the product of each rotated vector of `x` [batch, time, width] with every row."""
        return matmul_nbits(x, self._packed, self._scales, self._shape, self._size)


class PlanarTable:
    """`table` [vocab, width] as a `high` and a `low` plane."""

    def __init__(self, table: Weight) -> None:
        vocab_size, self._width = table.shape
        size = feedback.block_size(self._width)
        packed = UINT8, (vocab_size, self._width // size, size // 2)
        high, low, scales = encoded(
            table, _encode, high_plane=packed, low_plane=packed, plane_scales=(FLOAT, packed[1][:2])
        )
        with at_load():
            self.high = Plane(high, scales * 16.0, table.shape)
        self.low = Plane(low, scales, table.shape)

    def lookup(self, ids: Array) -> Array:
        """Return the rows `ids` [batch, count] as fp32 [batch, count, width]."""
        return self.rotated(self.high.rows(ids) + self.low.rows(ids))

    def rotated(self, x: Array) -> Array:
        return rotate(x, self._width, quantize.FOLDED_ROTATION)


def _encode(table: Floats) -> list[npt.NDArray[Any]]:
    """The table is the largest weight of most models, so it is encoded some rows at a time."""
    starts = range(0, len(table), _CHUNK_ROWS)
    chunks = (_encode_rows(table[start : start + _CHUNK_ROWS]) for start in starts)
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


def _encode_rows(rows: Floats) -> list[npt.NDArray[Any]]:
    blocks = feedback.in_blocks(quantize.hadamard_rotate(rows, quantize.FOLDED_ROTATION))
    scales = np.maximum(blocks.max(1) / (255 - _ZERO), blocks.min(1) / -_ZERO) + feedback.TINY
    codes = np.rint(blocks / scales[:, None] + _ZERO).astype(np.uint8)
    return [int4.packed_rows(codes >> 4), int4.packed_rows(codes & 15), scales.T]
