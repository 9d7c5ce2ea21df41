"""Compares a bundle that transcribes with Whisper's `generate`. A sample is a WAV file's path."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Comparison, Sample, Verifier, differ, is_quantized
from onnxbake.builders.tasks.transcribe.oracle import Samples, TranscriptionOracle
from onnxbake.bundle import Bundle
from onnxbake.graphs.audio.parameters import RATE
from onnxbake.speech.audio import read_audio
from onnxbake.speech.transcript import Transcript

_BUILT_IN = {"(a short babble)": 0.2, "(a long babble)": 1.3}
"""The length of each built-in sound, in windows."""

_BABBLE_TOKENS = 24
"""A model may repeat itself without end on a babble, so it gets only so many tokens a window."""

_EVERY_WINDOW = {"silence_threshold": 0.0, "no_speech_threshold": 1.0}
_STREAMED = "streamed"


class TranscriptionVerifier(Verifier):
    samples = tuple(map(Sample, _BUILT_IN))

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle, self._oracle = bundle, TranscriptionOracle(checkpoint)
        self._window = round(bundle.metadata["window_seconds"] * RATE)
        self._has_babbled = False

    def cases(self) -> dict[str, dict[str, Any]]:
        """The baked defaults without sampling, then each change that a caller can make."""
        defaults = self._bundle.metadata["defaults"]
        cases: dict[str, dict[str, Any]] = {"defaults": {}}
        for name, changes in {"timestamps": {"timestamps": 1}, "3 beams": {"num_beams": 3}}.items():
            if self._exposed(changes) and any(defaults[key] != changes[key] for key in changes):
                cases[name] = changes
        return cases | ({_STREAMED: {}} if "stream" in self._bundle.metadata["features"] else {})

    def caveats(self) -> list[str]:
        caveats = list(self._oracle.caveats)
        if self._has_babbled:
            caveats.append("The built-in sounds hold no words: give WAV files of speech too.")
        if self._exposed(_EVERY_WINDOW) != _EVERY_WINDOW:
            caveats.append("The bundle passes over silent windows, and transformers does not.")
        if self._is_sampled:
            caveats.append("The bundle can only sample, so a difference is no fault.")
        return caveats

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        for sample in samples:
            common = {**_EVERY_WINDOW, "do_sample": 0, "sampling_rate": RATE, "channels": 1}
            if sample.text in _BUILT_IN:
                self._has_babbled, common["max_new_tokens"] = True, _BABBLE_TOKENS
                audio = _babble(round(_BUILT_IN[sample.text] * self._window))
            else:
                audio = _mono_at_16_khz(sample.text)
            for case, changes in self.cases().items():
                yield self._compare(sample.text, case, audio, self._exposed(common) | changes)

    def _compare(self, name: str, case: str, audio: Samples, given: dict[str, Any]) -> Comparison:
        values = {**self._bundle.metadata["options"]["set"], **given}
        found, expected = (
            self._transcribe(audio, case, given),
            self._oracle.transcribe(audio, values),
        )
        segments = [(it.text, it.start, it.end) for it in found.segments]
        expected_segments = [(text.strip(" "), *times) for text, *times in expected.segments]
        differences = [
            *differ("segments", segments, expected_segments),
            *differ("output_ids", found.output_ids, expected.output_ids),
        ]
        if not is_quantized(self._bundle) and not self._is_sampled:
            return Comparison(name, case, differences)
        agreements = self._agreements(audio, given, values) if case == "defaults" else []
        return Comparison(name, case, [], differences[:1], agreements)

    def _transcribe(self, audio: Samples, case: str, given: Mapping[str, Any]) -> Transcript:
        if case != _STREAMED:
            return self._bundle.transcribe(audio, **given)
        stream = self._bundle.transcribe_stream(audio, **given)
        list(stream)
        return stream.result

    def _agreements(
        self, audio: Samples, given: Mapping[str, Any], values: Mapping[str, Any]
    ) -> list[bool]:
        """Whether fp32 would go on as the bundle does, after each token of the first window."""
        plain = {"timestamps": 0, "num_beams": 1}
        defaults = self._bundle.metadata["defaults"] | self._exposed(plain)
        if self._is_sampled or any(defaults[key] != value for key, value in plain.items()):
            return []
        window = audio[: self._window]
        found = self._bundle.transcribe(window, **given, **self._exposed(plain))
        return self._oracle.agreements(window, found.output_ids, {**values, **plain})

    def _exposed(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {name: it for name, it in parameters.items() if name in self._bundle.parameters}

    @property
    def _is_sampled(self) -> bool:
        samples = self._bundle.metadata["defaults"]["do_sample"]
        return bool(samples) and "do_sample" not in self._bundle.parameters


def _mono_at_16_khz(path: str) -> Samples:
    """transformers takes nothing else. Both sides get these samples, so a crude way will do."""
    samples, layout = read_audio(path)
    mono: Samples = samples.reshape(-1, layout["channels"]).mean(1)
    times = np.arange(0, len(mono), layout["sampling_rate"] / RATE)
    return np.interp(times, np.arange(len(mono)), mono).astype(np.float32) if len(mono) else mono


def _babble(length: int) -> Samples:
    """A buzz whose pitch, loudness and two resonances wander, somewhat as those of a voice do."""
    random, times = np.random.default_rng(0), np.arange(length) / RATE
    marks = np.arange(0, times[-1] + 1, 0.12)

    def wandering(low: float, high: float) -> Any:
        return np.interp(times, marks, random.uniform(low, high, len(marks)))

    pitch, resonances = wandering(100, 140), (wandering(300, 800), wandering(900, 2400))
    phase, sound = 2 * np.pi * np.cumsum(pitch) / RATE, np.zeros(length)
    for harmonic in range(1, 25):
        gain = sum(1 / (1 + ((harmonic * pitch - it) / 100) ** 2) for it in resonances)
        sound += gain * np.sin(harmonic * phase)
    return np.asarray(sound * wandering(-0.03, 0.1).clip(0), np.float32)
