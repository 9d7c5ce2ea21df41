"""Runs one piece of graph code on its own, in ONNX Runtime."""

import onnx_ir as ir
import onnxruntime

from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph


def traced(function, *inputs, threads=1, optimizes=True):
    """`inputs` are (dtype, rank) pairs. Returns a function from arrays to a list of arrays."""
    with model_graph("test") as graph:
        arrays = [
            add_input(f"in{n}", ir.DataType[dtype], list("abcd"[:rank]), "")
            for n, (dtype, rank) in enumerate(inputs)
        ]
        for n, array in enumerate(function(*arrays)):
            add_output(f"out{n}", array, list("abcd"[: array.ndim]), "")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(to_proto(graph).SerializeToString(), options)
    return lambda *values: session.run(None, {f"in{n}": v for n, v in enumerate(values)})
