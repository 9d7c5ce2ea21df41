"""The checksum at the start of a bundle, by which a wrapper recognizes a damaged file.

The header is valid protobuf: an IR version, which the model's own replaces, and one entry of
metadata. A tool that saves the model again writes the fields in another order, so its file has no
header, rather than a wrong one.
"""

import os
import re
import zlib
from typing import BinaryIO, NamedTuple

HEADER_BYTES = 64

_START = b"\x08\x0a\x72\x3c\x0a\x11onnxbake_checksum\x12\x27"
_HEADER = re.compile(re.escape(_START) + rb"crc32=([0-9a-f]{8}) bytes=([0-9]{18})")
_CHUNK_BYTES = 2**18


class Checksum(NamedTuple):
    """The CRC-32 of all that follows the header, and the size of the whole file."""

    crc32: int
    size: int

    def header(self) -> bytes:
        return _START + f"crc32={self.crc32:08x} bytes={self.size:018}".encode()


def stored_in(file: BinaryIO) -> Checksum | None:
    """Returns what the header says. A bundle baked before 0.3.0 has none."""
    file.seek(0)
    found = _HEADER.fullmatch(file.read(HEADER_BYTES))
    return Checksum(int(found[1], 16), int(found[2])) if found else None


def crc32_of(file: BinaryIO, start: int = 0) -> int:
    """Returns the CRC-32 of the bytes from `start` to the end, in constant memory."""
    crc32 = 0
    while chunk := _read_at(file, start):
        crc32, start = zlib.crc32(chunk, crc32), start + len(chunk)
    return crc32


def _read_at(file: BinaryIO, offset: int) -> bytes:
    """Forked processes share a file's position, so only Windows, with no fork, uses it."""
    if hasattr(os, "pread"):
        return os.pread(file.fileno(), _CHUNK_BYTES, offset)
    file.seek(offset)
    return file.read(_CHUNK_BYTES)
