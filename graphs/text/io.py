"""A bundle's text inputs and outputs: a string tensor, its `_utf8` twin, or both."""

from dataclasses import dataclass
from typing import Literal, Protocol

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, STRING, UINT8, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import maximum, pad, where
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.text import strings, utf8

Io = Literal["both", "text", "bytes"]


class Texts(Protocol):
    """A batch of texts, read some rows at a time."""

    @property
    def count(self) -> Array: ...

    @property
    def width(self) -> Array:
        """About how long the longest text is."""

    def read(self, rows: slice) -> Array:
        """These rows as padded UTF-8."""


class _Bytes:
    def __init__(self, name: str, doc: str) -> None:
        doc = f"{doc} As UTF-8, padded with 0xFF."
        self._data = _within_size(add_input(name, UINT8, ["batch", "width"], doc), name)
        self.count, self.width = self._data.size(0), self._data.size(1)

    def read(self, rows: slice) -> Array:
        return self._data[rows]


class _Strings:
    def __init__(self, name: str, doc: str) -> None:
        self._name = name
        self._strings = strings.valid(add_input(name, STRING, ["batch"], doc), name)
        self.count = self._strings.size()
        at_least, at_most = strings.length_bound(self._strings[: limits.ROWS])
        self.width = require(at_most, at_least <= limits.TEXT_BYTES, _too_long(name))

    def read(self, rows: slice) -> Array:
        return _within_size(strings.to_utf8(self._strings[rows]), self._name)


@dataclass
class _Either:
    first: Texts
    second: Texts
    count: Array
    width: Array

    def read(self, rows: slice) -> Array:
        return cond(
            self.first.count > 0, lambda: self.first.read(rows), lambda: self.second.read(rows)
        )


def text_input(name: str, io: Io, doc: str) -> Texts:
    """Add the input `name`, `name_utf8` or both."""
    if io == "text":
        return _Strings(name, doc)
    if io == "bytes":
        return _Bytes(f"{name}_utf8", doc)
    text, data = _Strings(name, doc), _Bytes(f"{name}_utf8", doc)
    message = f"give rows in {name} or in {name}_utf8, not in both"
    count = require(text.count + data.count, (text.count == 0) | (data.count == 0), message)
    return _Either(text, data, count, where(text.count > 0, text.width, data.width))


def group_size(texts: Texts) -> Array:
    """How many rows to read at a time, so that a group is about as large as one longest text."""
    return maximum(limits.TEXT_BYTES // (texts.width + 1), 1)


def row_count(texts: Texts, name: str) -> Array:
    message = f"{name} must have at most {limits.ROWS} rows: split the batch"
    return require(texts.count, texts.count <= limits.ROWS, message)


def text_output(name: str, io: Io, rows: Array, axes: dict[str, Array], doc: str) -> None:
    """Add the output `name`, `name_utf8` or both. `axes` divide the padded UTF-8 `rows`."""
    if io != "bytes":
        add_output(name, strings.from_utf8(rows).reshape(*axes.values()), list(axes), doc)
    if io != "text":
        data = rows.reshape(*axes.values(), rows.size(1))
        add_output(f"{name}_utf8", data, [*axes, "width"], f"{doc} As UTF-8, padded with 0xFF.")


def _within_size(rows: Array, name: str) -> Array:
    beyond = pad(rows[:, limits.TEXT_BYTES :].reshape(-1), 0, 1, utf8.PADDING)
    fits = beyond.min().astype(INT64) == utf8.PADDING
    return require(rows, fits, _too_long(name))[:, : limits.TEXT_BYTES]


def _too_long(name: str) -> str:
    return f"{name} must be at most 1 MiB a row: split the text"
