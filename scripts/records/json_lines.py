"""Reads and writes JSON Lines, which has one object on each line."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_values import DECODER, RepeatedKeyError, dumps, fault
from onnxbake.scripts.records.names import FieldNames, SecondField, listed, positions
from onnxbake.scripts.records.plain_text import read_lines
from onnxbake.scripts.records.row import Fields, Row, Writer
from onnxbake.scripts.reporting import report

_CURE = "put one object on each line, or give --format json for an array"


def read_json_lines(file: InputFile, names: FieldNames) -> Iterator[Row]:
    for line in read_lines(file):
        yield line if line.error else _parsed(line, names)


def _parsed(line: Row, names: FieldNames) -> Row:
    try:
        value = DECODER.decode(line.text)
    except RepeatedKeyError as error:
        return Row(line.place, error=str(error))
    except (json.JSONDecodeError, RecursionError) as error:
        cause = fault(error) if isinstance(error, json.JSONDecodeError) else "too deeply nested"
        return Row(line.place, error=f"this is not JSON ({cause}): {_CURE}")
    return row_of_value(line.place, value, names, _CURE)


def row_of_value(place: str, value: object, names: FieldNames, cure: str) -> Row:
    """Returns the row for a JSON object, or for a bare string, which is taken as the text.

    Any other value gives a row with an error, which ends in the advice `cure`.
    """
    record = {names.text: value} if isinstance(value, str) else value
    if not isinstance(record, dict):
        return Row(place, error=f"this is no JSON object: {cure}")
    row = Row(place, record=record)
    try:
        row = replace(row, text=_string(record, names.text, "--field"))
        if (second := names.second) and not _may_go_without(record, second):
            row = replace(row, second=_string(record, second.name, f"{second.flag}-field"))
    except ValueError as error:
        return replace(row, error=str(error))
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
    """Writes a record for each result. A row that failed gets one record, with an `error`."""

    formats = ("jsonl", "json")

    def __init__(
        self, stream: TextIO, columns: Columns, text_name: str, every_output: bool
    ) -> None:
        """`text_name` is the field for a text that came in no record."""
        super().__init__(stream)
        self._names, self._text_name, self._every_output = columns.names, text_name, every_output
        self._replaced: set[str] = set()

    def write(self, row: Row, results: list[Fields]) -> None:
        added = [self._fields(result) for result in results]
        if row.error:
            added = [{"error": f"{row.place}: {row.error}"}]
        elif row.is_skipped and row.record:
            added = [dict.fromkeys(self._names.values())]
        self._emit("".join(f"{dumps(self._record(row, fields))}\n" for fields in added))

    def _fields(self, result: Fields) -> Fields:
        others = {name: value for name, value in result.items() if name not in self._names}
        shown = {name: result[field] for field, name in self._names.items()}
        return shown | others if self._every_output else shown

    def _record(self, row: Row, fields: Fields) -> Fields:
        """Returns the input's record with `fields` added, and warns once of each name clash."""
        given = row.record or ({} if row.error else {self._text_name: row.text})
        ours = {*fields, "error"}
        for name in sorted(ours & given.keys() - self._replaced):
            self._replaced.add(name)
            cure = "to keep it, rename it or give --output-field"
            report(f"warning: {row.place}: the input's field {name!r} is not copied: {cure}")
        return {name: value for name, value in given.items() if name not in ours} | fields
