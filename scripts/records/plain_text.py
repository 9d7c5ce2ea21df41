"""Reads plain text, with a text on each line or in each file, and writes a result per line."""

import re
from collections.abc import Iterable, Iterator, Sequence

from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.input_file import BYTE_ORDER_MARK, InputFile
from onnxbake.scripts.records.json_values import dumps
from onnxbake.scripts.records.output import Output
from onnxbake.scripts.records.row import Outcome, Row, Writer

_NEEDS_ESCAPE = re.compile("[\\\\\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
"""The backslash, and every character at which `str.splitlines` or an editor starts a new line."""

_SHORT_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}


def read_lines(file: InputFile) -> Iterator[Row]:
    """Yields a row for each line. A blank one is marked as skipped."""
    return rows_of_texts(file, file.stream_lines())


def read_whole(file: InputFile) -> Iterator[Row]:
    yield from rows_of_texts(file, ["".join(file.stream_lines())])


def rows_of_texts(file: InputFile, texts: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(texts, 1):
        place, text = f"{file.name}:{number}", line.removeprefix(BYTE_ORDER_MARK)
        if error := file.decoding_error(text):
            yield Row(place, error=error)
        else:
            yield Row(place, text.removesuffix("\n"), is_skipped=not text.strip())


def escaped(text: str) -> str:
    """Returns the text on one line. It has JSON's escapes, so no two texts give the same line."""
    return _NEEDS_ESCAPE.sub(
        lambda match: _SHORT_ESCAPES.get(match[0], rf"\u{ord(match[0]):04x}"), text
    )


def json_line(value: object) -> str:
    """Returns JSON in which even the line breaks that JSON allows are escaped."""
    return _NEEDS_ESCAPE.sub(lambda it: it[0] if it[0] == "\\" else escaped(it[0]), dumps(value))


class LineWriter(Writer):
    """Writes each result on a line. A row that is blank or failed gets as many empty lines.

    A value that is no text is written as JSON, and several values have tabs between them.
    """

    formats: Sequence[str] = ("lines",)

    def __init__(
        self, output: Output, columns: Columns, results_per_row: int, escape: bool
    ) -> None:
        self._output = output
        self._columns, self._results_per_row, self._escape = columns, results_per_row, escape

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        lines = [*map(self._line, self._columns.rows(outcomes))] or [""] * self._results_per_row
        self._output.add(f"{line}\n" for line in lines)

    def _line(self, values: list[object]) -> str:
        shown = escaped if self._escape else str
        return "\t".join(shown(it) if isinstance(it, str) else json_line(it) for it in values)
