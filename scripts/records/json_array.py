"""Reads and writes a JSON file: an array of objects, or objects that follow one another."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from onnxbake.errors import InputError
from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_lines import row_of_value
from onnxbake.scripts.records.json_values import DECODER, RepeatedKeyError, dumps, fault
from onnxbake.scripts.records.names import (
    FieldNames,
    folded,
    listed,
    names_for_results,
    positions,
    unused,
)
from onnxbake.scripts.records.row import Fields, Row, Writer

_NOT_WHITESPACE = re.compile(r"[^ \t\r\n]")


class JsonFile:
    """The rows of a JSON file. It is parsed at once, so that a fault stops the command early."""

    def __init__(self, file: InputFile, names: FieldNames) -> None:
        self._name = file.name
        self._names = names
        values = _parse(file)
        self.is_array = len(values) == 1 and isinstance(values[0], list)
        self._values: list[Any] = values[0] if self.is_array else values
        objects = [value for value in self._values if isinstance(value, dict)]
        self.keys = [*dict.fromkeys(key for each in objects for key in each)]
        has_strings = any(isinstance(value, str) for value in self._values)
        if objects and not has_strings and not positions(names.text, self.keys):
            raise InputError(f"{file.name} has no field {names.text!r}: {self._cure(objects)}")

    def __iter__(self) -> Iterator[Row]:
        cure = "make each record an object or a string"
        for number, value in enumerate(self._values, 1):
            yield row_of_value(f"{self._name}, record {number}", value, self._names, cure)

    def _cure(self, objects: list[dict[str, Any]]) -> str:
        """Returns the advice for a file in which no record has the text's field."""
        if not self.is_array and len(objects) == 1:
            for key, value in objects[0].items():
                if isinstance(value, list) and any(isinstance(item, dict) for item in value):
                    return f"its records seem to be inside {key!r}, so save that array alone"
        return f"name one of {listed(self.keys)} with --field"


def _parse(file: InputFile) -> list[Any]:
    """Returns every top-level value. There may be many, as some tools name JSON Lines `.json`."""
    text = file.read()
    values = []
    end = 0
    try:
        while start := _NOT_WHITESPACE.search(text, end):
            value, end = DECODER.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        problem = f"this is not JSON ({fault(error)})"
        cure = "correct it, or name the file's --format"
        raise InputError(f"{file.name}:{error.lineno}: {problem}: {cure}") from None
    except RepeatedKeyError as error:
        raise InputError(f"{file.name}: {error}") from None
    except RecursionError:
        raise InputError(f"{file.name} is nested too deeply: give an array of objects") from None
    return values


class JsonArrayWriter(Writer):
    """Writes one array, with a record for each result. No field of the input is replaced."""

    formats = ("json",)

    def __init__(self, stream: TextIO, files: Sequence[JsonFile], columns: Columns) -> None:
        super().__init__(stream)
        keys = [key for file in files for key in file.keys]
        self._columns = columns
        self._names = names_for_results(columns.names.values(), keys)
        self._error_name = unused("error", set(map(folded, keys)))
        self._has_begun = False

    def write(self, row: Row, results: list[Fields]) -> None:
        added = [dict(zip(self._names, it, strict=True)) for it in self._columns.rows(results)]
        for fields in added or [{self._error_name: f"{row.place}: {row.error}"}]:
            self._emit(f"{',' if self._has_begun else '['}\n  {dumps(row.record | fields)}")
            self._has_begun = True

    def finish(self) -> None:
        self._emit("\n]\n" if self._has_begun else "[]\n")
