"""Checks that run inside the graph, so that callers without a wrapper get clear errors too.

ONNX has no operator that raises an error, but a runtime reports the name of a node that fails. So
a check is a `Gather` from a one-element vector, named after the error message. Its index is 0 if
the condition holds, and 1, which is out of range, if it does not.

A node runs only if something reads its output. So always use the array that `require` or `after`
returns: a check that nothing depends on is dropped, or runs too late.
"""

from onnxbake.graphs.core.array import BOOL, INT64, Array, op
from onnxbake.graphs.core.trace import unique


def require(x: Array, condition: Array, message: str) -> Array:
    """Return `x` unchanged, but fail at run time with `message` if `condition` is false.

    `condition` is a boolean scalar. The check runs before any node that reads the result.
    """
    name = unique(f"[onnxbake: {message}]")  # Wrappers look for these brackets in the error.
    return _depend_on(x, op.Gather([0], (~condition).astype(INT64), _name=name))


def after(x: Array, *checked: Array) -> Array:
    """Return `x` unchanged, but only once the `checked` arrays, and their checks, have run."""
    numbers = [op.Size(item) if item.ndim else item.astype(INT64) for item in checked]
    together = op.Concat(*(number[None] for number in numbers), axis=0)
    return _depend_on(x, (together != together).sum())


def _depend_on(x: Array, zero: Array) -> Array:
    """Return `x` unchanged, by way of nodes that read the int64 scalar `zero`.

    `zero` is computed at run time, so no optimizer can remove the dependency. It is added to the
    shape of a tensor rather than to its values, which avoids copying a large `x`.
    """
    if x.ndim:
        return op.Reshape(x, op.Shape(x) + zero, allowzero=1).declare(x.dtype, x.ndim)
    return x | zero.astype(BOOL) if x.dtype == BOOL else x + zero.astype(x.dtype)
