"""The task `transcribe`: speech goes in, and its text comes out, in segments with their times."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError, TruncationWarning
from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.tasks.transcribe.parameters import PARAMETERS


class Transcribe(Task):
    name = "transcribe"
    method = "transcribe"
    text_inputs: ClassVar = {}
    other_data_inputs = ("audio",)
    main_output = "output"
    verifier_class = "TranscriptionVerifier"
    options = ("search", "precision", "shortlist", "defaults", "features", "draft")
    parameters = PARAMETERS
    exposed_by_default = tuple(PARAMETERS)

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("WhisperForConditionalGeneration")

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        raise InputError("a bundle of the task transcribe takes audio, and no text")

    def try_out(self, bundle: Bundle) -> None:
        """A beep is no silence, and so runs the model."""
        beep = np.pad(np.sin(np.arange(RATE // 4, dtype=np.float32) / 4), RATE // 4)
        brief: dict[str, Any] = (
            {"max_new_tokens": 4} if "max_new_tokens" in bundle.parameters else {}
        )
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):
            bundle.transcribe(beep, **brief)
