"""Turns what a caller gives as audio into the graph's input and its two parameters."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from onnxbake.errors import InputError
from onnxbake.speech.wav import Wav, parse_wav
from onnxbake.tensors import Tensor

Audio: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO | Tensor | Sequence[float]

_MAX_CHANNELS = 32


def read_audio(audio: Audio) -> tuple[Tensor, dict[str, int]]:
    """Returns the float samples, and the parameters that the audio itself settles."""
    if isinstance(audio, (str, os.PathLike)):
        wav = open_wav(Path(audio))
    elif isinstance(audio, (bytes, bytearray)):
        wav = parse_wav(memoryview(audio), "the audio")
    elif isinstance(audio, io.TextIOBase):
        raise InputError('the audio is a file that was opened for text: open it with "rb"')
    elif hasattr(audio, "read"):
        wav = parse_wav(memoryview(audio.read()), "the audio")
    else:
        return _from_array(audio)
    return wav.decode(wav.data), {"sampling_rate": wav.sampling_rate, "channels": wav.channels}


def open_wav(path: Path) -> Wav:
    """A file is mapped, so that a large one of another format is refused without being read."""
    try:
        can_map = path.is_file() and path.stat().st_size
        content: Any = np.memmap(path, mode="r") if can_map else path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return parse_wav(memoryview(content), str(path))


def _from_array(audio: object) -> tuple[Tensor, dict[str, int]]:
    expected = "audio must be one recording: a WAV file, or an array of floats or of int16"
    try:
        samples = np.asarray(audio)
    except ValueError:
        raise InputError(expected) from None
    if samples.dtype == np.int16:
        samples = samples / np.float32(2**15)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise InputError(f"{expected}, not {samples.dtype} of shape {samples.shape}")
    if samples.ndim == 2 and samples.shape[1] > _MAX_CHANNELS:
        problem = f"audio must have the shape (samples, channels), not {samples.shape}"
        raise InputError(f"{problem}: transpose it, and give one recording in a call")
    settled = {"channels": samples.shape[1]} if samples.ndim == 2 else {}
    return np.ascontiguousarray(samples, np.float32).ravel(), settled
