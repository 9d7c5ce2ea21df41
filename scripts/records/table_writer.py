"""Writes results as CSV or TSV, in such a way that a spreadsheet opens them as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from onnxbake.errors import InputError
from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.delimited import TableRow, join
from onnxbake.scripts.records.formulas import as_inert_json, as_text
from onnxbake.scripts.records.input_file import BYTE_ORDER_MARK
from onnxbake.scripts.records.json_values import dumps
from onnxbake.scripts.records.names import listed, names_for_results
from onnxbake.scripts.records.output import Output
from onnxbake.scripts.records.plain_text import LineWriter
from onnxbake.scripts.records.row import Outcome, Row, Writer
from onnxbake.scripts.records.table import Table
from onnxbake.scripts.reporting import report

_MAX_REPEATED_CHARACTERS = 256
"""A longer cell is not copied for each entity, or the output would grow with the text's square."""

_MAX_UNNAMED_COLUMNS = 32
"""How far the results move to the right for a row that is too wide. Every row pays for that."""


def _cells(values: list[object], raw: bool) -> list[str]:
    """A text stays a text. Any other value is written as JSON, so a number stays a number."""
    if raw:
        return [it if isinstance(it, str) else dumps(it) for it in values]
    return [as_text(it) if isinstance(it, str) else as_inert_json(dumps(it)) for it in values]


class TableWriter(Writer):
    """Writes the input tables as one, with columns added. A row is repeated for each result."""

    formats = ("csv", "tsv")

    def __init__(
        self, output: Output, tables: Sequence[Table], columns: Columns, raw: bool
    ) -> None:
        first = tables[0]
        for table in tables[1:]:
            if not first.has_header(table.header.cells):
                problem = f"{table.name} has other columns than {first.name}"
                cure = "run them one at a time, or give --json"
                raise InputError(f"{problem} ({listed(table.header.cells)}): {cure}")
        self._output, self._added, self._raw = output, columns, raw
        self._columns = len(first.header.cells)
        self._dialect = replace(first.header.dialect, has_quoting=True)
        self._line_end = first.header.line_end or "\n"
        widest = max(table.width for table in tables)
        self._width = min(widest, self._columns + _MAX_UNNAMED_COLUMNS)
        self._has_left_out_a_cell = False
        # Excel reads a file as UTF-8 only if it has a byte order mark.
        mark = "" if all(table.is_plain_utf8 for table in tables) else BYTE_ORDER_MARK
        titles = "".join(row.source + row.line_end for row in first.titles)
        self._names = names_for_results(columns.names.values(), first.header.cells)
        self._unwritten_top = mark + titles + self._extended(first.header, self._names)

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        self._output.add(chain([self._unwritten_top], self._lines(row, outcomes)))
        self._unwritten_top = ""

    def finish(self) -> None:
        self._output.add([self._unwritten_top])

    def _lines(self, row: Row, outcomes: Sequence[Outcome]) -> Iterator[str]:
        given = row.table_row
        assert given is not None, "only the rows of tables come here"
        if not given.filled and len(given.cells) < self._columns:
            yield self._source(given) + (given.line_end or self._line_end)
            return
        if given.filled and row.is_skipped and not row.record:
            # A repeated header must match the new one, or another run would take it for a text.
            yield self._extended(given, self._names)
            return
        empty = [""] * len(self._names)
        first, *others = [_cells(it, self._raw) for it in self._added.rows(outcomes)] or [empty]
        yield self._extended(given, first or empty)
        if others and self._added.entries:
            given = self._without_long_cells(given, row.place)
        for cells in others:
            yield self._extended(given, cells or empty)

    def _without_long_cells(self, row: TableRow, place: str) -> TableRow:
        cells = [cell if len(cell) <= _MAX_REPEATED_CHARACTERS else "" for cell in row.cells]
        if cells == row.cells:
            return row
        if not self._has_left_out_a_cell:
            self._has_left_out_a_cell = True
            which = f"a cell of over {_MAX_REPEATED_CHARACTERS} characters"
            report(f"{place}: {which} is written only in the row of its first entity")
        return self._rewritten(row, cells)

    def _rewritten(self, row: TableRow, cells: list[str]) -> TableRow:
        source = join(cells, self._dialect.separator)
        return replace(row, cells=cells, source=source, dialect=self._dialect)

    def _source(self, row: TableRow) -> str:
        """Returns the row's original text, rewritten only if its file has another dialect."""
        is_alike = row.dialect == self._dialect
        return row.source if is_alike else join(row.cells, self._dialect.separator)

    def _extended(self, row: TableRow, cells: list[str]) -> str:
        """Returns the row with `cells` added in their own columns, which no other cell may take."""
        if surplus := row.cells[self._width :]:
            row = self._rewritten(row, row.cells[: self._width])
        padding = [""] * (self._width - len(row.cells))
        added = join(["", *padding, *cells, *surplus], self._dialect.separator)
        return self._source(row) + added + (row.line_end or self._line_end)


class ColumnWriter(LineWriter):
    """Writes the results of plain texts as a table with no header, for a spreadsheet."""

    formats = ("csv", "tsv")

    def __init__(
        self, output: Output, columns: Columns, results_per_row: int, separator: str, raw: bool
    ) -> None:
        super().__init__(output, columns, results_per_row, escape=False)
        self._separator, self._raw = separator, raw

    def _line(self, values: list[object]) -> str:
        cells = _cells(values, self._raw)
        return join(cells, self._separator) if any(cells) else ""
