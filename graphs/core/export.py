"""Converts a traced graph to a `ModelProto` that is small and that ONNX Runtime 1.23 can load."""

import itertools

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from onnxbake.graphs.core.flow import subgraphs
from onnxbake.graphs.core.optimizer.constants import is_small
from onnxbake.graphs.core.optimizer.simplify import simplify

IR_VERSION = 10  # Newer ones are refused by ONNX Runtime's JavaScript packages.

_PREPACKED_INPUT = {
    **dict.fromkeys(("MatMul", "FusedMatMul", "Gemm", "MatMulNBits"), 1),
    **dict.fromkeys(("MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"), 1),
    "QGemm": 3,
}
"""The place of the input that each operator prepacks, if it is a constant."""

_Types = dict[str, tuple[ir.DataType, ir.Shape | None]]


def to_proto(graph: ir.Graph) -> onnx.ModelProto:
    """Return the model for `graph`, without unused nodes. This modifies `graph`."""
    return serialize(finish(graph))


def finish(graph: ir.Graph) -> ir.Model:
    """Give `graph` its final nodes and initializers, without reading a weight."""
    model = ir.Model(graph, ir_version=IR_VERSION, producer_name="onnxbake")
    simplify(model)
    _copy_small_constants_into_subgraphs(graph)
    _bring_weights_within_reach(graph)
    _prepack_only_with_scales(graph)
    passes.RemoveUnusedOpsetsPass()(model)
    return model


def serialize(model: ir.Model) -> onnx.ModelProto:
    """Convert a model that `finish` returned, which cannot be used afterwards."""
    _shorten_names(model.graph)
    types = _strip_annotations(model.graph)
    proto = ir.serde.serialize_model(model)
    _declare_captures(proto.graph, types)
    return proto


def _copy_small_constants_into_subgraphs(graph: ir.Graph) -> None:
    """Give each subgraph its own copy of the axes, shapes and scalars that it reads.

    Shape inference cannot read the value of an outer constant, and in ONNX Runtime 1.23 it then
    infers wrong shapes.
    """
    numbers = itertools.count()
    for inner in graph.subgraphs():
        copies: dict[ir.Value, ir.Value] = {}
        for node in inner:
            for index, value in enumerate(node.inputs):
                if value is None or not is_small(value):
                    continue
                if value not in copies:
                    copies[value] = ir.val(f"c_{next(numbers)}", const_value=value.const_value)
                    inner.register_initializer(copies[value])
                node.replace_input_with(index, copies[value])
    for name, value in list(graph.initializers.items()):
        if not value.uses() and not value.is_graph_output():
            del graph.initializers[name]


def _bring_weights_within_reach(graph: ir.Graph, parent: ir.Graph | None = None) -> None:
    """Have ONNX Runtime fold what a matmul prepacks into a constant of the node's own graph.

    A weight is prepacked only if it is in that graph or in its parent. The scales and zero points
    of a `MatMulNBits` must be in that graph itself, or else versions before 1.29 give wrong results
    without an error, or crash on ARM.
    """
    copies: dict[ir.Value, ir.Value] = {}
    for node in graph:
        for inner in subgraphs(node):
            _bring_weights_within_reach(inner, graph)
        if (first := _PREPACKED_INPUT.get(node.op_type)) is None:
            continue
        count = 3 if node.op_type == "MatMulNBits" else 1
        for place, value in enumerate(node.inputs[first : first + count], first):
            reach = (graph, parent) if place == first else (graph,)
            if value is None or value.graph in reach or not _is_constant(value):
                continue
            if value not in copies:
                copy = ir.node("Concat", [value], {"axis": 0})  # An Identity would only be removed.
                graph.insert_before(node, copy)
                copies[value] = copy.outputs[0]
            node.replace_input_with(place, copies[value])


def _prepack_only_with_scales(graph: ir.Graph) -> None:
    """Pass the weight of a `MatMulNBits` through an `Identity`, if its scales have to be folded.

    With graph optimizations off, nothing is folded. A constant weight would then be prepacked
    without its scales, and give zeros or crash. Only those optimizations remove the `Identity`.
    """
    for node in list(graph.all_nodes()):
        if node.op_type == "MatMulNBits" and any(it and it.producer() for it in node.inputs[2:4]):
            same = ir.node("Identity", [node.inputs[1]])
            node.prepend(same)
            node.replace_input_with(1, same.outputs[0])


def _is_constant(value: ir.Value) -> bool:
    """Return whether `value` is an initializer, or is made of initializers in a simple way."""
    node = value.producer()
    if node is None:
        return value.const_value is not None
    return node.op_type in ("Cast", "Mul", "Reshape", "Transpose") and all(
        map(_is_constant, filter(None, node.inputs))
    )


def _shorten_names(graph: ir.Graph) -> None:
    """Replace the names of intermediate values with numbers, to make the file smaller.

    Node names keep their scopes, so they still say where a value comes from. An empty name marks
    an omitted output, and stays empty.
    """
    inner = (it for node in graph.all_nodes() for it in node.outputs if not it.is_graph_output())
    for number, value in enumerate(inner):
        value.name = value.name and f"v_{number}"


def _strip_annotations(graph: ir.Graph) -> _Types:
    """Remove node metadata, and the types and shapes of all but inputs and outputs.

    Returns the type and shape that each value had, by name.
    """
    values: list[ir.Value] = []
    for each in (graph, *graph.subgraphs()):
        values += [*each.inputs, *each.initializers.values()]
        values += [output for node in each for output in node.outputs]
    types = {item.name: (item.dtype, item.shape) for item in values if item.name and item.dtype}
    for node in graph.all_nodes():
        node.metadata_props.clear()
    for value in values:
        if not value.is_graph_input() and not value.is_graph_output():
            value.type = value.shape = None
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
        for inner in (item.g for item in node.attribute if item.type == item.GRAPH):
            captured = _declare_captures(inner, types)
            reads |= captured
            if node.domain == "com.microsoft":
                inner.value_info.extend(
                    _value_info(name, *types[name]) for name in sorted(captured)
                )
    made = {output for node in graph.node for output in node.output}
    given = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    return reads - made - given - {""}
