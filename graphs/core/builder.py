"""onnxscript's `GraphBuilder`, without the work that it repeats for every node."""

from collections.abc import Hashable, Sequence
from typing import Any

import onnx
import onnx_ir as ir
from onnxscript import GraphBuilder

_READ_BY_INFERENCE = 20
"""onnxscript shows constants up to this size to ONNX's inference."""

_schemas: dict[Hashable, onnx.defs.OpSchema | None] = {}
_inferred: dict[Hashable, list[tuple[ir.DataType | None, ir.Shape | None]]] = {}


class Builder(GraphBuilder):
    """Inputs must be positional, and attributes named."""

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
        """A node's name already holds its scope."""

    def _infer_shapes(self, node: ir.Node) -> None:
        """Ask ONNX once for nodes that are alike. Those with subgraphs `declare` their outputs."""
        attributes = node.attributes.values()
        if any(attribute.type == ir.AttributeType.GRAPH for attribute in attributes):
            return
        settings = tuple(map(_setting, attributes))
        key = node.op_identifier(), settings, tuple(map(_known, node.inputs)), len(node.outputs)
        if key not in _inferred:
            super()._infer_shapes(node)
            _inferred[key] = [(output.dtype, _copy(output.shape)) for output in node.outputs]
        for output, (dtype, shape) in zip(node.outputs, _inferred[key], strict=True):
            output.type = None if dtype is None else ir.TensorType(dtype)
            output.shape = _copy(shape)


def _known(value: ir.Value | None) -> Hashable:
    """All that inference learns about an input."""
    if value is None:
        return None
    sizes = None if value.shape is None else value.shape.dims
    return value.dtype, sizes, _content(value.const_value)


def _setting(attribute: ir.Attr) -> Hashable:
    value = attribute.value
    if attribute.type == ir.AttributeType.TENSOR:
        return attribute.name, value.dtype, value.shape.dims, _content(value)
    return attribute.name, tuple(value) if isinstance(value, list) else value


def _content(tensor: ir.TensorProtocol | None) -> Hashable:
    if tensor is None or tensor.size > _READ_BY_INFERENCE:
        return None
    return tuple(tensor.numpy().ravel().tolist())


def _copy(shape: ir.Shape | None) -> ir.Shape | None:
    return None if shape is None else shape.copy()
