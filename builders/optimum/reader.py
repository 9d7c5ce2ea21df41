"""Reads one ONNX file of an export as a graph at the bundle's opset. Its weights stay on disk."""

import functools
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weights import finite
from onnxbake.builders.optimum.operators import at_our_opset
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.models.exported.inline import release
from onnxbake.opening.mapping import referring_to

_FLOATS = (ir.DataType.FLOAT, ir.DataType.FLOAT16)
_Locate = Callable[[str], Path]
"""Maps the `location` of a tensor's external data to the path of that file."""


def read_graph(checkpoint: Checkpoint, file: str, *, portable: bool) -> ir.Graph:
    """Return the graph in `file`, or raise `BakeError` if it is damaged or cannot be baked."""
    checkpoint.fetch([file])
    path = checkpoint.path(file)
    try:
        proto = onnx.load_from_string(referring_to(path, alignment=1))
        if not proto.graph.node:
            raise ValueError("it holds no graph")
        graph = ir.serde.deserialize_model(at_our_opset(proto, file, portable=portable)).graph
        graph.sort()
        _check_values_are_defined(graph)
        _locate_weights(graph, functools.cache(functools.partial(_data_file, checkpoint, file)))
    except (ValueError, DecodeError, ir.serde.SerdeError) as error:
        raise BakeError(f"{path} is damaged ({one_line(error)}): download it again") from error
    _refuse_damaged_weights(graph)
    return graph


def _refuse_damaged_weights(graph: ir.Graph) -> None:
    """Refuse weights that hold NaN or infinity.

    Single values are exempt, since a graph may fill its attention mask with an infinity.
    """
    for each in (graph, *graph.subgraphs()):
        for name, value in each.initializers.items():
            tensor = value.const_value
            if tensor is not None and tensor.dtype in _FLOATS and tensor.size > 1:
                finite(tensor.numpy(), name)
                release(tensor)


def _check_values_are_defined(graph: ir.Graph) -> None:
    for value in [*graph.outputs, *(value for node in graph.all_nodes() for value in node.inputs)]:
        if value and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise ValueError(f"nothing computes {value.name}")


def _locate_weights(graph: ir.Graph, locate: _Locate) -> None:
    """Point external initializers at their files, and load tensor attributes that are external."""
    for each in (graph, *graph.subgraphs()):
        for value in each.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = _with_full_path(value.const_value, locate)
    for node in graph.all_nodes():
        for name, attribute in node.attributes.items():
            if isinstance(attribute.value, ir.ExternalTensor):
                tensors = [_with_full_path(attribute.value, locate)]
                (loaded,) = ir.external_data.convert_tensors_from_external(tensors)
                node.attributes[name] = ir.AttrTensor(name, loaded)


def _with_full_path(tensor: ir.ExternalTensor, locate: _Locate) -> ir.ExternalTensor:
    """Return `tensor` with the full path of its data file, after checking that its data fits."""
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
    """Fetch the external data file that `file` names as `location`, and return its path.

    Its content ends up in the bundle, so a location outside the export's folder is refused.
    Otherwise a model could copy any file on this machine into the bundle.
    """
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

    # Refuse a data file that is a link out of the folder, unless the model file is one too, as
    # both are in the Hugging Face cache.
    if is_inside(file) and not is_inside(data):
        raise outside
    return checkpoint.path(data)
