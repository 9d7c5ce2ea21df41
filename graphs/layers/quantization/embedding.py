"""Embedding lookup in a table that is stored as fp32, fp16 or int8.

An fp16 or int8 table has one scale per row. Only the rows that are looked up are dequantized.
"""

import numpy as np

from onnxbake.graphs.core.array import FLOAT, FLOAT16, INT8, Array
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import Encode, encoded, stored
from onnxbake.graphs.layers.quantization import quantize


def embedding_lookup(table: Weight, ids: Array, bits: int) -> Array:
    """Return the rows `ids` of `table` [vocab, width] as fp32 [*ids.shape, width]."""
    if bits == 32:
        return stored(table)[ids]
    encode: Encode = _to_fp16 if bits == 16 else quantize.to_int8
    dtype = FLOAT16 if bits == 16 else INT8
    codes, scales = encoded(
        table, encode, rows=(dtype, table.shape), row_scales=(FLOAT, (table.shape[0], 1))
    )
    return codes[ids].astype(FLOAT) * scales[ids]


def _to_fp16(table: Floats) -> tuple[Floats, Floats]:
    """Return the rows scaled to fit fp16, and the scales [vocab, 1] that restore them.

    Each row's largest magnitude is brought to between 0.5 and 1, so that it neither overflows nor
    underflows. The scale is a power of two, so the scaling itself loses no precision.
    """
    absmax = np.maximum(table.max(1), -table.min(1))[:, None]
    _, exponents = np.frexp(absmax)
    return np.ldexp(table, -exponents), np.ldexp(np.float32(1), exponents)
