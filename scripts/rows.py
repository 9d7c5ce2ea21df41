"""Reads the texts of `run` and `verify` from arguments, standard input and files."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath

from onnxbake.builders.tasks.task import Task
from onnxbake.errors import InputError
from onnxbake.scripts import second_input
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_array import JsonFile
from onnxbake.scripts.records.json_lines import JsonLines
from onnxbake.scripts.records.names import FieldNames, SecondField
from onnxbake.scripts.records.plain_text import read_lines, read_whole
from onnxbake.scripts.records.row import Row
from onnxbake.scripts.records.table import SEPARATORS, Table
from onnxbake.scripts.reporting import report
from onnxbake.scripts.second_input import SecondInput

PLAIN_FORMATS = ("lines", "whole")
_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", metavar="TEXT", nargs="*", help="or a WAV file, if the bundle transcribes")
    add("-i", "--input", metavar="FILE", action="append", default=[], help="- for standard input")
    add(
        "--format",
        type=str.lower,
        choices=[*PLAIN_FORMATS, "csv", "tsv", "json", "jsonl"],
        help="lines has a text a line, and whole a text a file (default: by the file's name)",
    )
    add("--field", metavar="NAME", help="the text's column or field (default: text, or question)")
    add("--encoding", type=_encoding, help="of the input (default: UTF-8, UTF-16 or UTF-32)")
    add = parser.add_argument_group("tables (default: found from the header)").add_argument
    add("--separator", type=_separator, metavar="CHARACTER", help=r"between cells; \t is a tab")
    add("--header-line", type=positive, metavar="N", help="the line that names the columns")
    second_input.add_arguments(parser)


def refuse_flags_for_texts(options: argparse.Namespace, *more: str) -> None:
    """Refuse the flags that say how to read texts, and those named by `more`, if any were used."""
    names = ("format", "field", "encoding", "separator", "header_line", *more)
    flags = [f"--{name.replace('_', '-')}" for name in names if getattr(options, name, None)]
    flags += [second.flag] if (second := second_input.given(options)) else []
    if flags:
        raise InputError(f"this bundle takes WAV files, and {flags[0]} is for texts: drop it")


def format_by_name(path: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(PurePath(path).suffix.lower())


@dataclass(frozen=True)
class Input:
    """The rows of one file, or of the arguments."""

    format: str
    rows: Iterable[Row]
    field_names: Callable[[], set[str]]
    """Returns the names of its records' fields. It must be called before the rows are read."""


@dataclass(frozen=True)
class Inputs:
    """All the rows of a command, in order. A row with no second text gets `shared`, if any."""

    parts: list[Input]
    shared: str | None

    def __iter__(self) -> Iterator[Row]:
        rows = chain.from_iterable(part.rows for part in self.parts)
        if self.shared is None:
            return rows
        return (row._replace(second=self.shared) if row.second is None else row for row in rows)


