"""Writes results as CSV or TSV, in such a way that a spreadsheet opens them as text."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from onnxbake.errors import InputError
from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.delimited import TableRow, join
from onnxbake.scripts.records.input_file import BYTE_ORDER_MARK
from onnxbake.scripts.records.json_values import dumps
from onnxbake.scripts.records.names import listed, names_for_results
from onnxbake.scripts.records.plain_text import LineWriter
from onnxbake.scripts.records.row import Fields, Row, Writer
from onnxbake.scripts.records.table import Table

_FORMULA = re.compile(r"[\s\x00']*[-=+@－＝＋＠]")
"""The start of a cell that a spreadsheet could take for a formula, after skipping spaces.

A result that already has apostrophes before such a start matches too. It gets one more, so that a
reader can always restore the result by removing one.
"""


def as_text(result: str) -> str:
    """Returns the result, after an apostrophe if a spreadsheet could take it for a formula."""
    return f"'{result}" if _FORMULA.match(result) else result


def _cells(values: list[object]) -> list[str]:
    """A text stays a text. Any other value is written as JSON, so a number stays a number."""
    return [as_text(value) if isinstance(value, str) else dumps(value) for value in values]


class TableWriter(Writer):
    """Writes the input tables as one, with columns added. A row is repeated for each result."""

    formats = ("csv", "tsv")

    def __init__(self, stream: TextIO, tables: Sequence[Table], columns: Columns) -> None:
        super().__init__(stream)
        first = tables[0]
        for table in tables[1:]:
            if not first.has_header(table.header.cells):
                problem = f"{table.name} has other columns than {first.name}"
                cure = "run them one at a time, or give --json"
                raise InputError(f"{problem} ({listed(table.header.cells)}): {cure}")
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(newline="")  # Otherwise Windows would add a \r to each \r\n.
        self._added = columns
        self._columns = len(first.header.cells)
        self._dialect = replace(first.header.dialect, has_quoting=True)
        self._line_end = first.header.line_end or "\n"
        self._width = max(table.width for table in tables)
        # Excel reads a file as UTF-8 only if it has a byte order mark.
        mark = "" if all(table.is_plain_utf8 for table in tables) else BYTE_ORDER_MARK
        titles = "".join(row.source + row.line_end for row in first.titles)
        names = names_for_results(columns.names.values(), first.header.cells)
        header = self._extended(first.header, names)
        self._unwritten_top = mark + titles + header

    def write(self, row: Row, results: list[Fields]) -> None:
        given = row.table_row
        assert given is not None, "only the rows of tables come here"
        added = [*map(_cells, self._added.rows(results))] or [[""] * len(self._added.names)]
        if not given.filled and len(given.cells) < self._columns:
            text = self._source(given) + (given.line_end or self._line_end)
        else:
            text = "".join(self._extended(given, cells) for cells in added)
        self._emit(self._unwritten_top + text)
        self._unwritten_top = ""

    def finish(self) -> None:
        self._emit(self._unwritten_top)

    def _source(self, row: TableRow) -> str:
        """Returns the row's original text, rewritten only if its file has another dialect."""
        is_alike = row.dialect == self._dialect
        return row.source if is_alike else join(row.cells, self._dialect.separator)

    def _extended(self, row: TableRow, cells: list[str]) -> str:
        """Returns the row with `cells` added beyond the widest row, in columns of their own."""
        padding = [""] * (self._width - len(row.cells))
        added = join(["", *padding, *cells], self._dialect.separator)
        return self._source(row) + added + (row.line_end or self._line_end)


class ColumnWriter(LineWriter):
    """Writes the results of plain texts as a table with no header, for a spreadsheet."""

    formats = ("csv", "tsv")

    def __init__(
        self, stream: TextIO, columns: Columns, results_per_row: int, separator: str
    ) -> None:
        super().__init__(stream, columns, results_per_row, escape=False)
        self._separator = separator

    def _line(self, values: list[object]) -> str:
        cells = _cells(values)
        return join(cells, self._separator) if any(cells) else ""
