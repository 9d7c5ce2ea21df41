"""Reading an ONNX file as a graph at our opset, whose weights stay on disk."""

import functools
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

import onnx_ir as ir
from google.protobuf.message import DecodeError

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weights import finite
from onnxbake.builders.optimum.operators import at_our_opset
from onnxbake.builders.optimum.skim import skim
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.models.exported.inline import release

_FLOATS = (ir.DataType.FLOAT, ir.DataType.FLOAT16)
_Locate = Callable[[str], Path]


def read_graph(checkpoint: Checkpoint, file: str, *, portable: bool) -> ir.Graph:
    checkpoint.fetch([file])
    path = checkpoint.path(file)
    try:
        proto = skim(path)
        if not proto.graph.node:
            raise ValueError("it holds no graph")
        graph = ir.serde.deserialize_model(at_our_opset(proto, file, portable=portable)).graph
        graph.sort()
        _check_links(graph)
        _locate_weights(graph, functools.cache(functools.partial(_data_file, checkpoint, file)))
    except (ValueError, DecodeError, ir.serde.SerdeError) as error:
        raise BakeError(f"{path} is damaged ({one_line(error)}): download it again") from error
    _refuse_damaged_weights(graph)
    return graph


def _refuse_damaged_weights(graph: ir.Graph) -> None:
    """A single infinity is no weight: a mask is filled with it."""
    for each in (graph, *graph.subgraphs()):
        for name, value in each.initializers.items():
            tensor = value.const_value
            if tensor is not None and tensor.dtype in _FLOATS and tensor.size > 1:
                finite(tensor.numpy(), name)
                release(tensor)


def _check_links(graph: ir.Graph) -> None:
    for value in [*graph.outputs, *(value for node in graph.all_nodes() for value in node.inputs)]:
        if value and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise ValueError(f"nothing computes {value.name}")


def _locate_weights(graph: ir.Graph, locate: _Locate) -> None:
    for each in (graph, *graph.subgraphs()):
        for value in each.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = _located(value.const_value, locate)
    for node in graph.all_nodes():
        for name, attribute in node.attributes.items():
            if isinstance(attribute.value, ir.ExternalTensor):
                tensors = [_located(attribute.value, locate)]
                (loaded,) = ir.external_data.convert_tensors_from_external(tensors)
                node.attributes[name] = ir.AttrTensor(name, loaded)


def _located(tensor: ir.ExternalTensor, locate: _Locate) -> ir.ExternalTensor:
    path, offset = locate(str(tensor.location)), tensor.offset or 0
    if offset < 0 or tensor.length not in (None, tensor.nbytes):
        raise ValueError(f"the data of {tensor.name} does not fit its shape")
    if offset + tensor.nbytes > path.stat().st_size:
        raise BakeError(f"{path} is cut short: copy or download it again")
    name = tensor.name or ""
    return ir.ExternalTensor(
        path, offset, tensor.nbytes, tensor.dtype, shape=tensor.shape, name=name
    )


def _data_file(checkpoint: Checkpoint, file: str, location: str) -> Path:
    """Whatever this names ends up in the bundle, so it must belong to the export."""
    outside = BakeError(
        f"{file} keeps weights in {location!r}, which is outside its folder: save it again with"
        " its data beside it"
    )
    as_on_windows = PureWindowsPath(location)
    if as_on_windows.anchor or ".." in as_on_windows.parts:
        raise outside
    data = str(PurePosixPath(file).parent.joinpath(*as_on_windows.parts))
    checkpoint.fetch([data])

    def is_inside(name: str) -> bool:
        return (checkpoint.folder / name).resolve().is_relative_to(checkpoint.folder.resolve())

    if is_inside(file) and not is_inside(data):  # In the hub's cache, both are links.
        raise outside
    return checkpoint.path(data)
