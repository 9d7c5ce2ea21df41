"""Reads plain text, with a text on each line or in each file, and writes a result per line."""

import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.input_file import BYTE_ORDER_MARK, InputFile
from onnxbake.scripts.records.json_values import dumps
from onnxbake.scripts.records.row import Fields, Row, Writer

_NEEDS_ESCAPE = re.compile("[\\\\\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
"""The backslash, and every character at which `str.splitlines` or an editor starts a new line."""

_SHORT_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}


def read_lines(file: InputFile, keeps_blanks: bool = False) -> Iterator[Row]:
    """Yields a row for each line. A blank one is left out, or else is marked as skipped."""
    for number, line in enumerate(file.stream_lines(), 1):
        yield from _row(file, number, line, keeps_blanks)


def read_whole(file: InputFile, keeps_blanks: bool = False) -> Iterator[Row]:
    yield from _row(file, 1, "".join(file.stream_lines()), keeps_blanks)


def _row(file: InputFile, number: int, text: str, keeps_blanks: bool) -> Iterator[Row]:
    place, text = f"{file.name}:{number}", text.removeprefix(BYTE_ORDER_MARK)
    if error := file.decoding_error(text):
        yield Row(place, error=error)
    elif text.strip():
        yield Row(place, text.removesuffix("\n"))
    elif keeps_blanks:
        yield Row(place, is_skipped=True)


def escaped(text: str) -> str:
    """Returns the text on one line. It has JSON's escapes, so no two texts give the same line."""
    return _NEEDS_ESCAPE.sub(
        lambda match: _SHORT_ESCAPES.get(match[0], rf"\u{ord(match[0]):04x}"), text
    )


def _json_line(value: object) -> str:
    """Returns JSON in which even the line breaks that JSON allows are escaped."""
    return _NEEDS_ESCAPE.sub(lambda it: it[0] if it[0] == "\\" else escaped(it[0]), dumps(value))


class LineWriter(Writer):
    """Writes each result on a line. A row that failed gets as many lines, all of them empty.

    A value that is no text is written as JSON, and several values have tabs between them.
    """

    formats: Sequence[str] = ("lines",)

    def __init__(
        self, stream: TextIO, columns: Columns, results_per_row: int, escape: bool
    ) -> None:
        super().__init__(stream)
        self._columns, self._results_per_row, self._escape = columns, results_per_row, escape

    def write(self, row: Row, results: list[Fields]) -> None:
        lines = [*map(self._line, self._columns.rows(results))] or [""] * self._results_per_row
        self._emit("".join(f"{line}\n" for line in lines))

    def _line(self, values: list[object]) -> str:
        shown = escaped if self._escape else str
        return "\t".join(shown(it) if isinstance(it, str) else _json_line(it) for it in values)
