"""Writing a model with one weight in memory at a time, which protobuf's own writer cannot do."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

import onnx
import onnx_ir as ir

from onnxbake.errors import BakeError
from onnxbake.graphs.core.export import to_proto
from onnxbake.mapping import ALIGNMENT, SMALL

Tensors = Mapping[str, ir.TensorProtocol]
Offsets = dict[str, int]

_MAPPING_UNIT = 2**16
"""Windows maps files from multiples of this, and other systems from a divisor of it."""

_LENGTH_BYTES = 5


def split(graph: ir.Graph) -> tuple[onnx.ModelProto, Tensors]:
    """The model without its large tensors, and those tensors, still unread. Uses up `graph`."""
    large = {}
    for each in (graph, *graph.subgraphs()):
        for name, value in each.initializers.items():
            tensor = value.const_value
            if tensor is None or tensor.dtype == ir.DataType.STRING:
                continue
            if each is graph and tensor.nbytes >= SMALL:
                large[name], value.const_value = tensor, _stand_in(name, tensor)
            elif isinstance(tensor, ir.ExternalTensor):
                (value.const_value,) = ir.external_data.convert_tensors_from_external([tensor])
    try:
        model = to_proto(graph)
    except ir.serde.SerdeError as error:  # It wraps whatever reading a small weight has raised.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, BakeError):
            cause = cause.__cause__
        raise cause or error from None
    for index in reversed(range(len(model.graph.initializer))):
        if model.graph.initializer[index].name in large:
            del model.graph.initializer[index]
    return model, {name: tensor for name, tensor in large.items() if name in graph.initializers}


def write_whole(file: BinaryIO, model: onnx.ModelProto, tensors: Tensors) -> None:
    """Write an ordinary ONNX file."""
    fields = {field.name: value for field, value in model.ListFields()}
    graph, metadata = fields.pop("graph"), fields.pop("metadata_props")
    file.write(onnx.ModelProto(**fields).SerializeToString())
    with _field(file, onnx.ModelProto.GRAPH_FIELD_NUMBER):
        file.write(graph.SerializeToString())
        for name, tensor in tensors.items():
            with _field(file, onnx.GraphProto.INITIALIZER_FIELD_NUMBER):
                file.write(_without_data(name, tensor).SerializeToString())
                with _field(file, onnx.TensorProto.DOC_STRING_FIELD_NUMBER):  # Aligns the data.
                    file.write(b" " * (-(file.tell() + 1 + _LENGTH_BYTES) % ALIGNMENT))
                with _field(file, onnx.TensorProto.RAW_DATA_FIELD_NUMBER):
                    file.write(_read(tensor))
    file.write(onnx.ModelProto(metadata_props=metadata).SerializeToString())


def write_data(file: BinaryIO, tensors: Tensors) -> tuple[Offsets, str]:
    """Write an external data file. Returns the offsets, and the checksum that ends the file."""
    offsets, checksum = {}, 0
    for name, tensor in tensors.items():
        file.write(bytes(-file.tell() % _MAPPING_UNIT))
        offsets[name], content = file.tell(), _read(tensor)
        file.write(content)
        checksum = zlib.crc32(content, checksum)
        del content
    stamp = f"{checksum:08x}"
    file.write(stamp.encode())
    return offsets, stamp


def referring(model: onnx.ModelProto, tensors: Tensors, file: str, at: Offsets) -> onnx.ModelProto:
    """A copy of `model` that reads `tensors` from a file beside it."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for name, tensor in tensors.items():
        reference = _without_data(name, tensor)
        reference.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": file, "offset": at[name], "length": tensor.nbytes}.items():
            reference.external_data.add(key=key, value=str(value))
        copy.graph.initializer.append(reference)
    return copy


def _stand_in(name: str, tensor: ir.TensorProtocol) -> ir.ExternalTensor:
    shape = ir.Shape(tensor.shape.numpy())
    return ir.ExternalTensor("", 0, 0, tensor.dtype, shape=shape, name=name)


def _without_data(name: str, tensor: ir.TensorProtocol) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, data_type=tensor.dtype, dims=tensor.shape.numpy())


def _read(tensor: ir.TensorProtocol) -> bytes:
    content = tensor.tobytes()
    if isinstance(tensor, ir.ExternalTensor):
        tensor.release()
    assert len(content) == tensor.nbytes, f"{tensor.name} is not of its declared type and shape"
    return content


@contextmanager
def _field(file: BinaryIO, number: int) -> Iterator[None]:
    """What the block writes becomes a protobuf field, whose number must be under 16."""
    file.write(bytes([number << 3 | 2]) + bytes(_LENGTH_BYTES))
    start = file.tell()
    yield
    end = file.tell()
    *more, last = ((end - start) >> 7 * digit & 0x7F for digit in range(_LENGTH_BYTES))
    file.seek(start - _LENGTH_BYTES)
    file.write(bytes([*(0x80 | digit for digit in more), last]))  # A varint of fixed width.
    file.seek(end)
