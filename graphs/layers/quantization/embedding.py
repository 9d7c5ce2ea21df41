"""A quantized table of embeddings, which also serves as the matrix of the output layer.

The table is rotated and quantized as the int8 matmul needs it, so a tied matrix is in the file only
once. At 12 bits, each weight has 4 more bits that say where it lies between two int8 codes. Only
rows that are looked up use those.
"""

from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import FLOAT, INT8, UINT8, Array, op
from onnxbake.graphs.core.functions import concat
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import encoded
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.matmul import MatMuls, quantized, rotate

_LEVELS = 16
"""How many parts the 4 extra bits cut the step between two int8 codes into."""


class QuantizedTable:
    """`table` [vocab, width] at 8 or 12 bits."""

    def __init__(self, table: Weight, bits: int) -> None:
        self._width = width = table.shape[1]
        vocab_size = table.shape[0]
        parts = {"rows": (INT8, table.shape), "row_scales": (FLOAT, (vocab_size,))}
        if bits == 12:
            parts["row_remainders"] = (UINT8, (vocab_size, (width + 1) // 2))
        self._codes, self._scales, *self._remainders = encoded(
            table, lambda values: _encode(values, bits), **parts
        )

    def lookup(self, ids: Array) -> Array:
        """Return the rows `ids` [batch, count] as fp32 [batch, count, width]."""
        return rotate(self.rotated_rows(ids), self._width)

    def rotated_rows(self, ids: Array) -> Array:
        codes = self._codes[ids].astype(FLOAT)
        for remainders in self._remainders:
            packed = remainders[ids]
            halves = [packed & 15, op.BitShift(packed, 4, direction="RIGHT")]
            levels = concat(halves, axis=2)[:, :, : self._width].astype(FLOAT)
            codes = codes + (levels - (_LEVELS - 1) / 2) / _LEVELS
        return codes * self._scales[ids][:, :, None]

    def products(self, x: Array, matmuls: MatMuls) -> Array:
        """Return the product of each rotated vector of `x` [batch, 1, width] with every row."""
        return matmuls.integer_matmul_with_rows(quantized(x), self._codes, self._scales)


def _encode(table: Floats, bits: int) -> list[npt.NDArray[Any]]:
    """Return the codes and scales of the rotated table, and at 12 bits its packed remainders."""
    rotated = quantize.hadamard_rotate(table)
    codes, scales = quantize.to_int8(rotated)
    if bits == 8:
        return [codes, scales]
    # The arithmetic is in place, because the table is the largest weight of most models.
    remainders = np.divide(rotated, scales[:, None], out=rotated)
    remainders -= codes  # From -0.5 to 0.5.
    remainders += 0.5
    remainders *= _LEVELS
    levels = remainders.clip(0, _LEVELS - 1, out=remainders).astype(np.uint8)
    # Byte i holds the columns i and i + width / 2, so that one Concat puts them back in order.
    low, high = np.split(np.pad(levels, [(0, 0), (0, table.shape[1] % 2)]), 2, axis=1)
    scales[~codes.any(1)] = 0  # No level stands for 0, and a row of zeros must stay one.
    return [codes, scales, low | high << 4]
