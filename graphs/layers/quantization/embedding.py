"""Looking up rows of an embedding that is stored at 32, 16 or 8 bits."""

import numpy as np

from onnxbake.graphs.core.array import FLOAT, FLOAT16, INT8, Array
from onnxbake.graphs.description.transformer import Floats, Weight
from onnxbake.graphs.layers.initializers import Encode, encoded, stored
from onnxbake.graphs.layers.quantization import quantize


def rows_of(table: Weight, ids: Array, bits: int) -> Array:
    if bits == 32:
        return stored(table)[ids]
    encode: Encode = _to_fp16 if bits == 16 else quantize.to_int8
    dtype = FLOAT16 if bits == 16 else INT8
    parts = {"rows": (dtype, table.shape), "row_scales": (FLOAT, (table.shape[0], 1))}
    codes, scales = encoded(table, encode, **parts)
    return codes[ids].astype(FLOAT) * scales[ids]


def _to_fp16(values: Floats) -> tuple[Floats, Floats]:
    """A power of two brings each row into range, and changes no digit."""
    _, exponents = np.frexp(np.maximum(values.max(1), -values.min(1))[:, None])
    return np.ldexp(values, -exponents), np.ldexp(np.float32(1), exponents)
