"""`Transcript` and `Segment`, and how they are read from the output tensors of the calls."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.calling.outputs import read_ids, read_texts
from onnxbake.errors import TruncationWarning, warn
from onnxbake.tensors import Tensors

_LENGTH, _PAUSED = 1, 3  # Values of `finish_reason`.


@dataclass(frozen=True)
class Segment:
    """A stretch of speech. Its times are seconds from the start of the recording."""

    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Transcript:
    """What is said in a recording. Silence has no text, no language and no segments."""

    text: str
    language: str
    """The code of the spoken language, such as "de", whether it was given or detected."""

    segments: list[Segment]
    duration: float
    output_ids: list[int]
    truncated: bool
    """Whether the text of some window was cut short by the limit on its tokens."""


def read_transcript(calls: Sequence[Tensors]) -> Transcript:
    """Joins the outputs of all calls for one recording, of which only a stream has several."""
    return Transcript(
        text="".join(read_texts(it, "output")[0] for it in calls).strip(" "),
        language=read_texts(calls[-1], "spoken_language")[0],
        segments=[segment for it in calls for segment in read_segments(it)],
        duration=read_seconds(calls[-1], "duration")[0],
        output_ids=[token for it in calls for token in read_ids(it, "output_ids")[0]],
        truncated=calls[-1]["finish_reason"].item() == _LENGTH,
    )


def read_segments(outputs: Tensors) -> list[Segment]:
    texts = (text.strip(" ") for text in read_texts(outputs, "segment"))
    return list(map(Segment, texts, read_seconds(outputs, "start"), read_seconds(outputs, "end")))


def read_seconds(outputs: Tensors, name: str) -> list[float]:
    """Rounds to hundredths, of which a float32 holds no exact one. A half goes up, as in Java."""
    return [int(seconds * 100 + 0.5) / 100 for seconds in outputs[name].tolist()]


def warn_if_truncated(outputs: Tensors) -> None:
    """Only the last call for a recording tells of that."""
    if outputs["finish_reason"].item() == _LENGTH:
        warn("the text of a window was cut short at the limit of max_new_tokens", TruncationWarning)


def is_paused(outputs: Tensors) -> bool:
    return bool(outputs["finish_reason"].item() == _PAUSED)
