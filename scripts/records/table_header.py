"""Finds the header of a table, and with it the separator.

The header is the first row that names the text's column. That is firmer evidence than `csv.Sniffer`
has, which counts characters and is misled by titles and by the commas of prose. A title or a row of
data may have that name too, so a doubtful header is refused, not guessed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import mode

from onnxbake.errors import InputError
from onnxbake.scripts.records.delimited import Dialect, TableRow, split
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.names import folded, listed, positions
from onnxbake.scripts.reporting import report

Reading = list[TableRow]
"""The first rows of a file, as one separator splits them."""

_ROWS_SEARCHED = 50
_SEP_LINE = re.compile(r'"?sep=([^" \r\n])"?[,;\t]*[\r\n]*', re.IGNORECASE)
"""A first line that tells Excel the separator."""


def find_headers(
    file: InputFile, column: str, separators: Sequence[str], line: int | None
) -> list[Reading]:
    """Returns the best readings of the file's top: any title rows, followed by the header.

    There are several if separators fit equally well, as they do when there is only one column.
    `line` is the header's line, if the user has named it.
    """
    if len(separators) > 1 and (stated := _SEP_LINE.fullmatch(next(file.lines(), ""))):
        separators = [stated[1]]
    dialects = [Dialect(separator, has_padding=True) for separator in separators]
    readings = [
        list(islice(split(file.lines(), dialect, strict=False), line or _ROWS_SEARCHED))
        for dialect in dialects
    ]
    named = [
        (rows, index)
        for rows in readings
        for index, row in enumerate(rows)
        if line in (None, row.line) and positions(column, row.cells)
    ]
    if not named:
        raise InputError(_missing_column(file.name, readings, column, line))
    best = min(_rank(rows[index]) for rows, index in named)
    found = [(rows, index) for rows, index in named if _rank(rows[index]) == best]
    if line is None:
        rows, index = found[0]
        if not _is_plausible(rows[:index], rows[index], rows[index + 1 :]):
            raise InputError(_doubtful_header(file.name, readings, column, rows[index].line))
        if other := next(_other_candidates(rows[index], named), None):
            problem = f"the header could be line {rows[index].line} or line {other.line}"
            raise InputError(f"{file.name}: {problem}: say which with --header-line")
        if index and rows[index - 1].filled > 1 and not _is_sep_line(rows[index - 1]):
            cure = "if another line is, give --header-line"
            report(f"warning: {file.name}:{rows[index].line} is taken as the header: {cure}")
    return [_without_needless_padding(rows[: index + 1]) for rows, index in found]


def _rank(header: TableRow) -> tuple[int, int, int]:
    """Returns a sort key: the earliest row wins, and then the separator with the most names."""
    return header.line, -header.filled, -len(header.cells)


def _is_plausible(above: Reading, row: TableRow, below: Reading) -> bool:
    """Whether `row` is the header, and not a row of data in which a cell has the column's name.

    Titles are narrower than the header or set apart by an empty row, and the data fits it.
    """
    widest_title = max((each.filled for each in above if not _is_sep_line(each)), default=0)
    if not widest_title:
        return True
    if widest_title > 1 and _has_number(row):
        return False
    is_set_off = widest_title < row.filled or not above[-1].filled
    return is_set_off and (len(row.cells) == 1 or _fits(row, below))


def _other_candidates(header: TableRow, named: list[tuple[Reading, int]]) -> Iterator[TableRow]:
    """Yields later rows that could be the header, in which case `header` is really a title."""
    for rows, index in named:
        row = rows[index]
        is_repeat = [*map(folded, row.cells)] == [*map(folded, header.cells)]
        if row.line == header.line or is_repeat or _has_number(row):
            continue
        follows_a_gap = not rows[index - 1].filled and row.filled >= header.filled
        follows_one_word = header.filled == 1 < row.filled
        has_other_separator = row.dialect != header.dialect and row.filled > 1
        is_set_apart = follows_a_gap or follows_one_word or has_other_separator
        if is_set_apart and _fits(row, rows[index + 1 :]):
            yield row


def _fits(header: TableRow, below: Reading) -> bool:
    """Whether most rows have the header's number of cells, or one more separator at the end."""
    widths = [len(row.cells) for row in below if row.filled]
    return bool(widths) and mode(widths) - len(header.cells) in (0, 1)


def _has_number(row: TableRow) -> bool:
    return any(cell.strip().isdecimal() for cell in row.cells)


def _is_sep_line(row: TableRow) -> bool:
    return row.line == 1 and bool(_SEP_LINE.fullmatch(row.source))


def _without_needless_padding(top: Reading) -> Reading:
    """Returns `top` with spaces after separators kept in the cells, unless the header has them."""
    plain = replace(top[-1].dialect, has_padding=False)
    header = next(split([top[-1].source], plain, strict=False))
    return [replace(row, dialect=plain) for row in top] if header.cells == top[-1].cells else top


def _doubtful_header(name: str, readings: list[Reading], column: str, line: int) -> str:
    problem = f"{name}:{line} has {column!r}, but does not look like the header"
    other_cure = f"name one of {listed(_likeliest_names(readings, None))} with --field"
    return f"{problem}: give --header-line {line} if it is the header, or else {other_cure}"


def _missing_column(name: str, readings: list[Reading], column: str, line: int | None) -> str:
    if not (names := _likeliest_names(readings, line)):
        return f"{name} has no header{f' on line {line}' if line else ''}: check the input"
    cure = f"name one of {listed(names)} with --field"
    if len(names) == 1:
        cure += ", or give the file's --separator"
    return f"{name} has no column {column!r}: {cure}; if it has no header, give --format lines"


def _likeliest_names(readings: list[Reading], line: int | None) -> list[str]:
    """Returns the likely column names, for an error message.

    They are those of the first row that has the usual number of cells, and most of them filled.
    """
    guesses: list[list[str]] = [[]]
    for reading in readings:
        rows = [row for row in reading if row.filled and line in (None, row.line)]
        if rows := [row for row in rows if not _is_sep_line(row)]:
            usual = mode(len(row.cells) for row in rows)
            full = (row for row in rows if len(row.cells) == usual < 2 * row.filled)
            guesses.append([cell for cell in next(full, rows[0]).cells if cell.strip()])
    return max(guesses, key=len)
