"""Converts Python values to a bundle's input tensors, and its output tensors back."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.errors import InputError

Tensor = npt.NDArray[Any]
Tensors = Mapping[str, Tensor]
"""The inputs or outputs of a call, by name."""

DTYPES: dict[str, Any] = {
    "tensor(string)": object,
    "tensor(uint8)": np.uint8,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(float)": np.float32,
}
_PADDING = b"\xff"
"""Pads the rows of a `_utf8` tensor. This byte never occurs in valid UTF-8."""


def empty(element_type: str, rank: int) -> Tensor:
    """Returns the tensor that tells the graph that an input is "not given"."""
    return np.empty((0,) * rank, DTYPES[element_type])


def as_list(value: object) -> list[object]:
    """Returns the items of an array or an iterable. A str or a number becomes a list of one."""
    if isinstance(value, np.ndarray):
        return list(value.reshape(-1))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def to_tensor(name: str, values: Sequence[object], element_type: str) -> Tensor:
    """Returns the values of the input `name` as a tensor, or raises if their type is wrong."""
    if element_type == "tensor(uint8)":
        return to_utf8(name, values)
    given = ", ".join(map(repr, values))
    is_integer = element_type == "tensor(int64)"
    kind = numbers.Integral if is_integer else numbers.Real
    if not all(isinstance(item, kind | np.bool_) for item in values):
        expected = "an integer" if is_integer else "a number"
        raise InputError(f"{name} must be {expected}, not {given}")
    try:
        with np.errstate(over="ignore"):  # The graph refuses the infinity, and names the range.
            return np.array(values, DTYPES[element_type])
    except OverflowError:
        raise InputError(f"{name} must fit in 64 bits, not {given}") from None


def to_strings(name: str, texts: Sequence[object]) -> Tensor:
    return np.array([data.decode() for data in _encoded(name, texts)], object)


def to_utf8(name: str, texts: Sequence[object]) -> Tensor:
    """Returns the texts as uint8 `[rows, width]`, padded on the right."""
    rows = list(_encoded(name, texts))
    width = max(map(len, rows), default=0)
    padded = b"".join(row.ljust(width, _PADDING) for row in rows)
    return np.frombuffer(padded, np.uint8).reshape(len(rows), width)


def utf8_lengths(name: str, texts: Sequence[object]) -> list[int]:
    return [len(data) for data in _encoded(name, texts)]


def from_utf8(row: Tensor) -> str:
    return row.tobytes().rstrip(_PADDING).decode()


def from_ids(row: Tensor) -> list[int]:
    """Returns a row of token ids without its padding, which is negative."""
    return [token for token in row.tolist() if token >= 0]


def _encoded(name: str, texts: Sequence[object]) -> Iterator[bytes]:
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"{name} must be a str or a list of str, not {type(text).__name__}")
        try:
            yield text.encode()
        except UnicodeEncodeError:
            raise InputError(f"{name} must be valid UTF-8: it has a lone surrogate") from None
