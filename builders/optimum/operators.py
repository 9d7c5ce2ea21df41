"""Converts an export to the bundle's opset, and refuses operators that a bundle cannot run."""

import functools
from collections.abc import Iterator

import onnx
import onnx.inliner
from onnxruntime.capi import _pybind_state as runtime

from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.core.trace import OPSETS

_OPSET = OPSETS[""]
_CONTRIB = "com.microsoft"
_HIDDEN_DOMAIN = "onnxbake.aside"
"""A temporary domain for nodes that ONNX's version converter must skip.

ONNX Runtime has some operators of its own in the standard domain, which the converter does not
know.
"""


def at_our_opset(model: onnx.ModelProto, file: str, *, portable: bool) -> onnx.ModelProto:
    """Return `model` at the bundle's opset, with its local functions inlined.

    `file` names the model in error messages.
    """
    versions = [item.version for item in model.opset_import if item.domain in ("", "ai.onnx")]
    if not versions:
        raise ValueError("it names no opset")
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for node in _nodes(model.graph):
        node.domain = "" if node.domain == "ai.onnx" else node.domain
        _check_operator(node, file, portable)
        if not node.domain and not onnx.defs.has(node.op_type, versions[0]):
            node.domain = _HIDDEN_DOMAIN
    model.opset_import.add(domain=_HIDDEN_DOMAIN, version=1)
    try:
        if versions[0] != _OPSET:
            model = onnx.version_converter.convert_version(model, _OPSET)
    except Exception as error:  # Its errors have no common base.
        raise BakeError(
            f"{file} cannot be converted from opset {versions[0]} to {_OPSET}"
            f" ({one_line(error)[-120:]}): export it again with --opset 18"
        ) from error
    for node in _nodes(model.graph):
        node.domain = "" if node.domain == _HIDDEN_DOMAIN else node.domain
    return model


def _check_operator(node: onnx.NodeProto, file: str, portable: bool) -> None:
    uses = f"{file} uses the operator {node.domain or 'ai.onnx'}.{node.op_type}"
    if (node.domain, node.op_type) not in _stock_operators():
        cure = "choose another --variant, or export the model again for the CPU"
        raise BakeError(f"{uses}, which a stock ONNX Runtime lacks: {cure}")
    if portable and (node.domain or not onnx.defs.has(node.op_type, _OPSET)):
        raise BakeError(
            f"{uses}, which is not standard: drop --portable, or choose another --variant"
        )


@functools.cache
def _stock_operators() -> set[tuple[str, str]]:
    """Return the (domain, name) of each operator that a stock ONNX Runtime runs on the CPU.

    All standard operators count, since one without a kernel may run as the function that defines
    it.
    """
    kernels = [k for k in runtime.get_all_opkernel_def() if k.provider == "CPUExecutionProvider"]
    standard = {("", schema.name) for schema in onnx.defs.get_all_schemas() if not schema.domain}
    return standard | {(k.domain, k.op_name) for k in kernels if k.domain in ("", _CONTRIB)}


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the nodes of `graph` and of all its subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from _nodes(attribute.g)
