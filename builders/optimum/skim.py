"""Parsing an ONNX file without reading its weights, which protobuf's own parser cannot do."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx

_SMALL = 2**10
"""Tensors under this many bytes are read, as some are shapes that the opset converter needs."""

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class _Field(NamedTuple):
    number: int
    whole: slice
    content: slice


def skim(path: Path) -> onnx.ModelProto:
    """The model, whose large weights are external data that lies in the file itself."""
    model = onnx.ModelProto()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for field in _fields(data, slice(0, len(data))):
            if field.number != model.GRAPH_FIELD_NUMBER:
                model.MergeFromString(data[field.whole])
                continue
            for inner in _fields(data, field.content):
                if inner.number == model.graph.INITIALIZER_FIELD_NUMBER:
                    _skim_tensor(data, inner.content, model.graph.initializer.add(), path.name)
                else:
                    model.graph.MergeFromString(data[inner.whole])
    return model


def _skim_tensor(data: mmap.mmap, span: slice, tensor: onnx.TensorProto, file: str) -> None:
    place = {}
    for number, whole, content in _fields(data, span):
        length = content.stop - content.start
        if number == tensor.RAW_DATA_FIELD_NUMBER and length >= _SMALL:
            place = {"location": file, "offset": content.start, "length": length}
        else:
            tensor.MergeFromString(data[whole])
    for key, value in place.items():
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key=key, value=str(value))


def _fields(data: mmap.mmap, span: slice) -> Iterator[_Field]:
    start = span.start
    while start < span.stop:
        tag, content = _varint(data, start)
        if (kind := tag & 7) == _SIZED:
            size, content = _varint(data, content)
        elif kind == _VARINT:
            size = _varint(data, content)[1] - content
        elif (size := _FIXED_SIZES.get(kind, 0)) == 0:
            raise ValueError("it is not an ONNX file")
        if (stop := content + size) > span.stop:
            raise ValueError("it is cut short")
        yield _Field(tag >> 3, slice(start, stop), slice(content, stop))
        start = stop


def _varint(data: mmap.mmap, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("it is cut short")
