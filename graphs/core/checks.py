"""Checks inside the graph, for callers who have no wrapper.

ONNX cannot raise an error, but a runtime names the node that fails. So a check is a Gather that
is named after its message, and that reads out of range when the condition is false.
"""

from onnxbake.graphs.core.array import INT64, Array, op
from onnxbake.graphs.core.trace import unique


def check_name(message: str) -> str:
    """The node name for a message. Wrappers look for these brackets in the runtime's error."""
    return unique(f"[onnxbake: {message}]")


def require(x: Array, condition: Array, message: str) -> Array:
    """`x`, available only once the scalar `condition` has been found true."""
    zero = op.Gather([0], (~condition).astype(INT64), _name=check_name(message))
    return op.Reshape(x, op.Shape(x) + zero, allowzero=1).declare(x.dtype, x.ndim)


def after(x: Array, *checked: Array) -> Array:
    """`x`, available only once the other arrays, and so their checks, have been computed."""
    sizes = op.Concat(*[op.Size(item)[None] for item in checked], axis=0)
    zero = (sizes < 0).sum()
    return op.Reshape(x, op.Shape(x) + zero, allowzero=1).declare(x.dtype, x.ndim)
