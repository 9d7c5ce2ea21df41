"""Converts a traced graph to a `ModelProto` that is small and that ONNX Runtime 1.23 can load."""

from collections.abc import Iterator

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

IR_VERSION = 10  # Newer ones are refused by ONNX Runtime's JavaScript packages.
_MAX_COPIED_SIZE = 8
_ZERO_POINTS = 3  # The place of that input in MatMulNBits.

_Types = dict[str, tuple[ir.DataType, ir.Shape | None]]


def to_proto(graph: ir.Graph) -> onnx.ModelProto:
    """Return the model for `graph`, without unused nodes. This modifies `graph`."""
    model = ir.Model(graph, ir_version=IR_VERSION, producer_name="onnxbake")
    passes.RemoveUnusedNodesPass()(model)
    _copy_small_constants_into_subgraphs(graph)
    _copy_zero_points_into_subgraphs(graph)
    passes.RemoveUnusedOpsetsPass()(model)
    _shorten_names(graph)
    types = _strip_annotations(graph)
    proto = ir.serde.serialize_model(model)
    _declare_captures(proto.graph, types)
    return proto


def _copy_small_constants_into_subgraphs(graph: ir.Graph) -> None:
    """Give each subgraph its own copy of the axes, shapes and scalars that it reads.

    Shape inference cannot read the value of an outer constant, and in ONNX Runtime 1.23 it then
    infers wrong shapes.
    """
    for number, inner in enumerate(graph.subgraphs()):
        for node in inner:
            for index, value in enumerate(node.inputs):
                if value is None or value.const_value is None:
                    continue
                if value.const_value.size <= _MAX_COPIED_SIZE:
                    name = f"{value.name}_in_{number}"
                    if name not in inner.initializers:
                        inner.register_initializer(ir.val(name, const_value=value.const_value))
                    node.replace_input_with(index, inner.initializers[name])
    for name, value in list(graph.initializers.items()):
        if not value.uses() and not value.is_graph_output():
            del graph.initializers[name]


def _copy_zero_points_into_subgraphs(graph: ir.Graph) -> None:
    """Have ONNX Runtime fold each `MatMulNBits`'s zero points into a constant of the node's graph.

    With the zero points in an outer graph, some versions give wrong results for a prepacked matrix
    of several blocks, without an error. 1.23 and 1.28 do, and 1.32 does not.
    """
    for inner in graph.subgraphs():
        for node in inner:
            if node.op_type != "MatMulNBits" or len(node.inputs) <= _ZERO_POINTS:
                continue
            value = node.inputs[_ZERO_POINTS]
            if value is not None and value.graph is not inner and value.dtype == ir.DataType.UINT8:
                copy = ir.node("BitwiseOr", [value, value])  # An Identity would only be removed.
                inner.insert_before(node, copy)
                node.replace_input_with(_ZERO_POINTS, copy.outputs[0])


def _shorten_names(graph: ir.Graph) -> None:
    """Replace the names of intermediate values with numbers, to make the file smaller.

    Node names keep their scopes, so they still say where a value comes from. An empty name marks
    an omitted output, and stays empty.
    """
    inner = (it for node in graph.all_nodes() for it in node.outputs if not it.is_graph_output())
    for number, value in enumerate(inner):
        value.name = value.name and f"v_{number}"


def _strip_annotations(graph: ir.Graph) -> _Types:
    """Remove node metadata, and the types and shapes of intermediate values.

    Returns the type and shape that each value had, by name.
    """
    values: list[ir.Value] = []
    for each in (graph, *graph.subgraphs()):
        values += [*each.inputs, *each.initializers.values()]
        values += [output for node in each for output in node.outputs]
    types = {item.name: (item.dtype, item.shape) for item in values if item.name and item.dtype}
    for node in graph.all_nodes():
        node.metadata_props.clear()
        for output in node.outputs:
            if not output.is_graph_output():
                output.type = output.shape = None
    return types


def _value_info(name: str, dtype: ir.DataType, shape: ir.Shape | None) -> onnx.ValueInfoProto:
    sizes = [size if isinstance(size, int) else None for size in shape or ()]
    return onnx.helper.make_tensor_value_info(name, dtype, sizes)


def _declare_captures(graph: onnx.GraphProto, types: _Types) -> set[str]:
    """Return the names of the outer values that `graph` reads, directly or in its subgraphs.

    On the way, declare the types of such values in the subgraphs of `BeamSearch` and
    `GreedySearch`. Before version 1.28, ONNX Runtime does not pass outer types into those
    subgraphs.
    """
    reads: set[str] = set()
    for node in graph.node:
        reads.update(node.input)
        for inner in _subgraphs(node):
            captured = _declare_captures(inner, types)
            reads |= captured
            if node.domain == "com.microsoft":
                inner.value_info.extend(
                    _value_info(name, *types[name]) for name in sorted(captured)
                )
    made = {output for node in graph.node for output in node.output}
    given = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    return reads - made - given - {""}


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH)
