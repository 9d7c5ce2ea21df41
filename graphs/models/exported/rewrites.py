"""Changes to an exported graph that leave its results as they are."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from onnxbake.graphs.core.export import IR_VERSION
from onnxbake.graphs.models.exported.inline import release

USE_CACHE_BRANCH = "use_cache_branch"
"""The input of a merged decoder that chooses between its two graphs."""


def branch(merged: ir.Graph, *, cached: bool) -> ir.Graph:
    """Return the branch of a merged decoder that has a cache, or the other, as a plain graph.

    Inside the `If`, ONNX Runtime would not prepack its weights.
    """
    graph = merged.clone()
    for node in list(graph):
        if node.op_type == "If" and node.inputs[0] and node.inputs[0].name == USE_CACHE_BRANCH:
            taken = node.attributes["then_branch" if cached else "else_branch"].as_graph()
            nodes, results = list(taken), list(taken.outputs)
            weights = list(taken.initializers.values())
            taken.outputs.clear()
            taken.initializers.clear()
            taken.remove(nodes)
            for value in weights:
                value.name = f"{taken.name}/{value.name}"
                graph.register_initializer(value)
            copies = [ir.node("Identity", [value]) for value in results]
            outputs = [copy.outputs[0] for copy in copies]
            ir.convenience.replace_nodes_and_values(
                graph, node, [node], nodes + copies, node.outputs, outputs
            )
    return graph


def tie_head_to_embedding(graph: ir.Graph) -> None:
    """Where a matmul's weight is an embedding transposed, read the embedding, to store it once."""
    tables = [node.inputs[0] for node in graph if node.op_type == "Gather"]
    tables = [table for table in tables if table and table.const_value is not None]
    for node in list(graph):
        if node.op_type != "MatMul":
            continue
        x, matrix = node.inputs
        if table := next((t for t in tables if t and matrix and _is_transposed(t, matrix)), None):
            tape = ir.tape.Tape()
            product = tape.op("Gemm", [tape.op("Flatten", [x], {"axis": -1}), table], {"transB": 1})
            sizes = [tape.op("Shape", [x], {"end": -1}), tape.op("Shape", [table], {"end": 1})]
            result = tape.op("Reshape", [product, tape.op("Concat", sizes, {"axis": 0})])
            ir.convenience.replace_nodes_and_values(
                graph, node, [node], tape.nodes, node.outputs, [result]
            )


def widen_exponents(graph: ir.Graph) -> None:
    """Make float16 exponents float32, or ONNX Runtime 1.23 fails to load an RMS norm."""
    for node in list(graph):
        exponent = node.inputs[1] if node.op_type == "Pow" else None
        tensor = ir.convenience.get_const_tensor(exponent) if exponent else None
        if tensor is not None and tensor.dtype == ir.DataType.FLOAT16:
            wide = ir.node("Constant", [], {"value": ir.tensor(tensor.numpy().astype(np.float32))})
            graph.insert_before(node, wide)
            node.replace_input_with(1, wide.outputs[0])


def make_names_unique(graph: ir.Graph) -> None:
    """Give every value a name of its own. Inputs and outputs keep theirs."""
    passes.NameFixPass()(ir.Model(graph, ir_version=IR_VERSION))


def _is_transposed(table: ir.Value, matrix: ir.Value) -> bool:
    rows, columns = table.const_value, matrix.const_value
    if rows is None or len(rows.shape) != 2:
        return False
    if (node := matrix.producer()) and node.op_type == "Transpose":
        return node.inputs[0] is table and list(node.attributes.get_ints("perm", [1, 0])) == [1, 0]
    if columns is None or (columns.dtype, columns.shape[::-1]) != (rows.dtype, rows.shape[:]):
        return False
    equal = np.array_equal(rows.numpy(), columns.numpy().T)
    release(rows)
    release(columns)
    return equal
