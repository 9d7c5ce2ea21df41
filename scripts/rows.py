"""The texts of `run` and `verify`: from arguments, standard input, and text or JSON Lines files."""

import argparse
import codecs
import io
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from onnxbake.errors import InputError

_JSON_SUFFIXES = (".jsonl", ".ndjson")
_STANDARD_INPUT = 0
_UNDECODABLE = "\udcff"
_ENCODING_CURE = "save it as UTF-8, or give its --encoding, such as cp1252"
_CONTEXT_CURE = "give --context or --context-file, or JSON Lines with question and context"
codecs.register_error("onnxbake", lambda error: (_UNDECODABLE, error.end))


@dataclass(frozen=True)
class Row:
    place: str
    """Where it came from, such as `notes.txt:12`."""

    text: str = ""
    error: str | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """The whole JSON object, for a row of JSON Lines."""

    context: str | None = None
    """For a text that is a question."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", metavar="TEXT", nargs="*")
    add("-i", "--input", metavar="FILE", action="append", default=[], help="- for standard input")
    add(
        "--format",
        choices=["lines", "jsonl", "whole"],
        help="a text a line, a JSON object a line, or a text a file (default: by the file's name)",
    )
    add("--field", metavar="NAME", help="of the text in JSON Lines (default: text, or question)")
    add("--encoding", type=_encoding, help="of the input (default: UTF-8, UTF-16 or UTF-32)")
    add = parser.add_argument_group("question answering (each text is a question)").add_argument
    add("--context", metavar="TEXT", help="the text to answer from, for rows that have none")
    add("--context-file", metavar="FILE", help="the same, from a file; - for standard input")
    add("--context-field", metavar="NAME", help="of the context in JSON Lines (default: context)")


def is_json(options: argparse.Namespace) -> bool:
    return any(_format(name, options) == "jsonl" for name in options.input)


def looks_like_json(row: Row) -> bool:
    return not row.record and row.text.lstrip().startswith(('{"', '[{"'))


class Source:
    """Every file is opened at once, so that a missing one stops the command before any work."""

    def __init__(self, options: argparse.Namespace) -> None:
        if options.context is not None and options.context_file is not None:
            raise InputError("there is a --context and a --context-file: drop one")
        if options.context_file == "-" and "-" in options.input:
            raise InputError("standard input has the context: give the questions as arguments")
        self._options, self._context = options, _shared_context(options)
        self._streams = [(name, _open(name)) for name in options.input]

    def rows(self, task: str) -> Iterator[Row]:
        options = self._options
        if task != "question-answering":
            if self._context is not None or options.context_field:
                raise InputError(f"this bundle's task is {task}: drop the context")
            return self._texts(options.field or "text")
        if self._context is None and (options.texts or (options.input and not is_json(options))):
            raise InputError(f"a question needs a context: {_CONTEXT_CURE}")
        return map(self._with_context, self._texts(options.field or "question"))

    def _texts(self, key: str) -> Iterator[Row]:
        for number, text in enumerate(self._options.texts, 1):
            yield Row(f"argument {number}", text)
        for name, stream in self._streams:
            with stream:
                yield from _read(name, stream, self._options, key)

    def _with_context(self, row: Row) -> Row:
        key = self._options.context_field or "context"
        context = row.record.get(key, self._context)
        if isinstance(context, str):
            return replace(row, context=context)
        problem = f"there is no string in the field {key!r}: add it, or name another with"
        error = (
            f"{problem} --context-field" if row.record else f"it has no context: {_CONTEXT_CURE}"
        )
        return replace(row, error=row.error or error)


def _shared_context(options: argparse.Namespace) -> str | None:
    if options.context_file is None:
        return cast(str | None, options.context)
    with _open(options.context_file) as stream:
        data = stream.read()  # Line ends stay as they are, so that offsets fit the file.
    encoding = options.encoding or json.detect_encoding(data[:4])
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{options.context_file} is not {encoding}: {_ENCODING_CURE}") from None


def _format(name: str, options: argparse.Namespace) -> str:
    return str(options.format or ("jsonl" if name.lower().endswith(_JSON_SUFFIXES) else "lines"))


def _open(name: str) -> io.BufferedReader:
    try:
        return os.fdopen(_STANDARD_INPUT, "rb") if name == "-" else Path(name).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {name} ({error.strerror}): check the path") from error


def _read(
    name: str, stream: io.BufferedReader, options: argparse.Namespace, key: str
) -> Iterator[Row]:
    encoding = options.encoding or json.detect_encoding(stream.peek(4)[:4])
    lines = io.TextIOWrapper(stream, encoding, errors="onnxbake")
    form, name = _format(name, options), "standard input" if name == "-" else name
    for number, line in enumerate([lines.read()] if form == "whole" else lines, 1):
        row = Row(f"{name}:{number}", line.removeprefix("\ufeff").removesuffix("\n"))
        if _UNDECODABLE in line:
            yield Row(row.place, error=f"this is not {encoding}: {_ENCODING_CURE}")
        elif row.text.strip():
            yield _from_json(row, key) if form == "jsonl" else row


def _from_json(row: Row, key: str) -> Row:
    try:
        record = json.loads(row.text)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)  # Without its own line number.
        return Row(row.place, error=f"this is not JSON ({cause}): put one object on each line")
    if isinstance(record, str):
        record = {key: record}
    if not isinstance(record, dict):
        return Row(row.place, error="this is no JSON object: put one object on each line")
    if not isinstance(record.get(key), str):
        problem = f"there is no string in the field {key!r}: add it, or name another with --field"
        return Row(row.place, error=problem, record=record)
    return replace(row, text=record[key], record=record)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"Python knows no encoding {name}") from None
    return name
