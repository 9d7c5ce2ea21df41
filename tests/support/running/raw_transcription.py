"""Calls a bundle of the task transcribe by its tensors, with no wrapper."""

import functools
from typing import NamedTuple

import numpy as np

from onnxbake import tensors
from onnxbake.opening.session import open_session
from onnxbake.speech.transcript import read_seconds
from tests.support.running.raw_session import run_session

AS_TRANSFORMERS = {"silence_threshold": 0.0, "no_speech_threshold": 1.0}
"""With these, no window is passed over."""


class Heard(NamedTuple):
    output_ids: list
    segments: list
    """Each is (text, start, end)."""

    output: str
    language: str
    finish_reason: int
    position: float
    state: dict


@functools.cache
def _session(path):
    return open_session(path, threads=1)[0]


def hear(path, audio, state=None, **parameters):
    ready = {"audio": np.asarray(audio, np.float32), **(state or {})}
    outputs = run_session(_session(path), ready, **parameters)
    texts = tensors.from_utf8_rows(outputs["segment_utf8"])
    starts, ends = (read_seconds(outputs, name) for name in ("start", "end"))
    return Heard(
        outputs["output_ids"][0, 0].tolist(),
        list(zip(texts, starts, ends, strict=True)),
        *tensors.from_utf8_rows(outputs["output_utf8"][0]),
        *tensors.from_utf8_rows(outputs["spoken_language_utf8"]),
        outputs["finish_reason"].item(),
        round(outputs["position"].item(), 2),
        {name[len("next_") :]: x for name, x in outputs.items() if name.startswith("next_state.")},
    )