class InputSource:
    """The input that the command line names.

    Every file is opened here, so that a missing one stops the command before the bundle is loaded.
    The rows are read later, because the bundle's task decides which fields they need.
    """

    def __init__(self, options: argparse.Namespace) -> None:
        self.second = second = second_input.given(options)
        self._options = options
        self._shared = second.text if second else None
        self._formats = [_format(path, options) for path in options.input]
        self._inputs = [InputFile(path, options.encoding) for path in options.input]
        self.files = [*self._inputs]
        """Every file that the command reads texts from."""

        if second and second.file is not None:
            self.files.append(InputFile(second.file, options.encoding))
            # The line ends are kept, so that an answer's offsets are offsets into the file.
            self._shared = self.files[-1].read()

    def read(self, task: Task) -> Inputs:
        """A blank line or file is a skipped row, so that the others keep their places."""
        second = second_input.for_task(self.second, task)
        text_name = next(iter(task.text_inputs))
        names = FieldNames(self._options.field or text_name)
        if second:
            names = replace(names, second=self._second_field(second, task))
        self._check_flags()

        def plain(file_format: str, rows: Iterable[Row]) -> Input:
            rows = (
                row if row.error else row._replace(record={text_name: row.text}) for row in rows
            )
            if second and _is_needed(second, task):
                rows = _failed(rows, f"it has no {second.name}: {second.cure(task)}")
            return Input(file_format, rows, lambda: {text_name})

        arguments = [Row(f"argument {n}", text) for n, text in enumerate(self._options.texts, 1)]
        parts = [plain("lines", arguments)] if arguments else []
        for file_format, file in zip(self._formats, self._inputs, strict=True):
            if file_format in PLAIN_FORMATS:
                parts.append(plain(file_format, self._texts(file_format, file)))
            else:
                records = self._records(file_format, file, names)
                parts.append(Input(file_format, records, records.field_names))
        return Inputs(parts, self._shared)

    def _second_field(self, second: SecondInput, task: Task) -> SecondField:
        """Returns where the rows have their second text, or raises if none of them can have one."""
        is_all_plain = self._formats and set(self._formats) <= set(PLAIN_FORMATS)
        is_needed = _is_needed(second, task)
        if is_needed and (self._options.texts or is_all_plain):
            first = next(iter(task.text_inputs))
            raise InputError(f"a {first} needs a {second.name}: {second.cure(task)}")
        may_be_empty = second.is_shared or task.is_second_optional
        name = second.field or second.name
        return SecondField(name, second.name, second.flag, not is_needed, may_be_empty)

    def _records(
        self, file_format: str, file: InputFile, names: FieldNames
    ) -> Table | JsonFile | JsonLines:
        if file_format in SEPARATORS:
            separators = self._options.separator or SEPARATORS[file_format]
            return Table(file, names, separators, self._options.header_line)
        return JsonFile(file, names) if file_format == "json" else JsonLines(file, names)

    def _texts(self, file_format: str, file: InputFile) -> Iterator[Row]:
        if file_format == "whole":
            return read_whole(file)
        lines = read_lines(file)
        return lines if self._options.format else _with_format_hint(lines)

    def _check_flags(self) -> None:
        options = self._options
        formats = set(self._formats)
        if options.field and formats <= set(PLAIN_FORMATS):
            cure = "for a table or JSON, give its --format"
            report(f"warning: the input is taken as plain text, so --field has no effect: {cure}")
        if (options.separator or options.header_line) and not formats & SEPARATORS.keys():
            raise InputError("--separator and --header-line are for tables: give --format csv")


def _is_needed(second: SecondInput, task: Task) -> bool:
    """Whether each row must bring this input. An optional one is needed once its field is named."""
    return not second.is_shared and (not task.is_second_optional or bool(second.field))


def _failed(rows: Iterable[Row], error: str) -> Iterator[Row]:
    return (row if row.error or row.is_skipped else row._replace(error=error) for row in rows)


def _format(path: str, options: argparse.Namespace) -> str:
    if not options.format and path.lower().endswith(_WORKBOOK_SUFFIXES):
        raise InputError(f"{path} is a workbook: save its sheet as CSV in UTF-8")
    return str(options.format or format_by_name(path) or "lines")


def _with_format_hint(rows: Iterator[Row]) -> Iterator[Row]:
    """Yields the same rows, with a warning if the first shows that the file is not plain text."""
    is_first = True
    for row in rows:
        if is_first and (hint := _format_hint(row.text)):
            report(f"warning: {row.place} is taken as a text: {hint}")
        is_first = is_first and row.is_skipped
        yield row


def _format_hint(line: str) -> str | None:
    packed = "".join(line.split())
    if packed.startswith('{"'):
        return "for JSON, add --format jsonl"
    if packed.startswith(('[{"', '["')) or packed in ("[", "[{", "{"):
        return "for JSON, add --format json"
    return "for a table, add --format tsv" if "\t" in line.strip() else None


def positive(text: str) -> int:
    """Parses the value of a flag that must be a positive integer."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be a whole number above 0")
    return int(text)


def _separator(text: str) -> str:
    character = "\t" if text == r"\t" else text
    if len(character) != 1 or character in '" \r\n':
        raise argparse.ArgumentTypeError("it must be one character, and not a quote or a space")
    return character


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"Python knows no encoding {name}") from None
    return name
