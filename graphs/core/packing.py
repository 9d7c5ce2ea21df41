"""Packs arrays of any shapes into one vector of floats, so that one tensor can carry them all."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import FLOAT, INT64, Array, call, op
from onnxbake.graphs.core.functions import concat


def packed(arrays: Sequence[Array]) -> Array:
    """Return the shapes of the `arrays`, and then their values. Integers must be below 2**24."""
    shapes = concat([op.Shape(x) for x in arrays]).astype(FLOAT)
    return concat([shapes, *(x.astype(FLOAT).reshape(-1) for x in arrays)])


def unpacked(vector: Array, like: Sequence[Array]) -> list[Array]:
    """Undo `packed`, for arrays that have the types and ranks of those in `like`."""
    ranks = [x.ndim for x in like]
    shapes = call("Split", vector[: sum(ranks)].astype(INT64), ranks, outputs=len(like))
    sizes = op.Concat([sum(ranks)], *map(op.ReduceProd, shapes), axis=0)
    _, *values = call("Split", vector, sizes, outputs=len(like) + 1)
    return [
        op.Reshape(flat, shape, allowzero=1).declare(FLOAT, x.ndim).astype(x.dtype)
        for flat, shape, x in zip(values, shapes, like, strict=True)
    ]
