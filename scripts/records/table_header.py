"""Finding the header of a table, and with it the separator.

The header is the row that names the text's column. That is firmer evidence than `csv.Sniffer`
has, which counts characters and is misled by titles and by the commas of prose.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise
from statistics import mode

from onnxbake.errors import InputError
from onnxbake.scripts.records.delimited import Dialect, TableRow, split
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.names import folded, listed, positions
from onnxbake.scripts.reporting import report

_ROWS_SEARCHED = 50
_SEPARATOR_LINE = re.compile(r'"?sep=([^" \r\n])"?[,;\t]*[\r\n]*', re.IGNORECASE)
"""A first line that tells Excel the separator."""


def find_headers(
    file: InputFile, column: str, separators: Sequence[str], line: int | None
) -> list[list[TableRow]]:
    """The best readings of the top of the file. Each has the title rows, and last the header.

    There are several if separators fit equally well, as they do when there is only one column.
    `line` is the header's line, if the user has named it.
    """
    if len(separators) > 1 and (stated := _SEPARATOR_LINE.fullmatch(next(file.lines(), ""))):
        separators = [stated[1]]
    tops = [_top(file, Dialect(each, has_padding=True), line) for each in separators]
    found = [
        top[: index + 1] for top in tops if (index := _header_index(top, column, line)) is not None
    ]
    if not found:
        raise InputError(_why_not_found(file.name, tops, column, line))
    most = max(top[-1].filled for top in found)
    return [_without_needless_padding(top) for top in found if top[-1].filled == most]


def check_header(file: InputFile, top: list[TableRow], column: str) -> None:
    """Stop if a later row is as likely to be the header, and warn if an earlier one could be."""
    *titles, header = top
    below = _top(file, header.dialect, None)[len(top) :]
    for above, row in pairwise(below):
        is_set_apart = not above.filled and row.filled >= header.filled and not _has_number(row)
        is_repeat = [*map(folded, row.cells)] == [*map(folded, header.cells)]
        if is_set_apart and positions(column, row.cells) and not is_repeat:
            problem = f"the header could be line {header.line} or line {row.line}"
            raise InputError(f"{file.name}: {problem}: say which with --header-line")
    if titles and titles[-1].filled > 1 and not _is_sep_line(titles[-1]):
        cure = "if another line is, give --header-line"
        report(f"warning: {file.name}:{header.line} is taken as the header: {cure}")


def _has_number(row: TableRow) -> bool:
    return any(cell.strip().isdecimal() for cell in row.cells)


def _is_sep_line(row: TableRow) -> bool:
    return row.line == 1 and bool(_SEPARATOR_LINE.fullmatch(row.source))


def _top(file: InputFile, dialect: Dialect, line: int | None) -> list[TableRow]:
    return list(islice(split(file.lines(), dialect, strict=False), line or _ROWS_SEARCHED))


def _header_index(top: list[TableRow], column: str, line: int | None) -> int | None:
    named = [index for index, row in enumerate(top) if positions(column, row.cells)]
    if line is not None:
        return next((index for index in named if top[index].line == line), None)
    plausible = [index for index in named if _is_plausible(top[:index], top[index], named[0])]
    return max(plausible, key=lambda index: top[index].filled, default=None)


def _is_plausible(above: list[TableRow], row: TableRow, first_named: int) -> bool:
    """Whether `row` is the header, and not a row of data in which a cell has the column's name.

    Titles are narrower than the header, or an empty row sets them apart. A title may itself be
    the column's name, and then only a wider row can be the header instead.
    """
    widest_title = max((each.filled for each in above if not _is_sep_line(each)), default=0)
    if not widest_title:
        return True
    is_first = len(above) == first_named
    if _has_number(row) and (widest_title > 1 or not is_first):
        return False
    return widest_title < row.filled or (is_first and not above[-1].filled)


def _without_needless_padding(top: list[TableRow]) -> list[TableRow]:
    """Unless the header has spaces after its separators, such spaces are part of the cells."""
    plain = replace(top[-1].dialect, has_padding=False)
    (header, *_) = split([top[-1].source], plain, strict=False)
    return [replace(row, dialect=plain) for row in top] if header.cells == top[-1].cells else top


def _why_not_found(name: str, tops: list[list[TableRow]], column: str, line: int | None) -> str:
    readings = [
        [row for row in top if row.filled and line in (None, row.line) and not _is_sep_line(row)]
        for top in tops
    ]
    if not any(readings):
        return f"{name} has no header{f' on line {line}' if line else ''}: check the input"
    guess = max(map(_likeliest_header, filter(None, readings)), key=lambda row: len(row.cells))
    cure = f"name one of {listed(filter(None, guess.cells))} with --field"
    named = (row.line for rows in readings for row in rows if positions(column, row.cells))
    if number := next(named, None):
        problem = f"{name}:{number} has {column!r}, but the rows above it do not look like titles"
        return f"{problem}: give --header-line {number} if it is the header, or else {cure}"
    if len(guess.cells) == 1:
        cure += ", or give the file's --separator"
    return f"{name} has no column {column!r}: {cure}; if it has no header, give --format lines"


def _likeliest_header(rows: list[TableRow]) -> TableRow:
    """The first row that has the usual number of cells, and most of them filled."""
    usual = mode(len(row.cells) for row in rows)
    return next((row for row in rows if len(row.cells) == usual < 2 * row.filled), rows[0])
