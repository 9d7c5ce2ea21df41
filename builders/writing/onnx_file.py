"""Writes an ONNX model with one weight in memory at a time, which protobuf's writer cannot do.

`split` separates the large tensors from the model, and protobuf serializes the rest as usual.
`write_whole` then appends the tensors to the same file, as protobuf fields that it encodes itself.
For a model over protobuf's limit of 2 GiB, `write_data` puts them in an external data file
instead, and `with_external_data` makes the model that refers to it.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import onnx
import onnx_ir as ir

from onnxbake.errors import BakeError
from onnxbake.graphs.core.export import finish, serialize
from onnxbake.graphs.core.optimizer.constants import MAX_SMALL_SIZE
from onnxbake.opening.checksum import HEADER_BYTES, Checksum, crc32_of
from onnxbake.opening.mapping import ALIGNMENT, SMALL

Tensors = Mapping[str, ir.TensorProtocol]
Named = tuple[str, ir.TensorProtocol]
Places = dict[str, int | bytes]
"""Each tensor's offset in a data file, or its content if it is so small as to stay in the model."""

_MMAP_ALIGNMENT = 2**16
"""Windows memory-maps files at multiples of this offset, and other systems at a divisor of it."""

_LENGTH_BYTES = 5
"""The fixed size of a field's length, so that room for it can be left before it is known."""


def split(graph: ir.Graph) -> tuple[onnx.ModelProto, Tensors]:
    """Return the model without its weights and large tables, and those by name, still unread.

    A small part of a weight, such as its scales, waits too. Reading it would quantize the whole
    matrix, which would then stay in memory until its turn came.

    This modifies `graph`, which cannot be used afterwards.
    """
    finished, large = finish(graph), {}
    for each in (graph, *graph.subgraphs()):
        for name, value in each.initializers.items():
            tensor = value.const_value
            if tensor is None or tensor.dtype == ir.DataType.STRING:
                continue
            if (smaller := _as_varints(tensor)) is not None:
                value.const_value = smaller
            elif each is graph and (tensor.nbytes >= SMALL or isinstance(tensor, ir.LazyTensor)):
                large[name], value.const_value = tensor, _placeholder(name, tensor)
            elif isinstance(tensor, ir.ExternalTensor):
                (value.const_value,) = ir.external_data.convert_tensors_from_external([tensor])
    try:
        model = serialize(finished)
    except ir.serde.SerdeError as error:
        # Small weights are read here, and onnx-ir wraps any `BakeError` that reading one raises.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, BakeError):
            cause = cause.__cause__
        raise cause or error from None
    for index in reversed(range(len(model.graph.initializer))):
        if model.graph.initializer[index].name in large:
            del model.graph.initializer[index]
    return model, large


@contextmanager
def with_checksum(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file to write a model to, and then fill in the checksum that it starts with."""
    with path.open("w+b") as file:
        file.write(bytes(HEADER_BYTES))
        yield file
        file.flush()
        size = file.tell()
        header = Checksum(crc32_of(file, HEADER_BYTES), size).header()
        file.seek(0)
        file.write(header)


def write_whole(file: BinaryIO, model: onnx.ModelProto, tensors: Iterable[Named]) -> None:
    """Write the model and its tensors as one ordinary ONNX file.

    Each tensor's data starts at a multiple of `ALIGNMENT`, so that it can be memory-mapped in
    place. The metadata comes last, where a wrapper can find it without parsing the graph.
    """
    fields = {field.name: value for field, value in model.ListFields()}
    graph, metadata = fields.pop("graph"), fields.pop("metadata_props")
    file.write(onnx.ModelProto(**fields).SerializeToString())
    with _field(file, onnx.ModelProto.GRAPH_FIELD_NUMBER):
        file.write(graph.SerializeToString())
        for name, tensor in tensors:
            with _field(file, onnx.GraphProto.INITIALIZER_FIELD_NUMBER):
                file.write(_without_data(name, tensor).SerializeToString())
                # A doc string of spaces aligns the data, which follows its own tag and length.
                with _field(file, onnx.TensorProto.DOC_STRING_FIELD_NUMBER):
                    file.write(b" " * (-(file.tell() + 1 + _LENGTH_BYTES) % ALIGNMENT))
                with _field(file, onnx.TensorProto.RAW_DATA_FIELD_NUMBER):
                    file.write(_read(tensor))
    file.write(onnx.ModelProto(metadata_props=metadata).SerializeToString())


def write_data(file: BinaryIO, tensors: Iterable[Named]) -> tuple[Places, str, str]:
    """Write an external data file, and return the tensors' places, its stamp and its CRC-32.

    The stamp ends the file, and is a checksum of all before it. The bundle's metadata holds it
    too, so that a wrapper can recognize a data file from another bake without reading all of it.
    """
    places: Places = {}
    checksum = 0
    for name, tensor in tensors:
        if tensor.nbytes < SMALL:
            places[name] = _read(tensor)
            continue
        padding = bytes(-file.tell() % _MMAP_ALIGNMENT)
        file.write(padding)
        places[name] = file.tell()
        content = _read(tensor)
        file.write(content)
        checksum = zlib.crc32(content, zlib.crc32(padding, checksum))
        del content  # Free this tensor before the next one is read.
    stamp = f"{checksum:08x}"
    file.write(stamp.encode())
    return places, stamp, f"{zlib.crc32(stamp.encode(), checksum):08x}"


def with_external_data(
    model: onnx.ModelProto, tensors: Tensors, file: str, places: Places
) -> onnx.ModelProto:
    """Return a copy of `model` that reads `tensors` from the data file named `file` beside it."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for name, tensor in tensors.items():
        proto, place = _without_data(name, tensor), places[name]
        if isinstance(place, bytes):
            proto.raw_data = place
        else:
            proto.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": file, "offset": place, "length": tensor.nbytes}.items():
                proto.external_data.add(key=key, value=str(value))
        copy.graph.initializer.append(proto)
    return copy


def _as_varints(tensor: ir.TensorProtocol) -> ir.TensorProtocol | None:
    """Return a table of int64 with only the bytes that each value needs, if that makes it smaller.

    A narrower type would be as small, but the runtime would have to fold its `Cast` at every load.
    """
    if not isinstance(tensor, ir.Tensor) or tensor.dtype != ir.DataType.INT64:
        return None
    if tensor.size <= MAX_SMALL_SIZE:  # There are many of these, and they would gain little.
        return None
    proto = _without_data("", tensor)
    proto.int64_data.extend(tensor.numpy().ravel().tolist())
    return ir.serde.TensorProtoTensor(proto) if proto.ByteSize() < tensor.nbytes else None


def _placeholder(name: str, tensor: ir.TensorProtocol) -> ir.ExternalTensor:
    """Return a tensor of the same type and shape that serializes without any data."""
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
    """Make what the `with` block writes the content of a length-delimited protobuf field.

    The length is filled in afterwards. `number` must be under 16, so that the tag is one byte.
    """
    file.write(bytes([number << 3 | 2]) + bytes(_LENGTH_BYTES))
    start = file.tell()
    yield
    end = file.tell()
    # A varint has 7 bits per byte, lowest first, and the top bit set in all bytes but the last.
    *more, last = ((end - start) >> 7 * digit & 0x7F for digit in range(_LENGTH_BYTES))
    file.seek(start - _LENGTH_BYTES)
    file.write(bytes([*(0x80 | digit for digit in more), last]))
    file.seek(end)
