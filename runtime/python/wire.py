"""Protobuf's wire format, as far as it takes to walk an ONNX file and skip its weights."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    """It lies in `source` from `start` to `end`, with its value from `content` on."""

    source: memoryview
    number: int
    start: int
    content: int
    end: int

    @staticmethod
    def of_file(path: Path) -> "Field":
        with path.open("rb") as file:
            source = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return Field(source, 0, 0, 0, len(source))

    @property
    def size(self) -> int:
        return self.end - self.content

    def whole(self) -> bytes:
        return bytes(self.source[self.start : self.end])

    def fields(self) -> Iterator["Field"]:
        """Those of the message that is its value. Raises ValueError if that is damaged."""
        source, start = self.source[: self.end], self.content
        while start < self.end:
            tag, content = _varint(source, start)
            number, kind = divmod(tag, 8)
            if kind == _SIZED:
                size, content = _varint(source, content)
            elif kind == _VARINT:
                size = _varint(source, content)[1] - content
            elif (size := _FIXED_SIZES.get(kind, 0)) == 0:
                raise ValueError("it is not an ONNX file")
            if content + size > self.end:
                raise ValueError("it is cut short")
            yield Field(source, number, start, content, content + size)
            start = content + size


def sized(number: int, content: bytes) -> bytes:
    """A field that holds a string or a message. Its number must be under 16."""
    head, size = [number << 3 | _SIZED], len(content)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content


def _varint(source: memoryview, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for place, byte in enumerate(source[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise ValueError("it is cut short")
