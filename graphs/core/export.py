"""From a traced graph to the model that is saved."""

from collections.abc import Iterator

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

IR_VERSION = 10  # Newer ones are refused by ONNX Runtime's JavaScript packages.


def to_proto(graph: ir.Graph) -> onnx.ModelProto:
    model = ir.Model(graph, ir_version=IR_VERSION, producer_name="onnxbake")
    passes.RemoveUnusedNodesPass()(model)
    passes.DeduplicateHashedInitializersPass()(model)
    passes.RemoveUnusedOpsetsPass()(model)
    types = _strip_annotations(graph)
    proto = ir.serde.serialize_model(model)
    _declare_captures(proto.graph, types)
    return proto


def _strip_annotations(graph: ir.Graph) -> dict[str, int]:
    """Drop what tracing noted on nodes and inner values, and return each value's element type."""
    values = list(graph.initializers.values())
    for each in (graph, *graph.subgraphs()):
        values += [*each.inputs, *(output for node in each for output in node.outputs)]
    types = {value.name: int(value.dtype) for value in values if value.name and value.dtype}
    for node in graph.all_nodes():
        node.metadata_props.clear()
        for output in node.outputs:
            if not output.is_graph_output():
                output.type = output.shape = None
    return types


def _declare_captures(graph: onnx.GraphProto, types: dict[str, int]) -> set[str]:
    """Return the outer values that `graph` reads, and declare them in search subgraphs.

    Before version 1.28, ONNX Runtime does not pass outer types into those subgraphs.
    """
    reads: set[str] = set()
    for node in graph.node:
        reads.update(node.input)
        for inner in _subgraphs(node):
            captured = _declare_captures(inner, types)
            reads |= captured
            if node.domain == "com.microsoft":
                inner.value_info.extend(
                    onnx.helper.make_tensor_value_info(name, types[name], None)
                    for name in sorted(captured)
                )
    own = {output for node in graph.node for output in node.output}
    return reads - own - {value.name for value in graph.input} - {""}


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH)
