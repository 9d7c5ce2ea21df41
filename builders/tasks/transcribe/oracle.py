"""Asks transformers what a recording says, as its user would."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.oracle_loading import users_model, users_tokenizer
from onnxbake.graphs.audio.parameters import RATE

_PASSED_ON = (
    *("max_new_tokens", "num_beams", "length_penalty", "repetition_penalty", "early_stopping"),
    *("no_repeat_ngram_size", "suppress_tokens", "begin_suppress_tokens", "language"),
    *("max_initial_timestamp_index", "no_speech_threshold", "logprob_threshold"),
)
"""The parameters that `GenerationConfig` has under the same name."""

_POSITIONS_A_SECOND = 50


class Segment(NamedTuple):
    text: str
    start: float
    end: float


class Expected(NamedTuple):
    """`segments` are as a bundle gives them: none is empty, and no time is past the end."""

    output_ids: list[int]
    segments: list[Segment]


class TranscriptionOracle:
    """Whisper's `generate` at fp32. It knows nothing of silence or of other sampling rates."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        import transformers

        self.model, self.caveats = users_model(checkpoint, "AutoModelForSpeechSeq2Seq")
        self._tokenizer = users_tokenizer(checkpoint, None)
        config = self.model.config
        # An adapter or a fine-tune may lack the extractor's file, and a bake refuses other values.
        seconds = config.max_source_positions // _POSITIONS_A_SECOND
        self._extractor = transformers.WhisperFeatureExtractor(
            config.num_mel_bins, chunk_length=seconds
        )

    def transcribe(self, samples: npt.NDArray[np.float32], values: Mapping[str, Any]) -> Expected:
        """`values` are the parameters that the user set or gave, under a bundle's names."""
        is_long = len(samples) > self._extractor.n_samples
        whole = {"truncation": False, "padding": "longest"} if is_long else {}
        features = self._extractor(samples, sampling_rate=RATE, return_tensors="pt", **whole)
        config = self._config(values, features.input_features.shape[-1])
        result = self.model.generate(
            input_features=features.input_features,
            generation_config=config,
            temperature=0.0,
            return_segments=True,
        )
        duration, segments = len(samples) / RATE, []
        for segment in result["segments"][0]:
            text = self._tokenizer.decode(segment["tokens"].tolist(), skip_special_tokens=True)
            start = max(float(segment["start"]), 0.0)
            times = (min(time, duration) for time in (start, max(start, float(segment["end"]))))
            segments += [Segment(text, *(round(time, 2) for time in times))] if text else []
        return Expected(result["sequences"][0].tolist(), segments)

    def _config(self, values: Mapping[str, Any], frames: int) -> Any:
        """The checkpoint's settings with those `values`."""
        config = deepcopy(self.model.generation_config)
        for name, value in values.items():
            if name in _PASSED_ON or value is None:
                setattr(config, name, None if value in ([], [-1]) else value)
        if isinstance(getattr(config, "language", None), list):
            config.language = config.language[0]
        if "translate" in values:
            config.task = "translate" if values["translate"] else "transcribe"
        if not getattr(config, "is_multilingual", True):
            config.language = config.task = None
        if "timestamps" in values:
            config.return_timestamps = bool(values["timestamps"])
        if frames > self._extractor.nb_max_frames:
            config.return_timestamps = True
        return config
