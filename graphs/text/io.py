"""A bundle's text inputs and outputs.

A text can be a string tensor, such as `text`, or a uint8 tensor of UTF-8 padded with 0xFF, such as
`text_utf8`. The second form exists because some runtimes' bindings damage strings. `Io` says which
forms a bundle has. Either way, the rest of the graph sees only padded UTF-8.
"""

from dataclasses import dataclass
from typing import Literal

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, STRING, UINT8, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import maximum, pad, where
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.text import strings, utf8

Io = Literal["both", "text", "bytes"]


@dataclass
class Texts:
    """A text input. It is converted to UTF-8 a few rows at a time, to bound the memory used."""

    strings: Array | None
    data: Array | None
    """The two forms. If a bundle has both, the caller gives one of them no rows."""
    name: str
    count: Array
    """The number of texts, as a scalar."""
    width: Array
    """Roughly the length of the longest text, in bytes or for strings in characters."""

    def read(self, rows: slice) -> Array:
        """These rows as padded UTF-8 [rows, width]. The call fails if one is too long.

        Both forms are read through `width`, and so after the checks.
        """

        def from_strings(texts: Array) -> Array:
            data = strings.to_utf8(after(texts, self.width)[rows])
            return _within_size(data, self.name)

        texts, data = self.strings, self.data
        if data is None:
            assert texts is not None
            return from_strings(texts)
        if texts is None:
            return data[rows, : self.width]
        return cond(texts.size() > 0, lambda: from_strings(texts), lambda: data[rows, : self.width])


def text_input(name: str, io: Io, doc: str, most_rows: int = limits.ROWS) -> Texts:
    """Add the graph input `name`, `name_utf8` or both, as `io` says.

    The caller must refuse more than `most_rows`, since `width` leaves out the rows beyond that.
    """
    texts = None if io == "bytes" else add_input(name, STRING, ["batch"], doc)
    if io == "text":
        assert texts is not None
        return Texts(texts, None, name, *_checked_sizes_of_strings(texts, name, most_rows))
    data = add_input(
        f"{name}_utf8", UINT8, ["batch", "width"], f"{doc} As UTF-8, padded with 0xFF."
    )
    rows, width = data.size(0), data.size(1)

    def checked_sizes() -> tuple[Array, Array]:
        data_width = _within_size(data, f"{name}_utf8").size(1)
        if texts is None:
            return rows, data_width
        count, texts_width = _checked_sizes_of_strings(texts, name, most_rows)
        message = f"give rows in {name} or in {name}_utf8, not in both"
        total = require(count + rows, (count == 0) | (rows == 0), message)
        return total, where(count > 0, texts_width, data_width)

    # UTF-8 that is no wider than the limit needs no check here.
    needs_checks = width > limits.TEXT_BYTES
    if texts is not None:
        needs_checks = needs_checks | (texts.size() > 0)
    return Texts(texts, data, name, *cond(needs_checks, checked_sizes, lambda: (rows, width)))


def _checked_sizes_of_strings(texts: Array, name: str, most_rows: int) -> tuple[Array, Array]:
    """The `count` and the `width` of a string tensor."""
    texts = strings.valid(texts, name)
    at_least, at_most = strings.length_bound(texts[:most_rows])
    return texts.size(), require(at_most, at_least <= limits.TEXT_BYTES, _too_long_message(name))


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
