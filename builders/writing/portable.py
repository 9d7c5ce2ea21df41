"""Checks what `--portable` promises: a valid file of `ai.onnx` operators and common types."""

from pathlib import Path

import onnx
import onnx_ir as ir

from onnxbake.errors import BakeError, one_line

_BANNED_TYPES = (ir.DataType.STRING, ir.DataType.DOUBLE, ir.DataType.INT16, ir.DataType.UINT16)
"""The tensor types that onnxruntime-web/webgpu lacks."""


def check_portable(path: Path) -> None:
    """Raise `BakeError` unless the bundle at `path` is portable.

    This looks at every node and value, in subgraphs too, with the types that ONNX infers.
    """
    cure = "bake with --search loop instead, or from the checkpoint if this is an Optimum export"
    proto = onnx.load(path, "protobuf", load_external_data=False)
    graph = ir.from_proto(onnx.shape_inference.infer_shapes(proto)).graph
    nodes = list(graph.all_nodes())
    found = {
        f"{node.domain}.{node.op_type}".lstrip(".")
        for node in nodes
        if node.domain or not onnx.defs.has(node.op_type, graph.opset_imports[""])
    }
    types = {value.dtype for node in nodes for value in (*node.inputs, *node.outputs) if value}
    found |= {f"{dtype.name.lower()} tensors" for dtype in _BANNED_TYPES if dtype in types}
    if found:
        raise BakeError(f"a portable bundle cannot have {', '.join(sorted(found))}: {cure}")
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise BakeError(f"ONNX's checker refuses the bundle ({one_line(error)}): {cure}") from error
