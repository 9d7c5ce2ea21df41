"""Reads the texts of `run` and `verify` from arguments, standard input and files."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath

from onnxbake.builders.tasks.task import Task
from onnxbake.errors import InputError
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_array import JsonFile
from onnxbake.scripts.records.json_lines import read_json_lines
from onnxbake.scripts.records.names import FieldNames
from onnxbake.scripts.records.plain_text import read_lines, read_whole
from onnxbake.scripts.records.row import Row
from onnxbake.scripts.records.table import SEPARATORS, Table
from onnxbake.scripts.reporting import report

PLAIN_FORMATS = ("lines", "whole")
_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_CONTEXT_CURE = "give --context or --context-file, or a table or JSON with question and context"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", metavar="TEXT", nargs="*")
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
    add = parser.add_argument_group("question answering (each text is a question)").add_argument
    add("--context", metavar="TEXT", help="the text to answer from, for rows that have none")
    add("--context-file", metavar="FILE", help="the same, from a file; - for standard input")
    add("--context-field", metavar="NAME", help="the context's column or field (default: context)")


def format_by_name(path: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(PurePath(path).suffix.lower())


@dataclass(frozen=True)
class Input:
    """The rows of one file, or of the arguments."""

    format: str
    rows: Iterable[Row]


@dataclass(frozen=True)
class Inputs:
    """All the rows of a command, in order. A question with no context gets `shared_context`."""

    parts: list[Input]
    names: FieldNames
    shared_context: str | None

    def __iter__(self) -> Iterator[Row]:
        rows = chain.from_iterable(part.rows for part in self.parts)
        return rows if self.names.context is None else map(self._with_context, rows)

    def _with_context(self, row: Row) -> Row:
        if row.context is not None or row.error or row.is_skipped:
            return row
        if self.shared_context is None:
            return replace(row, error=f"it has no context: {_CONTEXT_CURE}")
        return replace(row, context=self.shared_context)


class Source:
    """The input that the command line names.

    Every file is opened here, so that a missing one stops the command before the bundle is loaded.
    The rows are read later, because the bundle's task decides which fields they need.
    """

    def __init__(self, options: argparse.Namespace) -> None:
        if options.context is not None and options.context_file is not None:
            raise InputError("there is a --context and a --context-file: drop one")
        if options.context_file == "-" and "-" in options.input:
            raise InputError("standard input has the context: give the questions as arguments")
        self._options = options
        self._context = options.context
        self._formats = [_format(path, options) for path in options.input]
        self._inputs = [InputFile(path, options.encoding) for path in options.input]
        self.files = [*self._inputs]
        """Every file that the command reads texts or a context from."""

        if options.context_file is not None:
            self.files.append(InputFile(options.context_file, options.encoding))
            # The line ends are kept, so that an answer's offsets are offsets into the file.
            self._context = self.files[-1].read()

    def read(self, task: Task) -> Inputs:
        names = self._field_names(task)
        self._check_flags()
        arguments = [Row(f"argument {n}", text) for n, text in enumerate(self._options.texts, 1)]
        parts = [Input("lines", arguments)] if arguments else []
        for file_format, file in zip(self._formats, self._inputs, strict=True):
            parts.append(Input(file_format, self._rows(file_format, file, names)))
        return Inputs(parts, names, self._context)

    def _field_names(self, task: Task) -> FieldNames:
        """Returns the fields to read, and checks that a context is given only where one fits."""
        options = self._options
        has_context = self._context is not None
        first, *second = task.text_inputs
        if not second:
            if has_context or options.context_field:
                raise InputError(f"this bundle's task is {task.name}: drop the context")
            return FieldNames(options.field or first)
        is_all_plain = self._formats and all(
            file_format in PLAIN_FORMATS for file_format in self._formats
        )
        if not has_context and (options.texts or is_all_plain):
            raise InputError(f"a {first} needs a context: {_CONTEXT_CURE}")
        context = options.context_field or second[0]
        return FieldNames(options.field or first, context, has_context)

    def _rows(self, file_format: str, file: InputFile, names: FieldNames) -> Iterable[Row]:
        if file_format in SEPARATORS:
            separators = self._options.separator or SEPARATORS[file_format]
            return Table(file, names, separators, self._options.header_line)
        if file_format == "json":
            return JsonFile(file, names)
        if file_format == "jsonl":
            return read_json_lines(file, names)
        if file_format == "whole":
            return read_whole(file)
        is_guessed = not self._options.format
        return _with_format_hint(read_lines(file)) if is_guessed else read_lines(file)

    def _check_flags(self) -> None:
        options = self._options
        formats = set(self._formats)
        if options.field and formats <= set(PLAIN_FORMATS):
            cure = "for a table or JSON, give its --format"
            report(f"warning: the input is taken as plain text, so --field has no effect: {cure}")
        if (options.separator or options.header_line) and not formats & SEPARATORS.keys():
            raise InputError("--separator and --header-line are for tables: give --format csv")


def _format(path: str, options: argparse.Namespace) -> str:
    if not options.format and path.lower().endswith(_WORKBOOK_SUFFIXES):
        raise InputError(f"{path} is a workbook: save its sheet as CSV in UTF-8")
    return str(options.format or format_by_name(path) or "lines")


def _with_format_hint(rows: Iterator[Row]) -> Iterator[Row]:
    """Yields the same rows, with a warning if the first shows that the file is not plain text."""
    for number, row in enumerate(rows):
        if number == 0 and (hint := _format_hint(row.text)):
            report(f"warning: {row.place} is taken as a text: {hint}")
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
