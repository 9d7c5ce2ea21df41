"""Asks transformers what a recording says, as its user would."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.oracle_loading import users_model, users_tokenizer
from onnxbake.errors import OnnxbakeError
from onnxbake.graphs.audio.parameters import RATE

_PASSED_ON = (
    *("max_new_tokens", "num_beams", "length_penalty", "repetition_penalty", "early_stopping"),
    *("no_repeat_ngram_size", "suppress_tokens", "begin_suppress_tokens", "language"),
    *("max_initial_timestamp_index", "no_speech_threshold", "logprob_threshold"),
)
"""The parameters that `GenerationConfig` has under the same name."""

_POSITIONS_A_SECOND = 50
_LONGEST_PROMPT = 4

Samples: TypeAlias = npt.NDArray[np.float32]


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
        if not hasattr(self.model.generation_config, "is_multilingual"):
            problem = f"{checkpoint.name} has an outdated generation_config.json, or none"
            cure = "copy that of the OpenAI model which it was trained from"
            raise OnnxbakeError(f"{problem}, so transformers cannot time or detect: {cure}")
        # An adapter or a fine-tune may lack the extractor's file, and a bake refuses other values.
        seconds = config.max_source_positions // _POSITIONS_A_SECOND
        self._extractor = transformers.WhisperFeatureExtractor(
            config.num_mel_bins, chunk_length=seconds
        )

    def transcribe(self, samples: Samples, values: Mapping[str, Any]) -> Expected:
        """`values` are the parameters that the user set or gave, under a bundle's names."""
        result = self._generate(samples, values, return_segments=True)
        duration, segments = len(samples) / RATE, []
        for segment in result["segments"][0]:
            text = self._tokenizer.decode(segment["tokens"].tolist(), skip_special_tokens=True)
            start = max(float(segment["start"]), 0.0)
            times = (min(time, duration) for time in (start, max(start, float(segment["end"]))))
            segments += [Segment(text, *map(_hundredths, times))] if text else []
        return Expected(result["sequences"][0].tolist(), segments)

    def agreements(self, samples: Samples, ids: list[int], values: Mapping[str, Any]) -> list[bool]:
        """Whether a greedy search of one window would pick each of the `ids` after those before."""
        import transformers

        agreements: list[bool] = []

        def follow(_history: Any, scores: Any) -> Any:
            token = ids[len(agreements)]
            agreements.append(int(scores[0].argmax()) == token)
            scores = scores.new_full(scores.shape, -np.inf)
            scores[0, token] = 0
            return scores

        if ids := ids[: self.model.config.max_target_positions - _LONGEST_PROMPT]:
            processors = transformers.LogitsProcessorList([follow])
            values = {**values, "max_new_tokens": len(ids), "no_speech_threshold": None}
            self._generate(
                samples, values, logits_processor=processors, force_unique_generate_call=True
            )
        return agreements

    def _generate(self, samples: Samples, values: Mapping[str, Any], **options: object) -> Any:
        is_long = len(samples) > self._extractor.n_samples
        whole = {"truncation": False, "padding": "longest"} if is_long else {}
        features = self._extractor(samples, sampling_rate=RATE, return_tensors="pt", **whole)
        config = self._config(values)
        if features.input_features.shape[-1] > self._extractor.nb_max_frames:
            config.return_timestamps = True
        return self.model.generate(
            input_features=features.input_features,
            generation_config=config,
            temperature=0.0,
            # Only as an argument does this make `generate` keep the scores that it then reads.
            logprob_threshold=getattr(config, "logprob_threshold", None),
            **options,
        )

    def _config(self, values: Mapping[str, Any]) -> Any:
        """The checkpoint's settings with those `values`, and without what transformers refuses."""
        config = deepcopy(self.model.generation_config)
        for name, value in values.items():
            if name in _PASSED_ON or value is None:
                setattr(config, name, None if value in ([], [-1], [""]) else value)
        if isinstance(getattr(config, "language", None), list):
            config.language = config.language[0]
        if "timestamps" in values:
            config.return_timestamps = bool(values["timestamps"])
        if "translate" in values:
            config.task = "translate" if values["translate"] else "transcribe"
        elif not getattr(config, "task", None) and not self._has_forced_ids(config):
            config.task = "transcribe"  # transformers would leave the task out of the prompt.
        if not config.is_multilingual:
            config.language = config.task = None
        judges_windows = getattr(config, "no_speech_threshold", None) is not None
        if judges_windows and getattr(config, "logprob_threshold", None) is None:
            config.logprob_threshold = -1.0
        if config.max_new_tokens:
            room = self.model.config.max_target_positions - _LONGEST_PROMPT
            if config.max_new_tokens > room:
                config.max_new_tokens, config.max_length = None, config.max_new_tokens
        return config

    def _has_forced_ids(self, config: Any) -> bool:
        return any(getattr(it, "forced_decoder_ids", None) for it in (config, self.model.config))


def _hundredths(seconds: float) -> float:
    """As the wrappers round a float32."""
    return int(float(np.float32(seconds)) * 100 + 0.5) / 100
