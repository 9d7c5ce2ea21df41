"""Converts Python values to a bundle's input tensors, and its output tensors back."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import count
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

# The built-in types come first, because testing for an abstract one is slow.
_INTEGERS = (int, numbers.Integral, np.bool_)
_NUMBERS = (float, int, numbers.Real, np.bool_)


def empty(element_type: str, rank: int) -> Tensor:
    """Returns the tensor that tells the graph that an input is "not given"."""
    return np.empty((0,) * rank, DTYPES[element_type])


def as_list(value: object) -> list[object]:
    """Returns the items of an array or an iterable. A str or a number becomes a list of one."""
    if isinstance(value, (str, int, float, bytes)):
        return [value]
    if isinstance(value, np.ndarray):
        return list(value.reshape(-1))
    return list(value) if isinstance(value, Iterable) else [value]


def to_tensor(name: str, values: Sequence[object], element_type: str) -> Tensor:
    """Returns the values of the input `name` as a tensor, or raises if their type is wrong."""
    if element_type == "tensor(uint8)":
        return to_utf8(name, values)
    is_integer = element_type == "tensor(int64)"
    kinds, expected = (_INTEGERS, "an integer") if is_integer else (_NUMBERS, "a number")
    if not all(isinstance(item, kinds) for item in values):
        raise InputError(f"{name} must be {expected}, not {_listed(values)}")
    try:
        # For a float that is too large, the graph refuses the infinity, and names the range.
        with nullcontext() if is_integer else np.errstate(over="ignore"):
            return np.array(values, DTYPES[element_type])
    except OverflowError:
        raise InputError(f"{name} must fit in 64 bits, not {_listed(values)}") from None


def to_utf8(name: str, texts: Sequence[object]) -> Tensor:
    return padded(encoded(name, texts))


def encoded(name: str, texts: Sequence[Any]) -> list[bytes]:
    """Returns the UTF-8 of each text of the input `name`, or raises if one has none."""
    try:
        return list(map(str.encode, texts))
    except TypeError:
        kind = next(type(text).__name__ for text in texts if not isinstance(text, str))
        raise InputError(f"{name} must be a str or a list of str, not {kind}") from None
    except UnicodeEncodeError:
        raise InputError(f"{name} must be valid UTF-8: it has a lone surrogate") from None


def padded(rows: Sequence[bytes]) -> Tensor:
    """Returns the rows as uint8 `[rows, width]`, padded on the right."""
    width = max(map(len, rows), default=0)
    joined = b"".join([row.ljust(width, _PADDING) for row in rows])
    return np.frombuffer(joined, np.uint8).reshape(len(rows), width)


def from_utf8_rows(rows: Tensor) -> list[str]:
    """Returns the text along the last axis, for each place in the other axes."""
    data, width = rows.tobytes(), rows.shape[-1]
    if not width:
        return [""] * math.prod(rows.shape[:-1])
    return [data[at : at + width].rstrip(_PADDING).decode() for at in range(0, len(data), width)]


def from_ids(row: Tensor) -> list[int]:
    return from_id_rows(row)[0]


def from_id_rows(rows: Tensor) -> list[list[int]]:
    """Returns the ids along the last axis, up to the negative padding, for each other place."""
    ids, lengths = rows.ravel().data, (rows >= 0).sum(-1).ravel().tolist()
    starts = count(0, rows.shape[-1])
    return [ids[at : at + length].tolist() for at, length in zip(starts, lengths, strict=False)]


def _listed(values: Sequence[object]) -> str:
    return ", ".join(map(repr, values))
