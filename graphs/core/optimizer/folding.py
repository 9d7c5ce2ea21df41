"""Computes the nodes that read only constants, with ONNX's reference implementation.

A small result replaces its node at once. A large one, such as a table that is stored in a narrow
type, would make the file larger, so it waits for `store_large_results`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx.reference.ops import load_op

from onnxbake.graphs.core.optimizer.constants import Constants, Content, content_of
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

_ADDED_SIZE: dict[str, Callable[..., int]] = {
    "Expand": lambda _, shape: math.prod(shape.tolist()),
    "Pad": lambda _, pads, *__: sum(pads.tolist()),
    "Range": lambda start, stop, _: abs(stop.item() - start.item()),
}
"""About how many elements each operator makes whose result can be far larger than its inputs."""

_MAX_ADDED_SIZE = 2**20
"""A branch that is never taken may ask for any amount of memory."""

MAX_COPIED_BYTES = 4096
"""A constant of up to this size adds too little to the file to matter."""

_MAX_GROWTH = 1 / 14
"""The share by which large results may add to the size of the file."""


class Folder:
    """Folds the nodes of one model, which it must be shown in their order."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph, self._constants = graph, Constants(graph)
        self._large: dict[ir.Value, Content] = {}

    def fold(self, node: ir.Node) -> ir.Value | None:
        """Return a constant that can replace the node's output, if there is a small one."""
        result = self._evaluate(node)
        if result is None:
            return None
        if result.nbytes <= MAX_COPIED_BYTES:
            return self._constants.holding(result)
        self._large[node.outputs[0]] = result
        return None

    def store_large_results(self) -> None:
        """Replace the large results too, if the file grows little and the runtime is spared a pass.

        It is not spared if it has any other node to fold, such as one that reads only weights.
        """
        folded = {value.producer() for value in self._large}
        if not folded or any(map(self._is_constant, set(self._graph.all_nodes()) - folded)):
            return
        needed = [it for it in self._large if any(use not in folded for use in it.consumers())]
        stored = {it: _bytes_of(it) for it in self._graph.initializers.values() if it.uses()}
        freed = sum(size for it, size in stored.items() if folded.issuperset(it.consumers()))
        added = sum(self._large[value].nbytes for value in needed)
        if added - freed <= _MAX_GROWTH * sum(stored.values()):
            for value in needed:
                value.replace_all_uses_with(self._constants.holding(self._large[value]))

    def _is_constant(self, node: ir.Node) -> bool:
        """Return whether the runtime would fold `node`."""
        inputs = (it for it in node.inputs if it is not None)
        return node.op_type not in ("If", "Loop", "RandomUniformLike") and all(
            it.const_value is not None or it in self._large for it in inputs
        )

    def _evaluate(self, node: ir.Node) -> Content | None:
        is_exact = node.op_type in _EXACT
        if node.domain or not (is_exact or node.op_type in _EXACT_WITHOUT_FLOATS):
            return None
        inputs: list[Content | None] = []
        for value in node.inputs:
            if value is None:
                inputs.append(None)
            elif (content := self._large.get(value, content_of(value))) is not None:
                inputs.append(content)
            elif node.op_type == "Shape" and (sizes := _fixed_sizes(value)) is not None:
                inputs.append(np.broadcast_to(False, sizes))
            else:
                return None
        if not is_exact and any(map(_has_floats, inputs)):
            return None
        if node.op_type in _ADDED_SIZE and _ADDED_SIZE[node.op_type](*inputs) > _MAX_ADDED_SIZE:
            return None
        return _result(node, inputs)


def _fixed_sizes(value: ir.Value) -> tuple[int, ...] | None:
    shape: ir.Shape | None = value.meta.get(INFERRED_SHAPE, value.shape)
    return shape.numpy() if shape is not None and shape.is_static() else None


def _has_floats(content: Content | None) -> bool:
    return content is not None and content.size > 0 and content.dtype.kind not in "biu"


def _result(node: ir.Node, inputs: list[Content | None]) -> Content | None:
    """Return the output of `node`, or `None` if it is better left to the runtime."""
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


def _bytes_of(initializer: ir.Value) -> int:
    return 0 if initializer.const_value is None else initializer.const_value.nbytes
