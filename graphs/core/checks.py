"""Checks inside the graph, for callers who have no wrapper.

ONNX cannot raise an error, but a runtime names the node that fails. So a check is a Gather that
is named after its message, and that reads out of range when the condition is false.
"""

from onnxbake.graphs.core.array import BOOL, INT64, Array, op
from onnxbake.graphs.core.trace import unique


def require(x: Array, condition: Array, message: str) -> Array:
    """`x`, available only once the scalar `condition` has been found true."""
    name = unique(f"[onnxbake: {message}]")  # Wrappers look for these brackets in the error.
    return _plus(x, op.Gather([0], (~condition).astype(INT64), _name=name))


def after(x: Array, *checked: Array) -> Array:
    """`x`, available only once the other arrays, and so their checks, have been computed."""
    numbers = [op.Size(item) if item.ndim else item.astype(INT64) for item in checked]
    together = op.Concat(*(number[None] for number in numbers), axis=0)
    return _plus(x, (together != together).sum())


def _plus(x: Array, zero: Array) -> Array:
    """`x`, by way of a zero that no optimizer can see through. A large `x` is not copied."""
    if x.ndim:
        return op.Reshape(x, op.Shape(x) + zero, allowzero=1).declare(x.dtype, x.ndim)
    return x | zero.astype(BOOL) if x.dtype == BOOL else x + zero.astype(x.dtype)
