"""Reads a CSV or TSV file as spreadsheets save it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from onnxbake.errors import InputError
from onnxbake.scripts.records.delimited import Dialect, QuoteError, TableRow, split
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.names import FieldNames, folded, listed, positions, unused
from onnxbake.scripts.records.row import Row
from onnxbake.scripts.records.table_header import find_headers
from onnxbake.scripts.reporting import report

SEPARATORS = {"csv": ",;\t|", "tsv": "\t,;|"}
"""The separators to try for each format. The first wins where several fit."""

_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class _Layout:
    """What one pass over the rows below a header finds."""

    top: list[TableRow]
    """Any title rows, followed by the header."""

    min_cells: int
    max_cells: int
    first_row_with_line_break: int | None
    bad_quote_line: int | None


class Table:
    """The rows of a CSV or TSV file.

    The whole file is checked first, so that a fault in it stops the command before any work. It is
    then read a second time for its rows, so that it is never held in memory.
    """

    def __init__(
        self, file: InputFile, names: FieldNames, separators: Sequence[str], header_line: int | None
    ) -> None:
        self.name = file.name
        self._file = file
        tops = find_headers(file, names.text, separators, header_line)
        layout = _best_layout(file, tops)
        *self.titles, self.header = layout.top
        self.is_plain_utf8 = file.is_plain_utf8
        self.width = max(layout.max_cells, len(self.header.cells))
        # Some programs end every row but the header with a separator.
        self._max_cells_allowed = max(layout.min_cells, len(self.header.cells))
        self._keys = _distinct_keys(self.header.cells, self.width)
        self._text_column = self._column(names.text, "--field")
        self._second = names.second
        self._second_column = self._find_second()
        self._warned: set[str] = set()

    def __iter__(self) -> Iterator[Row]:
        yield from map(self._row, _rows_below(self._file, self.header))
        self._file.close()

    def field_names(self) -> set[str]:
        """Returns the names that its cells have in JSON."""
        return set(self._keys)

    def has_header(self, cells: list[str]) -> bool:
        """Whether these are the names of this table's columns, in the same order."""
        ours = self.header.cells
        return len(cells) == len(ours) and all(
            folded(cell) == folded(name) for cell, name in zip(cells, ours, strict=True)
        )

    def _column(self, name: str, flag: str, other_cure: str = "") -> int:
        found = positions(name, self.header.cells)
        if not found:
            cure = f"name one of {listed(self.header.cells)} with {flag}{other_cure}"
            raise InputError(f"{self.name} has no column {name!r}: {cure}")
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise InputError(f"{self.name} has {name!r} in columns {numbers}: keep the name on one")
        return found[0]

    def _find_second(self) -> int | None:
        second = self._second
        if not second or (second.may_be_missing and not positions(second.name, self.header.cells)):
            return None
        return self._column(second.name, f"{second.flag}-field", f", or give {second.flag}")

    def _row(self, given: TableRow) -> Row:
        row = Row(f"{self.name}:{given.line}", table_row=given)
        columns = len(self.header.cells)
        if not given.filled or (columns > 1 and self.has_header(given.cells)):
            return row._replace(is_skipped=True)  # Files that were joined repeat their header.
        # The model must see the same text whichever system saved the file.
        cells = [_LINE_END.sub("\n", cell) for cell in given.cells]
        cells += [""] * (columns - len(cells))
        row = row._replace(record=self._record(cells), text=cells[self._text_column])
        counts = f"the header has {columns} cells, and this row has {len(given.cells)}"
        if len(cells) > self._max_cells_allowed or "".join(cells[columns:]).strip():
            cure = f"put quotes around each cell that has a {given.dialect.separator!r} in it"
            return row._replace(error=f"{counts}: {cure}")
        if len(given.cells) < columns:
            cure = "if a cell has a line break in it, put quotes around that cell"
            self._warn_once(row, "short", f"{counts}, so the rest count as empty: {cure}")
        if not row.text.strip():
            self._warn_once(row, "empty", "this row has no text, so its result is left empty")
            return row._replace(is_skipped=True)
        return self._with_second(row, cells)

    def _with_second(self, row: Row, cells: list[str]) -> Row:
        second = self._second
        if second is None or self._second_column is None:
            return row
        if (text := cells[self._second_column]).strip():
            return row._replace(second=text)
        error = f"its {second.input} is empty: fill it in, or give {second.flag} for such rows"
        return row if second.may_be_empty else row._replace(error=error)

    def _record(self, cells: list[str]) -> dict[str, str]:
        """Returns the cells by column name, without the empty cells of columns with no name."""
        names = self.header.cells
        return {
            self._keys[index]: cell
            for index, cell in enumerate(cells)
            if cell or (index < len(names) and names[index].strip())
        }

    def _warn_once(self, row: Row, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            report(f"warning: {row.place}: {message} (later rows like it are not reported)")


def _rows_below(file: InputFile, header: TableRow) -> Iterator[TableRow]:
    lines = islice(file.lines(), header.line - 1, None)
    return islice(split(lines, header.dialect, first_line=header.line), 1, None)


def _best_layout(file: InputFile, tops: list[list[TableRow]]) -> _Layout:
    """Returns the first layout in which the quotes are valid and no row is wider than the header.

    `tops` has one candidate for each separator. If none fits, the first is used, and its rows that
    are too wide fail one by one.
    """
    layouts = []
    for top in tops:
        layout = _with_or_without_quoting(file, top)
        if not layout.bad_quote_line and layout.max_cells <= len(top[-1].cells):
            return layout
        layouts.append(layout)
    if line := layouts[0].bad_quote_line:
        problem = "a cell starts with a quotation mark, but does not end with one"
        cure = 'put quotes around the whole cell, and write each quote inside it as ""'
        raise InputError(f"{file.name}:{line}: {problem}: {cure}")
    return layouts[0]


def _with_or_without_quoting(file: InputFile, top: list[TableRow]) -> _Layout:
    """Returns the layout below `top`, after deciding whether a TSV file quotes its cells.

    Quotation marks are taken as plain text if reading them as quotes fails or joins lines, while
    without them every line is a full row.
    """
    layout = _measure(file, top)
    header = top[-1]
    is_suspect = layout.bad_quote_line or layout.first_row_with_line_break
    if is_suspect and header.dialect.separator == "\t" and len(header.cells) > 1:
        unquoted = replace(header, dialect=Dialect("\t", has_quoting=False))
        other = _measure(file, [*top[:-1], unquoted])
        if other.min_cells == other.max_cells == len(header.cells):
            if not layout.bad_quote_line:  # Both readings are valid.
                place = f"{file.name}:{layout.first_row_with_line_break}"
                cure = "if they enclose a cell with line breaks, save the table as CSV"
                report(f"warning: {place}: quotation marks are taken as plain text: {cure}")
            return other
    return layout


def _measure(file: InputFile, top: list[TableRow]) -> _Layout:
    widths = set()
    max_cells = 0
    first_break = bad_quote_line = None
    try:
        for row in _rows_below(file, top[-1]):
            max_cells = max(max_cells, len(row.cells))
            if first_break is None and _LINE_END.search(row.source):
                first_break = row.line
            if row.filled:
                widths.add(len(row.cells))
    except QuoteError as error:
        bad_quote_line = error.line
    return _Layout(top, min(widths, default=0), max_cells, first_break, bad_quote_line)


def _distinct_keys(header: list[str], width: int) -> list[str]:
    """Returns a distinct JSON key for each column, even if its name is missing or repeated."""
    keys: list[str] = []
    taken: set[str] = set()
    for number, name in enumerate([*header, *[""] * (width - len(header))], 1):
        key = name.strip()
        is_usable = key and folded(key) not in taken
        keys.append(key if is_usable else unused(f"{key or 'column'}_{number}", taken))
        taken.add(folded(keys[-1]))
    return keys
