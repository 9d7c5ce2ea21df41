"""Reads and writes a JSON file: an array of objects, or objects that follow one another."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from onnxbake.errors import InputError
from onnxbake.scripts.records.added_fields import AddedFields
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.json_lines import row_of_value
from onnxbake.scripts.records.json_values import DECODER, RepeatedKeyError, fault
from onnxbake.scripts.records.names import FieldNames, listed, positions
from onnxbake.scripts.records.output import Output
from onnxbake.scripts.records.row import Outcome, Row, Writer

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
        self._keys = [*dict.fromkeys(key for each in objects for key in each)]
        has_strings = any(isinstance(value, str) for value in self._values)
        if objects and not has_strings and not positions(names.text, self._keys):
            raise InputError(f"{file.name} has no field {names.text!r}: {self._cure(objects)}")

    def __iter__(self) -> Iterator[Row]:
        cure = "make each record an object or a string"
        for number, value in enumerate(self._values, 1):
            yield row_of_value(f"{self._name}, record {number}", value, self._names, cure)

    def field_names(self) -> set[str]:
        return {key for row in self for key in row.record}

    def _cure(self, objects: list[dict[str, Any]]) -> str:
        """Returns the advice for a file in which no record has the text's field."""
        if not self.is_array and len(objects) == 1:
            for key, value in objects[0].items():
                if isinstance(value, list) and any(isinstance(item, dict) for item in value):
                    return f"its records seem to be inside {key!r}, so save that array alone"
        return f"name one of {listed(self._keys)} with --field"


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
    """Writes one array, with a record for each result, or one for a row that failed."""

    formats = ("json",)

    def __init__(self, output: Output, added: AddedFields) -> None:
        self._output, self._added = output, added
        self._has_begun = False

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        elements: Sequence[Outcome | None] = outcomes or (None,)
        self._output.add((self._element(row, it) for it in elements), ending="\n]\n")

    def finish(self) -> None:
        if not self._has_begun:
            self._output.add(["[]\n"])

    def _element(self, row: Row, outcome: Outcome | None) -> str:
        before = "," if self._has_begun else "["
        self._has_begun = True
        return f"{before}\n  {self._added.record(row, outcome)}"
