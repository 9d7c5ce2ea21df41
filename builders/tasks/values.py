"""Checking the value that a user or a checkpoint gives for a parameter."""

import numbers
from collections.abc import Mapping
from typing import Any

from onnxbake.errors import BakeError
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.graphs.parameters import Parameter, Value


def is_text(value: object) -> bool:
    """Whether it is a str that UTF-8 can hold, which one with a lone surrogate is not."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value


def checked_value(parameter: Parameter, value: Any, vocab_size: int) -> Value:
    """The value in the form that is baked. One that is out of range raises a `BakeError`."""
    several = parameter.kind in ("ids", "strings")
    items = list(value) if several and isinstance(value, list | tuple) else [value]
    low, high = parameter.bounds(vocab_size)
    if parameter.kind == "strings":
        short = (is_text(item) and len(item.encode()) <= STOP_BYTES for item in items)
        if all(short) and len(items) <= parameter.most_strings:
            return items
    elif parameter.kind == "number":
        if isinstance(value, numbers.Real) and low <= float(value) <= high:
            return float(value)
    elif all(isinstance(item, numbers.Integral) and low <= int(item) <= high for item in items):
        if not several:
            return int(value)
        if -1 not in items or len(items) == 1:
            return [int(item) for item in items] or [-1]
    raise BakeError(f"{parameter.name} must be {parameter.allowed(vocab_size)}, not {value!r}")


def chosen_defaults(
    parameters: Mapping[str, Parameter], chosen: Mapping[str, Any], own: Mapping[str, Any] = {}
) -> dict[str, Value]:
    """The values to bake: the user's `chosen` ones, the checkpoint's `own`, or the defaults."""
    if unknown := [name for name in chosen if name not in parameters]:
        raise BakeError(f"{unknown[0]} cannot be set: choose from {', '.join(parameters)}")
    usual = {name: parameter.default for name, parameter in parameters.items()}
    # Setting a value to None drops the checkpoint's.
    values = {
        name: usual[name] if it is None else it for name, it in {**usual, **own, **chosen}.items()
    }
    return {
        name: checked_value(parameters[name], it, 0)
        for name, it in values.items()
        if it is not None
    }
