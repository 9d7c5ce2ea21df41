"""Reads the samples of a WAV file. Mixing and resampling are left to the graph.

The standard `wave` module takes neither floats nor the µ-law of telephones. `Wav.java` and `wav.ts`
follow this file, and the shared cases hold all three to the same samples and errors.
"""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnxbake.errors import InputError
from onnxbake.tensors import Tensor

MAX_SAMPLES = 500_000_000
"""The graph's own limit. A longer file is refused before it is decoded."""

_CONVERT = "convert it with `ffmpeg -i INPUT -ac 1 -ar 16000 converted.wav`"
_RECOVER = "recover it with `ffmpeg -ignore_length 1 -i INPUT converted.wav`"
_JOIN = "join the first ones with `sox a.wav b.wav joined.wav`"
_SPLIT = "split it with `ffmpeg -i INPUT -ac 1 -ar 16000 -f segment -segment_time 3600 part%d.wav`"

_PCM, _FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_UNKNOWN_SIZE = 0x7FFF0000
"""A program that writes to a pipe cannot go back to the header. It says 0, or at least this."""


class Wav(NamedTuple):
    data: memoryview
    decode: Callable[[memoryview], Tensor]
    """Turns `data` into float samples, in which the channels take turns."""

    frames: int
    sampling_rate: int
    channels: int


def parse_wav(file: memoryview, name: str) -> Wav:
    """Reads only the headers of the `file`, which errors call `name`."""
    if not file:
        raise InputError(f"{name} is empty: copy or record it again")
    if _tag_at(file, 0) != b"RIFF" or _tag_at(file, 8) != b"WAVE":
        raise InputError(f"{name} is not a plain WAV file: {_CONVERT}")
    form, at = file[:0], 12
    while at + 8 <= len(file) and _tag_at(file, at) != b"data":
        if _tag_at(file, at) == b"fmt ":
            form = file[at + 8 : at + 8 + _size_at(file, at)]
        at = _after(file, at)
    if at + 8 > len(file) or len(form) < 16:
        raise InputError(f"{name} has a damaged WAV header: copy it again")

    encoding, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(form[24:26], "little")
    width = (bits + 7) // 8
    if (encoding, width) not in _DECODERS:
        raise InputError(f"{name} is not in PCM, float, A-law or mu-law: {_CONVERT}")
    if not 0 < frame_bytes == width * channels or not rate:
        raise InputError(f"{name} has an unusual or damaged WAV header: {_CONVERT}")
    frames = _data_size(file, at, rate * frame_bytes, name) // frame_bytes
    if frames * channels > MAX_SAMPLES:
        raise InputError(f"{name} has more than {MAX_SAMPLES} samples: {_SPLIT}")
    data = file[at + 8 : at + 8 + frames * frame_bytes]
    return Wav(data, _DECODERS[encoding, width], frames, rate, channels)


def _tag_at(file: memoryview, chunk: int) -> bytes:
    return bytes(file[chunk : chunk + 4])


def _size_at(file: memoryview, chunk: int) -> int:
    return int.from_bytes(file[chunk + 4 : chunk + 8], "little")


def _after(file: memoryview, chunk: int) -> int:
    """Where the next chunk starts."""
    size = _size_at(file, chunk)
    return chunk + 8 + size + size % 2


def _is_named(file: memoryview, chunk: int) -> bool:
    return bool(re.fullmatch(b"[ -~]{4}", _tag_at(file, chunk)))


def _data_size(file: memoryview, chunk: int, bytes_per_second: int, name: str) -> int:
    """The bytes of samples. Raises where the header is wrong, since speech would be lost."""
    size, present = _size_at(file, chunk), len(file) - chunk - 8
    if size == 0 or size >= _UNKNOWN_SIZE > present:
        return present
    if size > present:
        raise InputError(f"{name} is cut short: copy it again, or {_RECOVER}")
    at = following = _after(file, chunk)
    while _is_named(file, at):
        if _tag_at(file, at) in (b"RIFF", b"data"):
            raise InputError(f"{name} is several WAV files, end to end: {_JOIN}")
        at = _after(file, at)
    rest = len(file) - following
    is_chunk = _is_named(file, following) and _size_at(file, following) < rest
    if rest > bytes_per_second // 10 and not is_chunk:
        raise InputError(f"{name} has more samples than its header says: {_RECOVER}")
    return size


def _scaled(integers: Tensor, full_scale: int) -> Tensor:
    return np.multiply(integers, 1 / full_scale, dtype=np.float32)


def _of_three_bytes(data: memoryview) -> Tensor:
    widened = np.zeros((len(data) // 3, 4), np.uint8)
    widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
    return _scaled(widened.view("<i4").ravel(), 2**31)


def _mu_law(code: int) -> int:
    """The 16-bit sample of a byte, by the standard G.711."""
    exponent, mantissa = ~code >> 4 & 7, ~code & 15
    size = ((mantissa * 8 + 132) << exponent) - 132
    return size if code & 128 else -size


def _a_law(code: int) -> int:
    exponent, mantissa = (code ^ 0x55) >> 4 & 7, (code ^ 0x55) & 15
    size = (mantissa * 16 + 264) << (exponent - 1) if exponent else mantissa * 16 + 8
    return size if code & 128 else -size


def _by_table(sample_of: Callable[[int], int]) -> Callable[[memoryview], Tensor]:
    table = np.array([sample_of(code) / 2**15 for code in range(256)], np.float32)
    return lambda data: table[np.frombuffer(data, np.uint8)]


_DECODERS: dict[tuple[int, int], Callable[[memoryview], Tensor]] = {
    (_PCM, 1): _by_table(lambda code: (code - 128) * 256),
    (_PCM, 2): lambda data: _scaled(np.frombuffer(data, "<i2"), 2**15),
    (_PCM, 3): _of_three_bytes,
    (_PCM, 4): lambda data: _scaled(np.frombuffer(data, "<i4"), 2**31),
    (_FLOAT, 4): lambda data: np.frombuffer(data, "<f4").astype(np.float32),
    (_FLOAT, 8): lambda data: np.frombuffer(data, "<f8").astype(np.float32),
    (_A_LAW, 1): _by_table(_a_law),
    (_MU_LAW, 1): _by_table(_mu_law),
}
"""By the encoding, and the bytes of a sample."""
