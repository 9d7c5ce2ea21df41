"""An export's operators: refusing those that a bundle cannot hold, and converting the others."""

import functools
from collections.abc import Iterator

import onnx
import onnx.inliner
from onnxruntime.capi import _pybind_state as runtime

from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.core.trace import OPSETS

_OPSET, _CONTRIB = OPSETS[""], "com.microsoft"
_ASIDE = "onnxbake.aside"
"""ONNX Runtime has operators of its own in the standard domain, which the converter must skip."""


def at_our_opset(model: onnx.ModelProto, file: str, *, portable: bool) -> onnx.ModelProto:
    versions = [item.version for item in model.opset_import if item.domain in ("", "ai.onnx")]
    if not versions:
        raise ValueError("it names no opset")
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for node in _nodes(model.graph):
        node.domain = "" if node.domain == "ai.onnx" else node.domain
        _check(node, file, portable)
        if not node.domain and not onnx.defs.has(node.op_type, versions[0]):
            node.domain = _ASIDE
    model.opset_import.add(domain=_ASIDE, version=1)
    try:
        if versions[0] != _OPSET:
            model = onnx.version_converter.convert_version(model, _OPSET)
    except Exception as error:  # Its errors have no common base.
        raise BakeError(
            f"{file} cannot be converted from opset {versions[0]} to {_OPSET}"
            f" ({one_line(error)[-120:]}): export it again with --opset 18"
        ) from error
    for node in _nodes(model.graph):
        node.domain = "" if node.domain == _ASIDE else node.domain
    return model


def _check(node: onnx.NodeProto, file: str, portable: bool) -> None:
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
    """A standard operator may have no kernel, and be run as the function that defines it."""
    kernels = [k for k in runtime.get_all_opkernel_def() if k.provider == "CPUExecutionProvider"]
    standard = {("", schema.name) for schema in onnx.defs.get_all_schemas() if not schema.domain}
    return standard | {(k.domain, k.op_name) for k in kernels if k.domain in ("", _CONTRIB)}


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from _nodes(attribute.g)
