"""Declares the inputs and outputs of the main graph. `axes` names a tensor's dimensions."""

import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import Array, DType, op

INFERRED_SHAPE = "inferred_shape"
"""The key in an output's `meta` of the shape that it had before its axes were named."""


def add_input(name: str, dtype: DType, axes: list[str], doc: str) -> Array:
    value = trace.builder().root.input(name, dtype, _shape(name, axes))
    value.doc_string = doc
    return Array(value)


def add_output(name: str, array: Array, axes: list[str], doc: str) -> None:
    """An output must be a value of its own, so only an array that is not gets copied."""
    is_own = array.value.producer() is not None and not array.value.is_graph_output()
    value = (array if is_own else op.Identity(array)).value
    value.meta[INFERRED_SHAPE], value.shape = value.shape, _shape(name, axes)
    value.doc_string = doc
    trace.builder().add_output(value, name)


def _shape(name: str, axes: list[str]) -> ir.Shape:
    """Prefix each dimension with the tensor's name.

    A runtime assumes that dimensions with the same name have the same size, which need not be so.
    """
    return ir.Shape([f"{name}_{axis}" for axis in axes])
