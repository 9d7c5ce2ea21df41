"""The texts of `run` and `verify`: from arguments, standard input, and text or JSON Lines files."""

import argparse
import codecs
import io
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnxbake.errors import InputError

_JSON_SUFFIXES = (".jsonl", ".ndjson")
_STANDARD_INPUT = 0
_UNDECODABLE = "\udcff"
codecs.register_error("onnxbake", lambda error: (_UNDECODABLE, error.end))


@dataclass(frozen=True)
class Row:
    place: str
    """Where it came from, such as `notes.txt:12`."""

    text: str = ""
    error: str | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """The whole JSON object, for a row of JSON Lines."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", metavar="TEXT", nargs="*")
    add("-i", "--input", metavar="FILE", action="append", default=[], help="- for standard input")
    add(
        "--format",
        choices=["lines", "jsonl", "whole"],
        help="a text a line, a JSON object a line, or a text a file (default: by the file's name)",
    )
    add("--field", default="text", help="the field that holds the text in JSON Lines")
    add("--encoding", type=_encoding, help="of the input (default: UTF-8, UTF-16 or UTF-32)")


def is_json(options: argparse.Namespace) -> bool:
    return any(_format(name, options) == "jsonl" for name in options.input)


def looks_like_json(row: Row) -> bool:
    return not row.record and row.text.lstrip().startswith(('{"', '[{"'))


def read_rows(options: argparse.Namespace) -> Iterator[Row]:
    """Every file is opened now, so that a missing one stops the command before any work."""
    streams = [(name, _open(name)) for name in options.input]

    def rows() -> Iterator[Row]:
        for number, text in enumerate(options.texts, 1):
            yield Row(f"argument {number}", text)
        for name, stream in streams:
            with stream:
                yield from _read(name, stream, options)

    return rows()


def _format(name: str, options: argparse.Namespace) -> str:
    return str(options.format or ("jsonl" if name.lower().endswith(_JSON_SUFFIXES) else "lines"))


def _open(name: str) -> io.BufferedReader:
    try:
        return os.fdopen(_STANDARD_INPUT, "rb") if name == "-" else Path(name).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {name} ({error.strerror}): check the path") from error


def _read(name: str, stream: io.BufferedReader, options: argparse.Namespace) -> Iterator[Row]:
    encoding = options.encoding or json.detect_encoding(stream.peek(4)[:4])
    lines = io.TextIOWrapper(stream, encoding, errors="onnxbake")
    form, name = _format(name, options), "standard input" if name == "-" else name
    for number, line in enumerate([lines.read()] if form == "whole" else lines, 1):
        row = Row(f"{name}:{number}", line.removeprefix("\ufeff").removesuffix("\n"))
        if _UNDECODABLE in line:
            cure = "save it as UTF-8, or give its --encoding, such as cp1252"
            yield Row(row.place, error=f"this is not {encoding}: {cure}")
        elif row.text.strip():
            yield _from_json(row, options.field) if form == "jsonl" else row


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
