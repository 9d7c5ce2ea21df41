"""The inputs and outputs of the main graph."""

import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import Array, DType, op


def add_input(name: str, dtype: DType, axes: list[str], doc: str) -> Array:
    value = trace.builder().root.input(name, dtype, _shape(name, axes))
    value.doc_string = doc
    return Array(value)


def add_output(name: str, array: Array, axes: list[str], doc: str) -> None:
    value = op.Identity(array).value
    value.shape = _shape(name, axes)
    value.doc_string = doc
    trace.builder().add_output(value, name)


def _shape(name: str, axes: list[str]) -> ir.Shape:
    """Each dimension has a name of its own: a runtime takes equal names for equal sizes."""
    return ir.Shape([f"{name}_{axis}" for axis in axes])
