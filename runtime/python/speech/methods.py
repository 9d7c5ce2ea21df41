"""The methods of `Bundle` for the task `transcribe`."""

from collections.abc import Mapping
from typing import Any

from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation
from onnxbake.errors import InputError
from onnxbake.speech.audio import Audio, read_audio
from onnxbake.speech.segment_stream import SegmentStream
from onnxbake.speech.transcript import Transcript, read_transcript, warn_if_truncated
from onnxbake.tensors import Tensors


class SpeechMethods:
    _caller: Caller

    def transcribe(
        self, audio: Audio, *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> Transcript:
        """Returns what is said in a recording of any length.

        `audio` is the path, the bytes or the open file of a WAV file. Or it is an array of samples
        from -1 to 1, of shape (samples,) or (samples, channels). Those are taken to be at 16 kHz,
        unless `sampling_rate` is given. The `language` is detected unless it is given. With
        `translate=True` the text is English, and `timestamps=True` divides a short clip into
        segments, as a recording of over 30 seconds always is.
        """
        self._caller.require("transcribe")
        if parameters.get("chunk_windows") is not None:
            raise InputError(
                "chunk_windows is only for a stream: leave it out, or call transcribe_stream"
            )
        outputs = self._caller.run(self._speech_feeds(audio, parameters), cancellation)
        warn_if_truncated(outputs)
        return read_transcript([outputs])

    def transcribe_stream(
        self, audio: Audio, *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> SegmentStream:
        """Returns the segments of `transcribe` as an iterator, 30 seconds of audio at a time.

        The first window is done before this returns, so a bad argument raises here. The bundle
        must be baked `--with stream`.
        """
        self._caller.require("transcribe", "stream")
        feeds = self._speech_feeds(audio, parameters)
        return SegmentStream(self._caller, feeds, cancellation or Cancellation())

    def _speech_feeds(self, audio: Audio, parameters: Mapping[str, Any]) -> Tensors:
        samples, settled = read_audio(audio)
        for name, value in settled.items():
            if parameters.get(name) not in (None, value):
                problem = f"{name} is given as {parameters[name]}, but the audio says {value}"
                raise InputError(f"{problem}: leave it out")
        feeds = self._caller.parameter_feeds({**parameters, **settled})
        return {**self._caller.with_seed(feeds), "audio": samples}
