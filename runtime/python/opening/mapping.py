"""Lets ONNX Runtime memory-map a bundle's weights, of which it would otherwise hold two copies.

ONNX Runtime maps only the tensors that a model marks as external data. So we give it a copy of the
model in which each large tensor is replaced by an external-data reference. That reference points
back into the bundle's own file, at the offset where the tensor's bytes already are.
"""

from collections.abc import Iterator
from pathlib import Path

from onnxbake.opening.wire import Field, length_delimited

SMALL = 2**14
"""Tensors under this many bytes stay with the graph, where shape inference can read them."""

ALIGNMENT = 64
"""A bake aligns every larger tensor to this many bytes, and only aligned tensors are mapped.

In a file that another tool has saved again, few tensors are still aligned.
"""

# Field numbers from onnx.proto.
_GRAPH = 7  # In ModelProto.
_INITIALIZER = 5  # In GraphProto.
_RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 9, 13, 14  # In TensorProto.
_KEY, _VALUE = 1, 2  # In StringStringEntryProto.

_IS_EXTERNAL = bytes([_DATA_LOCATION << 3, 1])  # The encoding of `data_location = EXTERNAL`.


def referring_to(path: Path) -> bytes:
    """Returns the serialized model, with references to `path` in place of its large tensors.

    It must be loaded with `path`'s folder as the folder of external data. Raises ValueError if the
    file is not an ONNX model.
    """
    field_path = [_GRAPH, _INITIALIZER, _RAW_DATA]
    return b"".join(_replace_raw_data(Field.of_file(path), field_path, path.name))


def _replace_raw_data(message: Field, field_path: list[int], location: str) -> Iterator[bytes]:
    """Yields the fields of `message`, with the large data at `field_path` made a reference.

    `field_path` has one field number for each level of nesting. `location` is the file's name.
    """
    number, *deeper = field_path
    for field in message.fields():
        is_on_the_path = field.number == number and field.size >= SMALL
        if is_on_the_path and deeper:
            yield length_delimited(number, b"".join(_replace_raw_data(field, deeper, location)))
        elif is_on_the_path and field.content % ALIGNMENT == 0:
            yield from _external_reference(location, field)
        else:
            yield field.whole()


def _external_reference(location: str, data: Field) -> Iterator[bytes]:
    """Yields the TensorProto fields that say where in the file `data` is."""
    yield _IS_EXTERNAL
    entries = {"location": location, "offset": data.content, "length": data.size}
    for key, value in entries.items():
        entry = length_delimited(_KEY, key.encode()) + length_delimited(_VALUE, str(value).encode())
        yield length_delimited(_EXTERNAL_DATA, entry)
