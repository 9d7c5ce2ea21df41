"""Reads enough of protobuf's wire format to walk through an ONNX file and skip its weights.

A protobuf library would copy every tensor, and would not say at which offset it is.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# The wire types, and the size in bytes of those that have a fixed one.
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    """One protobuf field, as offsets into `source`.

    Its tag begins at `start`, its value begins at `content`, and both are over at `end`.
    """

    source: memoryview
    number: int
    start: int
    content: int
    end: int

    @staticmethod
    def of_file(path: Path) -> "Field":
        """Returns a field whose value is the whole file, which is mapped and not read."""
        with path.open("rb") as file:
            source = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return Field(source, 0, 0, 0, len(source))

    @property
    def size(self) -> int:
        return self.end - self.content

    def whole(self) -> bytes:
        """Returns the field as it is encoded, with its tag."""
        return bytes(self.source[self.start : self.end])

    def value(self) -> bytes:
        return bytes(self.source[self.content : self.end])

    def fields(self) -> Iterator["Field"]:
        """Yields the fields of the message in this field. Raises ValueError if it is damaged."""
        source = self.source[: self.end]
        start = self.content
        while start < self.end:
            tag, content = _varint(source, start)
            number, wire_type = divmod(tag, 8)
            if number == 0:  # Without this, we would walk through zeros two bytes at a time.
                raise ValueError("it is not an ONNX file")
            if wire_type == _LENGTH_DELIMITED:
                size, content = _varint(source, content)
            elif wire_type == _VARINT:
                size = _varint(source, content)[1] - content
            elif (size := _FIXED_SIZES.get(wire_type, 0)) == 0:
                raise ValueError("it is not an ONNX file")
            if content + size > self.end:
                raise ValueError("it is cut short")
            yield Field(source, number, start, content, content + size)
            start = content + size


def length_delimited(number: int, content: bytes) -> bytes:
    """Encodes a field that holds a string or a message. Its number must be under 16."""
    head = [number << 3 | _LENGTH_DELIMITED]
    size = len(content)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content


def _varint(source: memoryview, start: int) -> tuple[int, int]:
    """Returns the value of the varint at `start`, and the offset that follows it."""
    value = 0
    for index, byte in enumerate(source[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("it is cut short")
