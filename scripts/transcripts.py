"""The forms in which `run` writes what is said in a recording."""

import dataclasses
import html
from abc import ABC, abstractmethod
from typing import Any

from onnxbake.scripts.records.json_values import dumps
from onnxbake.scripts.records.output import Output
from onnxbake.scripts.records.plain_text import escaped
from onnxbake.speech.transcript import Segment, Transcript


class TranscriptWriter(ABC):
    def __init__(self, output: Output) -> None:
        self._output = output

    def add_segment(self, segment: Segment) -> None:  # noqa: B027 (most forms wait for the end)
        """Gets each segment of a recording, before `end` does."""

    @abstractmethod
    def end(self, name: str, outcome: Transcript | str) -> None:
        """Gets the whole transcript of the recording `name`, or the message of its error."""


class TextWriter(TranscriptWriter):
    """Writes a line for each recording. That of one which failed is empty."""

    def end(self, name: str, outcome: Transcript | str) -> None:
        self._output.add(["" if isinstance(outcome, str) else escaped(outcome.text), "\n"])


class SegmentWriter(TranscriptWriter):
    """Writes a line for each segment, as soon as it is done."""

    def add_segment(self, segment: Segment) -> None:
        self._output.add([escaped(segment.text), "\n"])

    def end(self, name: str, outcome: Transcript | str) -> None:
        pass


class JsonLinesWriter(TranscriptWriter):
    def end(self, name: str, outcome: Transcript | str) -> None:
        self._output.add([_record(name, outcome), "\n"])


class JsonArrayWriter(TranscriptWriter):
    _separator = "[\n"

    def end(self, name: str, outcome: Transcript | str) -> None:
        self._output.add([self._separator, _record(name, outcome)], ending="\n]\n")
        self._separator = ",\n"


class SrtWriter(TranscriptWriter):
    """An empty line ends a subtitle, so each one's text is kept to a single line."""

    _count = 0

    def add_segment(self, segment: Segment) -> None:
        self._count += 1
        times = f"{_clock(segment.start, ',')} --> {_clock(segment.end, ',')}"
        self._output.add([f"{self._count}\n{times}\n{' '.join(segment.text.split())}\n\n"])

    def end(self, name: str, outcome: Transcript | str) -> None:
        pass


class VttWriter(TranscriptWriter):
    """A browser reads a cue as markup, so its text is escaped."""

    _header = "WEBVTT\n\n"

    def add_segment(self, segment: Segment) -> None:
        text = html.escape(" ".join(segment.text.split()), quote=False)
        self._write(f"{_clock(segment.start, '.')} --> {_clock(segment.end, '.')}\n{text}\n\n")

    def end(self, name: str, outcome: Transcript | str) -> None:
        if not isinstance(outcome, str):
            self._write("")  # A silent recording gets the header too.

    def _write(self, cue: str) -> None:
        self._output.add([self._header, cue])
        self._header = ""


SUBTITLES = {"srt": SrtWriter, "vtt": VttWriter}


def _record(name: str, outcome: Transcript | str) -> str:
    fields: dict[str, Any] = (
        {"error": outcome} if isinstance(outcome, str) else dataclasses.asdict(outcome)
    )
    return dumps({"file": name, **fields})


def _clock(seconds: float, decimal_mark: str) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{thousandths:03}"
