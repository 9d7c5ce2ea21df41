"""The counterparts of NumPy's functions for traced arrays, and a few helpers in their style."""

from math import isqrt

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

_MAX_CHUNK_SIZE = 32


def scalar(value: Operand) -> Array:
    """Convert a Python bool, int or float to a constant. An array is returned as it is."""
    if isinstance(value, Array):
        return value
    return constant(value, {bool: BOOL, int: INT64, float: FLOAT}[type(value)], "scalar")


def table(values: npt.ArrayLike) -> Array:
    """Return an int64 constant. The file gives small values few bytes, but a negative one ten."""
    return constant(values, INT64)


def arange(count: Size) -> Array:
    return op.Range(0, count, 1).declare(INT64, 1)


def full(sizes: list[Size], value: Operand) -> Array:
    return scalar(value).expand(*sizes)


def where(condition: Array, yes: Operand, no: Operand) -> Array:
    if isinstance(yes, Array) and yes.dtype == BOOL:  # ONNX Runtime has no Where for booleans.
        return (condition & yes) | (~condition & no)
    return op.Where(condition, yes, no)


def maximum(a: Operand, b: Operand) -> Array:
    """Integers must fit in 32 bits: ONNX Runtime 1.23 misorders larger ones in Max and Min."""
    return op.Max(a, b)


def minimum(a: Operand, b: Operand) -> Array:
    return op.Min(a, b)


def clip(x: Array, low: Operand, high: Operand) -> Array:
    return minimum(maximum(x, low), high)


def concat(parts: list[Array], axis: int = 0) -> Array:
    return op.Concat(*parts, axis=axis)


def keeping_reshape(x: Array, *sizes: int) -> Array:
    """Reshape as ONNX does by default, where a size of 0 keeps the input's size on that axis.

    The new shape is then a constant, so this takes one node, where `Array.reshape` with run-time
    sizes takes several.
    """
    return op.Reshape(x, list(sizes)).declare(x.dtype, len(sizes))


def pad(x: Array, before: Size, after: Size, value: Operand, axis: int = -1) -> Array:
    """Add `before` and `after` copies of `value` at the two ends of one axis."""
    padded = op.Pad(x, vector([before, after]), value, [axis % x.ndim])
    return padded.declare(x.dtype, x.ndim)


def previous(x: Array, first: Operand) -> Array:
    """Return each element's left neighbour along the last axis. The first one gets `first`."""
    return pad(x, 1, 0, first)[*[slice(None)] * (x.ndim - 1), :-1]


def following(x: Array, last: Operand) -> Array:
    """Return each element's right neighbour along the last axis. The last one gets `last`."""
    return pad(x, 0, 1, last)[*[slice(None)] * (x.ndim - 1), 1:]


def nonzero(mask: Array) -> Array:
    """Return the indices at which the boolean vector `mask` is true."""
    return arange(mask.size())[mask]


def isin(x: Array, members: Array) -> Array:
    return (op.Unsqueeze(x, [x.ndim]) == members).any(-1)


def take_along(x: Array, indices: Array, axis: int) -> Array:
    return op.GatherElements(x, indices, axis=axis)


def scatter(
    x: Array, indices: Array, updates: Operand, axis: int = 0, reduction: str = "none"
) -> Array:
    """Return a copy of `x` with `x[indices] = updates`, or `+=` if `reduction` is "add".

    This is `ScatterElements`, so `indices` has the rank of `x`, as in `np.put_along_axis`.
    """
    if not isinstance(updates, Array):
        updates = op.Expand(constant(updates, x.dtype, "scalar"), op.Shape(indices))
    return op.ScatterElements(x, indices, updates, axis=axis, reduction=reduction)


def top_k(x: Array, k: Size) -> tuple[Array, Array]:
    """Return the `k` largest values along the last axis, largest first, and their indices."""
    values, indices = call("TopK", x, vector([k]), outputs=2)
    return values.declare(x.dtype, x.ndim), indices.declare(INT64, x.ndim)


def top_k_of_many(x: Array, k: Size, width: int) -> tuple[Array, Array]:
    """Return `top_k` of `x` [rows, width], about four times as fast on a whole vocabulary.

    Each row is cut into equal chunks. Its `k` largest values must lie in the `k` chunks with the
    largest maxima, so the slow `TopK` operator sees only the maxima and then those chunks.
    """
    largest_size = min(isqrt(width), _MAX_CHUNK_SIZE)
    chunk_size = max(size for size in range(1, largest_size + 1) if width % size == 0)
    if chunk_size == 1:
        return top_k(x, k)
    chunk_count = width // chunk_size
    maxima = keeping_reshape(x, 0, chunk_count, chunk_size).max(2)  # [rows, chunk_count]
    _, best_chunks = top_k(maxima, minimum(k, chunk_count))
    columns = best_chunks[:, :, None] * chunk_size + constant(range(chunk_size), INT64)
    columns = op.Flatten(columns, axis=1)  # [rows, best chunks * chunk_size]
    values, best = top_k(take_along(x, columns, axis=1), k)
    return values, take_along(columns, best, axis=1)
