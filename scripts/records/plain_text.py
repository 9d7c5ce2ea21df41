"""Reads plain text, with a text on each line or in each file, and writes a result per line."""

import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from onnxbake.scripts.records.input_file import BYTE_ORDER_MARK, InputFile
from onnxbake.scripts.records.row import Fields, Row, Writer

_NEEDS_ESCAPE = re.compile("[\\\\\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
"""The backslash, and every character at which `str.splitlines` or an editor starts a new line."""

_SHORT_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}


def read_lines(file: InputFile) -> Iterator[Row]:
    for number, line in enumerate(file.stream_lines(), 1):
        yield from _unless_blank(file, number, line)


def read_whole(file: InputFile) -> Iterator[Row]:
    yield from _unless_blank(file, 1, "".join(file.stream_lines()))


def _unless_blank(file: InputFile, number: int, text: str) -> Iterator[Row]:
    place, text = f"{file.name}:{number}", text.removeprefix(BYTE_ORDER_MARK)
    if error := file.decoding_error(text):
        yield Row(place, error=error)
    elif text.strip():
        yield Row(place, text.removesuffix("\n"))


def escaped(text: str) -> str:
    """Returns the text on one line. It has JSON's escapes, so no two texts give the same line."""
    return _NEEDS_ESCAPE.sub(
        lambda match: _SHORT_ESCAPES.get(match[0], rf"\u{ord(match[0]):04x}"), text
    )


class LineWriter(Writer):
    """Writes each result on a line. A row that failed gets as many lines, all of them empty."""

    formats: Sequence[str] = ("lines",)

    def __init__(self, stream: TextIO, output: str, results_per_row: int, escape: bool) -> None:
        super().__init__(stream)
        self._output, self._results_per_row, self._escape = output, results_per_row, escape

    def write(self, row: Row, results: list[Fields]) -> None:
        texts = [str(result[self._output]) for result in results] or [""] * self._results_per_row
        self._emit("".join(f"{self._line(text)}\n" for text in texts))

    def _line(self, text: str) -> str:
        return escaped(text) if self._escape else text
