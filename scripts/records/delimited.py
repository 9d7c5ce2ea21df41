"""Splits the lines of a CSV or TSV file into rows of cells, and joins cells again."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

csv.field_size_limit(2**31 - 1)  # The default refuses a cell of over 128 KiB, such as a context.


@dataclass(frozen=True)
class Dialect:
    """How a file separates and quotes its cells."""

    separator: str
    has_padding: bool = False
    """Whether spaces follow each separator, as in `id, text`."""

    has_quoting: bool = True
    """Many programs write TSV in which a quotation mark is a character like any other."""


@dataclass(frozen=True)
class TableRow:
    """One row of a table, with its original text so that it can be written back unchanged."""

    line: int
    """The number of its first line. A quoted cell may go on over more lines."""

    cells: list[str]
    source: str
    """Its text in the file, without the line end."""

    line_end: str
    dialect: Dialect

    @property
    def filled(self) -> int:
        """The number of cells that hold more than spaces."""
        return sum(bool(cell.strip()) for cell in self.cells)


class QuoteError(ValueError):
    """A quoted cell is never closed, or goes on after its closing quote."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


def split(
    lines: Iterable[str], dialect: Dialect, *, first_line: int = 1, strict: bool = True
) -> Iterator[TableRow]:
    """Yields the rows of `lines`. With `strict`, a stray quote raises instead of merging rows."""
    consumed: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            consumed.append(line)
            yield line

    reader = csv.reader(
        remembered(),
        delimiter=dialect.separator,
        skipinitialspace=dialect.has_padding,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
        strict=strict,
    )
    number = first_line
    try:
        for cells in reader:
            text = "".join(consumed)
            source = text.rstrip("\r\n")
            yield TableRow(number, cells, source, text[len(source) :], dialect)
            number += len(consumed)
            consumed.clear()
    except csv.Error:
        raise QuoteError(number) from None


def join(cells: list[str], separator: str) -> str:
    """Returns one row without its line end, with quotes around the cells that need them."""
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
