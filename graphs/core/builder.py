"""A version of onnxscript's `GraphBuilder` that is faster, and that computes nothing twice.

The original looks up a schema, sorts the arguments and runs ONNX's shape inference for every node.
A bundle has thousands of nodes, many of them alike, so this subclass caches or skips that work.

It also shares equal nodes. So graph code can compute a mask where it needs it, in every block of a
model, and the graph still has those nodes only once.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnxscript import GraphBuilder

_MAX_INFERRED_CONSTANT = 20
"""onnxscript passes the values of constants with up to this many elements to shape inference."""

_NEVER_SHARED = ("Identity", "RandomUniformLike")
"""The first is added to get a distinct value, and the second gives other numbers each time."""

_schemas: dict[Hashable, onnx.defs.OpSchema | None] = {}
_inferred: dict[Hashable, list[tuple[ir.DataType | None, ir.Shape | None]]] = {}


class Builder(GraphBuilder):
    """A `GraphBuilder` that requires inputs to be passed by position, and attributes by name.

    With `hoists`, a node that reads nothing of this subgraph is added to the parent graph instead.
    """

    def __init__(
        self, graph: ir.Graph, parent: "Builder | None" = None, *, hoists: bool = False
    ) -> None:
        super().__init__(graph, parent=parent)
        self._hoists_to = parent if hoists else None
        self._added: dict[Hashable, list[ir.Value]] = {}

    def add_once(
        self, op_type: str, inputs: Sequence[Any], outputs: int, attributes: Mapping[str, Any]
    ) -> list[ir.Value]:
        """Return the outputs of such a node, which is added unless an equal one already was."""

        def add() -> list[ir.Value]:
            results = getattr(self.op, op_type)(*inputs, _outputs=outputs, **attributes)
            return [results] if outputs == 1 else list(results)

        if op_type in _NEVER_SHARED or any(isinstance(x, ir.Graph) for x in attributes.values()):
            return add()
        values = [item for item in inputs if isinstance(item, ir.Value)]
        if self._hoists_to and not any(value.graph is self.graph for value in values):
            return self._hoists_to.add_once(op_type, inputs, outputs, attributes)
        assert not any(isinstance(item, np.ndarray) for item in inputs), "its repr omits values"
        literals = (None if isinstance(item, ir.Value) else repr(item) for item in inputs)
        key = op_type, *values, *literals, outputs, repr(attributes)
        if key not in self._added:
            self._added[key] = add()
        return self._added[key]

    def _get_schema(
        self, op_type: str, domain: str, version: int | None
    ) -> onnx.defs.OpSchema | None:
        key = op_type, domain, version
        if key not in _schemas:
            _schemas[key] = super()._get_schema(*key)
        return _schemas[key]

    def _partition_inputs_attributes(
        self, schema: onnx.defs.OpSchema | None, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        return args, kwargs

    def _annotate_node(self, node: ir.Node) -> None:
        """Add no scope metadata, since a node's name already includes its scope."""

    def _infer_shapes(self, node: ir.Node) -> None:
        """Set the types and shapes of a node's outputs, from the cache if a like node was seen.

        Nodes with subgraphs are skipped. The code that adds them calls `Array.declare` instead.
        """
        attributes = node.attributes.values()
        if any(attribute.type == ir.AttributeType.GRAPH for attribute in attributes):
            return
        attribute_keys = tuple(map(_attribute_key, attributes))
        input_keys = tuple(map(_input_key, node.inputs))
        key = node.op_identifier(), attribute_keys, input_keys, len(node.outputs)
        if key not in _inferred:
            super()._infer_shapes(node)
            _inferred[key] = [(output.dtype, _copy(output.shape)) for output in node.outputs]
        for output, (dtype, shape) in zip(node.outputs, _inferred[key], strict=True):
            output.type = None if dtype is None else ir.TensorType(dtype)
            output.shape = _copy(shape)


def _input_key(value: ir.Value | None) -> Hashable:
    """Return everything about an input that shape inference can depend on, as a cache key."""
    if value is None:
        return None
    sizes = None if value.shape is None else value.shape.dims
    return value.dtype, sizes, _content(value.const_value)


def _attribute_key(attribute: ir.Attr) -> Hashable:
    value = attribute.value
    if attribute.type == ir.AttributeType.TENSOR:
        return attribute.name, value.dtype, value.shape.dims, _content(value)
    return attribute.name, tuple(value) if isinstance(value, list) else value


def _content(tensor: ir.TensorProtocol | None) -> Hashable:
    """Return a constant's values if it is small enough for shape inference to see them.

    No shape depends on a lazy weight, and reading even one number of it may quantize a matrix.
    """
    if tensor is None or tensor.size > _MAX_INFERRED_CONSTANT or isinstance(tensor, ir.LazyTensor):
        return None
    return tuple(tensor.numpy().ravel().tolist())


def _copy(shape: ir.Shape | None) -> ir.Shape | None:
    return None if shape is None else shape.copy()
