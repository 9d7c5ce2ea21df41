"""Computes the nodes that read only constants, with ONNX's reference implementation."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx.reference.ops import load_op

from onnxbake.graphs.core.optimizer.constants import Content, content_of
from onnxbake.graphs.core.signature import INFERRED_SHAPE
from onnxbake.graphs.core.trace import OPSETS

_EXACT = frozenset(
    {
        *("Concat", "Expand", "Gather", "Identity", "Pad", "Reshape", "Slice", "Squeeze"),
        *("Shape", "Size", "Transpose", "Unsqueeze", "Where", "Add", "Sub", "Mul", "Neg"),
        *("And", "Or", "Not", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    }
)
"""The operators that give the same bits in every implementation."""

_EXACT_WITHOUT_FLOATS = frozenset(
    {"Cast", "CumSum", "Max", "Min", "Range", "ReduceL1", "ReduceSum"}
)

_FOLDED = _EXACT | _EXACT_WITHOUT_FLOATS

_ADDED_SIZE: dict[str, Callable[..., int]] = {
    "Expand": lambda _, shape: math.prod(shape.tolist()),
    "Pad": lambda _, pads, *__: sum(pads.tolist()),
    "Range": lambda start, stop, _: abs(stop.item() - start.item()),
}
"""About how many elements each operator makes whose result can be far larger than its inputs."""

_MAX_ADDED_SIZE = 2**18
"""A branch that is never taken may ask for any amount of memory."""

MAX_COPIED_BYTES = 4096
"""A constant of up to this size adds too little to the file to matter."""

_TABLE_TYPES = (np.bool_, np.int32, np.int64)
"""A larger result is kept only at these types. Any other could be a second copy of a weight."""


def fold(node: ir.Node) -> Content | None:
    """Return the output of `node`, or `None` if that is left to the runtime."""
    inputs = _inputs(node)
    if inputs is None:
        return None
    if node.op_type in _EXACT_WITHOUT_FLOATS and any(map(_has_floats, inputs)):
        return None
    if node.op_type in _ADDED_SIZE and _ADDED_SIZE[node.op_type](*inputs) > _MAX_ADDED_SIZE:
        return None
    result = _result(node, inputs)
    is_kept = result is not None and (
        result.nbytes <= MAX_COPIED_BYTES or result.dtype in _TABLE_TYPES
    )
    return result if is_kept else None


def _inputs(node: ir.Node) -> list[Content | None] | None:
    """Return what `node` reads, if all of that is known and its operator can be folded."""
    if node.domain or node.op_type not in _FOLDED:
        return None
    inputs = []
    for value in node.inputs:
        content = content_of(value)
        if value is not None and content is None:
            sizes = _fixed_sizes(value) if node.op_type == "Shape" else None
            if sizes is None:
                return None
            content = np.broadcast_to(False, sizes)
        inputs.append(content)
    return inputs


def _fixed_sizes(value: ir.Value) -> tuple[int, ...] | None:
    shape: ir.Shape | None = value.meta.get(INFERRED_SHAPE, value.shape)
    return shape.numpy() if shape is not None and shape.is_static() else None


def _has_floats(content: Content | None) -> bool:
    return content is not None and content.size > 0 and content.dtype.kind not in "biu"


def _result(node: ir.Node, inputs: list[Content | None]) -> Content | None:
    attributes = {name: attribute.value for name, attribute in node.attributes.items()}
    try:
        result = np.array(_implementation(node.op_type)(*inputs, **attributes), order="C")
    except (IndexError, RuntimeError, TypeError, ValueError):
        return None  # A check that fails is an index out of range, and must fail in the runtime.
    output = node.outputs[0]
    if output.dtype is None or result.dtype != output.dtype.numpy() or result.dtype == object:
        return None
    # The reference implementation loses the rank of some empty results.
    return result if output.shape is not None and len(output.shape) == result.ndim else None


@functools.cache
def _implementation(op_type: str) -> Callable[..., Any]:
    evaluate: Callable[..., Any] = load_op("", op_type, OPSETS[""]).eval
    return evaluate
