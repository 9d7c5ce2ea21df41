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


def referring_to(path: Path, alignment: int = ALIGNMENT) -> bytes:
    """Returns the serialized model, with references to `path` in place of its large tensors.

    It must be loaded with `path`'s folder as the folder of external data. Raises ValueError if the
    file is not an ONNX model.
    """

    def rewritten(message: Field, number: int, *deeper: int) -> bytes:
        """The numbers lead from `message` to a tensor's data, one for each level of nesting."""
        kept, reference = [], b""
        for field in message.fields():
            is_on_the_path = field.number == number and field.size >= SMALL
            if is_on_the_path and deeper:
                kept.append(length_delimited(number, rewritten(field, *deeper)))
            elif is_on_the_path and field.content % alignment == 0:
                reference = b"".join(_external_reference(path.name, field))
            else:
                kept.append(field.whole())
        return b"".join([*kept, reference])  # Last, to override the tensor's own `data_location`.

    return rewritten(Field.of_file(path), _GRAPH, _INITIALIZER, _RAW_DATA)


def _external_reference(location: str, data: Field) -> Iterator[bytes]:
    """Yields the TensorProto fields that say where in the file `data` is."""
    yield _IS_EXTERNAL
    entries = {"location": location, "offset": data.content, "length": data.size}
    for key, value in entries.items():
        entry = length_delimited(_KEY, key.encode()) + length_delimited(_VALUE, str(value).encode())
        yield length_delimited(_EXTERNAL_DATA, entry)
