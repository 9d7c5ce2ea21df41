"""A bundle's text inputs and outputs.

A text can be a string tensor, such as `text`, or a uint8 tensor of UTF-8 padded with 0xFF, such as
`text_utf8`. The second form exists because some runtimes' bindings damage strings. `Io` says which
forms a bundle has. Either way, the rest of the graph sees only padded UTF-8.
"""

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
    """A text input. It is converted to UTF-8 a few rows at a time, to bound the memory used."""

    @property
    def count(self) -> Array:
        """The number of texts, as a scalar."""

    @property
    def width(self) -> Array:
        """Roughly the length of the longest text, in bytes or for strings in characters."""

    def read(self, rows: slice) -> Array:
        """These rows as padded UTF-8 [rows, width]. The call fails if one is too long."""


class _Utf8Input:
    def __init__(self, name: str, doc: str) -> None:
        doc = f"{doc} As UTF-8, padded with 0xFF."
        self._data = _within_size(add_input(name, UINT8, ["batch", "width"], doc), name)
        self.count = self._data.size(0)
        self.width = self._data.size(1)

    def read(self, rows: slice) -> Array:
        return self._data[rows]


class _StringInput:
    def __init__(self, name: str, doc: str, most_rows: int) -> None:
        self._name = name
        self._strings = strings.valid(add_input(name, STRING, ["batch"], doc), name)
        self.count = self._strings.size()
        at_least, at_most = strings.length_bound(self._strings[:most_rows])
        self.width = require(at_most, at_least <= limits.TEXT_BYTES, _too_long_message(name))

    def read(self, rows: slice) -> Array:
        return _within_size(strings.to_utf8(self._strings[rows]), self._name)


@dataclass
class _EitherInput:
    """Both forms of one input. The caller fills one, and gives the other no rows."""

    first: Texts
    second: Texts
    count: Array
    width: Array

    def read(self, rows: slice) -> Array:
        return cond(
            self.first.count > 0, lambda: self.first.read(rows), lambda: self.second.read(rows)
        )


def text_input(name: str, io: Io, doc: str, most_rows: int = limits.ROWS) -> Texts:
    """Add the graph input `name`, `name_utf8` or both, as `io` says.

    The caller must refuse more than `most_rows`, since `width` leaves out the rows beyond that.
    """
    if io == "text":
        return _StringInput(name, doc, most_rows)
    if io == "bytes":
        return _Utf8Input(f"{name}_utf8", doc)
    text, data = _StringInput(name, doc, most_rows), _Utf8Input(f"{name}_utf8", doc)
    message = f"give rows in {name} or in {name}_utf8, not in both"
    count = require(text.count + data.count, (text.count == 0) | (data.count == 0), message)
    return _EitherInput(text, data, count, where(text.count > 0, text.width, data.width))


def group_size(texts: Texts) -> Array:
    """How many rows to read at a time, so that a group is about as large as one longest text."""
    return maximum(limits.TEXT_BYTES // (texts.width + 1), 1)


def row_count(texts: Texts, name: str) -> Array:
    """The number of texts. The call fails if that is over the limit."""
    return batch_size(texts.count, name)


def batch_size(rows: Array, name: str) -> Array:
    """`rows`, behind the check that a batch of the input `name` may have so many."""
    message = f"{name} must have at most {limits.ROWS} rows: split the batch"
    return require(rows, rows <= limits.ROWS, message)


def text_output(name: str, io: Io, rows: Array, axes: dict[str, Array], doc: str) -> None:
    """Add the graph output `name`, `name_utf8` or both, from padded UTF-8 [rows, width].

    `axes` has the names and sizes of the axes that the rows are reshaped to.
    """
    if io != "bytes":
        add_output(name, strings.from_utf8(rows).reshape(*axes.values()), list(axes), doc)
    if io != "text":
        data = rows.reshape(*axes.values(), rows.size(1))
        add_output(f"{name}_utf8", data, [*axes, "width"], f"{doc} As UTF-8, padded with 0xFF.")


def _within_size(rows: Array, name: str) -> Array:
    """The rows, without any padding past the size limit. The call fails if text lies past it."""
    beyond = pad(rows[:, limits.TEXT_BYTES :].reshape(-1), 0, 1, utf8.PADDING)
    fits = beyond.min().astype(INT64) == utf8.PADDING
    return require(rows, fits, _too_long_message(name))[:, : limits.TEXT_BYTES]


def _too_long_message(name: str) -> str:
    return f"{name} must be at most 1 MiB a row: split the text"
