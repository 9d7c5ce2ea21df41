"""NumPy's functions, for traced arrays."""

from math import isqrt

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import (
    BOOL,
    FLOAT,
    INT64,
    Array,
    Operand,
    Size,
    call,
    constant,
    op,
    vector,
)

_CHUNK = 32


def scalar(value: Operand) -> Array:
    """A Python bool, int or float as an array. An array stays as it is."""
    if isinstance(value, Array):
        return value
    return constant(value, {bool: BOOL, int: INT64, float: FLOAT}[type(value)], "scalar")


def table(values: npt.ArrayLike) -> Array:
    """An int64 constant that the file stores in a narrower type, if one holds it."""
    array = np.asarray(values, np.int64)
    for narrow in (np.uint8, np.int32):  # onnxruntime-web/webgpu casts no 16-bit integers.
        if np.array_equal(array.astype(narrow), array):
            return constant(array.astype(narrow)).astype(INT64)
    return constant(array)


def arange(count: Size) -> Array:
    return op.Range(0, count, 1).declare(INT64, 1)


def full(sizes: list[Size], value: Operand) -> Array:
    return scalar(value).expand(*sizes)


def where(condition: Array, yes: Operand, no: Operand) -> Array:
    if isinstance(yes, Array) and yes.dtype == BOOL:  # ONNX Runtime has no Where for booleans.
        return (condition & yes) | (~condition & no)
    return op.Where(condition, yes, no)


def maximum(a: Operand, b: Operand) -> Array:
    """Integers must fit 32 bits: ONNX Runtime 1.23 misorders larger ones in Max and Min."""
    return op.Max(a, b)


def minimum(a: Operand, b: Operand) -> Array:
    return op.Min(a, b)


def clip(x: Array, low: Operand, high: Operand) -> Array:
    return minimum(maximum(x, low), high)


def concat(parts: list[Array], axis: int = 0) -> Array:
    return op.Concat(*parts, axis=axis)


def keeping_reshape(x: Array, *sizes: int) -> Array:
    """A size of 0 stays as it is, so no node has to work out the shape."""
    return op.Reshape(x, list(sizes)).declare(x.dtype, len(sizes))


def pad(x: Array, before: Size, after: Size, value: Operand, axis: int = -1) -> Array:
    padded = op.Pad(x, vector([before, after]), value, [axis % x.ndim])
    return padded.declare(x.dtype, x.ndim)


def previous(x: Array, first: Operand) -> Array:
    """Each element's left neighbour along the last axis."""
    return pad(x, 1, 0, first)[*[slice(None)] * (x.ndim - 1), :-1]


def following(x: Array, last: Operand) -> Array:
    """Each element's right neighbour along the last axis."""
    return pad(x, 0, 1, last)[*[slice(None)] * (x.ndim - 1), 1:]


def nonzero(mask: Array) -> Array:
    """The positions where a vector is true."""
    return arange(mask.size())[mask]


def isin(x: Array, members: Array) -> Array:
    return (op.Unsqueeze(x, [x.ndim]) == members).any(-1)


def take_along(x: Array, indices: Array, axis: int) -> Array:
    return op.GatherElements(x, indices, axis=axis)


def scatter(
    x: Array, indices: Array, updates: Operand, axis: int = 0, reduction: str = "none"
) -> Array:
    """A copy of `x` with `x[indices] = updates`, or `+=` under `reduction="add"`."""
    if not isinstance(updates, Array):
        updates = op.Expand(constant(updates, x.dtype, "scalar"), op.Shape(indices))
    return op.ScatterElements(x, indices, updates, axis=axis, reduction=reduction)


def top_k(x: Array, k: Size) -> tuple[Array, Array]:
    """The `k` largest values of the last axis, largest first, and their indices."""
    values, indices = call("TopK", x, vector([k]), outputs=2)
    return values.declare(x.dtype, x.ndim), indices.declare(INT64, x.ndim)


def top_k_of_many(x: Array, k: Size, width: int) -> tuple[Array, Array]:
    """`top_k` of `x` [rows, width], four times as fast on a vocabulary.

    The `k` largest values lie in the `k` chunks with the largest maxima, which are quick to find.
    """
    size = max(size for size in range(1, min(isqrt(width), _CHUNK) + 1) if width % size == 0)
    if size == 1:
        return top_k(x, k)
    _, chunks = top_k(keeping_reshape(x, 0, width // size, size).max(2), minimum(k, width // size))
    places = op.Flatten(chunks[:, :, None] * size + constant(range(size), INT64), axis=1)
    values, best = top_k(take_along(x, places, axis=1), k)
    return values, take_along(places, best, axis=1)
