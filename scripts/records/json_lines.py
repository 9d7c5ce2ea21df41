"""Reads and writes JSON Lines, which has one object on each line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from onnxbake.scripts.records.added_fields import AddedFields
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_values import DECODER, RepeatedKeyError, fault
from onnxbake.scripts.records.names import FieldNames, SecondField, listed, positions
from onnxbake.scripts.records.output import Output
from onnxbake.scripts.records.plain_text import rows_of_texts
from onnxbake.scripts.records.row import Outcome, Row, Writer

_CURE = "put one object on each line, or give --format json for an array"
_UNREAD = "input"
"""The field that keeps a line or a value that cannot be read as a record."""


class JsonLines:
    """The rows of a JSON Lines file, which are read as they come."""

    def __init__(self, file: InputFile, names: FieldNames) -> None:
        self._file, self._names = file, names

    def __iter__(self) -> Iterator[Row]:
        return map(self._parsed, rows_of_texts(self._file, self._file.stream_lines()))

    def field_names(self) -> set[str]:
        """Reads the file ahead for the names of its fields. Those of a pipe stay unknown."""
        lines = rows_of_texts(self._file, self._file.preview_lines())
        return {key for line in lines for key in self._parsed(line).record}

    def _parsed(self, line: Row) -> Row:
        if line.error or line.is_skipped:
            return line
        try:
            return row_of_value(line.place, DECODER.decode(line.text), self._names, _CURE)
        except RepeatedKeyError as error:
            problem = str(error)
        except json.JSONDecodeError as error:
            problem = f"this is not JSON ({fault(error)}): {_CURE}"
        except RecursionError:
            problem = f"this is not JSON (too deeply nested): {_CURE}"
        return Row(line.place, error=problem, record={_UNREAD: line.text})


def row_of_value(place: str, value: object, names: FieldNames, cure: str) -> Row:
    """Returns the row for a JSON object, or for a bare string, which is taken as the text.

    Any other value gives a row with an error, which ends in the advice `cure`.
    """
    record = {names.text: value} if isinstance(value, str) else value
    if not isinstance(record, dict):
        return Row(place, error=f"this is no JSON object: {cure}", record={_UNREAD: value})
    row = Row(place, record=record)
    try:
        row = row._replace(text=_string(record, names.text, "--field"))
        if (second := names.second) and not _may_go_without(record, second):
            row = row._replace(second=_string(record, second.name, f"{second.flag}-field"))
    except ValueError as error:
        return row._replace(error=str(error))
    return row


def _may_go_without(record: dict[str, Any], second: SecondField) -> bool:
    """Whether the field is missing or null, where that is allowed."""
    values = [*record.values()]
    found = [values[index] for index in positions(second.name, [*record])]
    return second.may_be_empty and found == [None] if found else second.may_be_missing


def _string(record: dict[str, Any], name: str, flag: str) -> str:
    keys = [*record]
    matches = [keys[index] for index in positions(name, keys)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could mean any of {listed(matches)}: name one with {flag}")
    if not matches or not isinstance(value := record[matches[0]], str):
        cure = f"add it, or name another with {flag}"
        raise ValueError(f"there is no string in the field {name!r}: {cure}")
    return value


class JsonLinesWriter(Writer):
    """Writes a record for each result. A row that is blank or failed takes as many lines."""

    formats = ("jsonl", "json")

    def __init__(self, output: Output, added: AddedFields, results_per_row: int) -> None:
        self._output, self._added = output, added
        self._no_outcomes = [None] * results_per_row

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        if row.record or not row.is_skipped:
            records = (self._added.record(row, it) for it in outcomes or self._no_outcomes)
            self._output.add(f"{record}\n" for record in records)
        elif row.table_row is None:  # A blank line of JSON Lines is copied.
            self._output.add("\n" for _ in self._no_outcomes)
