"""Checks that run inside the graph, so that callers without a wrapper get clear errors too.

ONNX has no operator that raises an error, but a runtime reports the name of a node that fails. So
a check is a `Gather` from a tensor of one row, named after the error message. Its index is 0 if the
condition holds, and 1, which is out of range, if it does not.

A node runs only if something reads its output. So always use the array that `require` or `after`
returns: a check that nothing depends on is dropped, or runs too late.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import BOOL, INT64, Array, call, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import scalar, where
from onnxbake.graphs.core.trace import unique


def require(x: Array, condition: Array, message: str) -> Array:
    """Return `x` unchanged, but fail at run time with `message` if `condition` is false.

    `condition` is a boolean scalar. The check runs before any node that reads the result.
    """
    zeros = constant(_zeros_for(x)[None])
    return _depend_on(x, _check(zeros, where(condition, 0, 1), message))


def require_each(x: Array, conditions: Array, messages: Sequence[str]) -> Array:
    """Like `require`, for a vector of `conditions` with a message for each.

    The node for each message runs only if a condition is false, so many checks cost as much as one.
    """
    faults = where(conditions, 0, 1)

    def fail() -> Array:
        indices = call("Split", faults, outputs=len(messages), num_outputs=len(messages))
        zero = constant([0], INT64)
        return op.Max(*(_check(zero, *check) for check in zip(indices, messages, strict=True)))[0]

    return after(x, cond(faults.max() > 0, fail, lambda: scalar(0)))


def after(x: Array, *checked: Array) -> Array:
    """Return `x` unchanged, but only once the `checked` arrays, and their checks, have run."""
    first, *others = (op.Size(item) if item.ndim else item.astype(INT64) for item in checked)
    together = op.Max(first, *others) if others else first
    return _depend_on(x, together * constant(_zeros_for(x)))


def _check(zeros: Array, index: Array, message: str) -> Array:
    name = unique(f"[onnxbake: {message}]")  # Wrappers look for these brackets in the error.
    return op.Gather(zeros, index, _name=name)


def _zeros_for(x: Array) -> npt.NDArray[np.int64]:
    return np.zeros(x.ndim or (), np.int64)


def _depend_on(x: Array, zeros: Array) -> Array:
    """Return `x` unchanged, by way of nodes that read the int64 `zeros`.

    They are computed at run time, so no optimizer can remove the dependency. A scalar `x` takes one
    zero, which is added to it. Any other takes one for each axis, as a shape that keeps each size,
    which avoids copying a large `x`.
    """
    if x.ndim:
        return op.Reshape(x, zeros).declare(x.dtype, x.ndim)
    return x | zeros.astype(BOOL) if x.dtype == BOOL else x + zeros.astype(x.dtype)
