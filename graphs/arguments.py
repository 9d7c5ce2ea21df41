"""The values of the parameters in one call: the caller's, checked, or else the baked defaults."""

from collections.abc import Collection, Mapping

import numpy as np

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import FLOAT, INT64, UINT8, Array, constant
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, maximum, minimum, where
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import Parameter, Value
from onnxbake.graphs.text import utf8

_LARGE = 2**30
"""Counts above this all mean the same, and are lowered to it so that no sum overflows."""


class Arguments:
    """Adds a graph input for each exposed parameter, and returns any parameter's value.

    A caller says "not given" with an empty tensor, so a parameter that is not exposed is simply one
    whose tensor is always empty. That empty tensor is made from `rows`, the size of the batch, so
    that it is no constant: ONNX Runtime 1.23 fails to load nested `If` nodes whose conditions are
    constant.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        exposed: Collection[str],
        defaults: Mapping[str, Value],
        vocab_size: int,
        rows: Array,
    ) -> None:
        self._parameters, self.defaults = parameters, defaults
        self._tensors: dict[str, Array] = {}
        for name, parameter in parameters.items():
            with scope(name):
                if name in exposed:
                    tensor = _add_input(parameter, defaults.get(name), vocab_size)
                    self._tensors[name] = _checked(tensor, parameter, vocab_size, rows)
                else:
                    self._tensors[name] = _constant(parameter, [])[: minimum(rows, 0)]

    def given(self, name: str) -> Array:
        """A boolean scalar: whether the caller gave this parameter."""
        return self._tensors[name].size(0) > 0

    def single(self, name: str, otherwise: float | None = None) -> Array:
        """A scalar: the caller's value, or else the baked one, or else `otherwise`."""
        parameter, default = self._parameters[name], self.defaults.get(name, otherwise)
        assert default is not None, name
        value = concat([self._tensors[name], _constant(parameter, default)])[0]
        is_count = parameter.kind == "integer" and parameter.low is not None
        return where(value > _LARGE, _LARGE, value) if is_count else value

    def per_row(self, name: str, otherwise: float) -> Array:
        """As `single`, but a vector: either one value for all rows, or one for each."""
        given, default = self._tensors[name], self.defaults.get(name, otherwise)
        values = concat([given, _constant(self._parameters[name], default)])
        return values[: maximum(given.size(), 1)]

    def ids(self, name: str) -> Array:
        """The caller's token ids or the baked ones. `[-1]` gives none."""
        ids = self._several(name)
        return ids[ids >= 0]

    def strings(self, name: str) -> Array:
        """The caller's strings or the baked ones, without empty strings, as padded UTF-8."""
        rows = self._several(name)
        return rows[utf8.has_text(rows)]

    def checked(self, x: Array) -> Array:
        """`x`, available only once every parameter is found in range."""
        return after(x, *self._tensors.values())

    def _several(self, name: str) -> Array:
        """The caller's list of ids or strings, or else the baked one."""
        baked = _constant(self._parameters[name], self.defaults[name])
        return cond(self.given(name), lambda: self._tensors[name], lambda: baked)


def _add_input(parameter: Parameter, default: Value | None, vocab_size: int) -> Array:
    baked = "none" if default is None else default
    if parameter.kind == "strings":
        doc = f"{parameter.help} As UTF-8, padded with 0xFF. No rows for the default: {baked}."
        return add_input(parameter.name, UINT8, ["count", "width"], doc)
    allowed = parameter.allowed(vocab_size)
    doc = f"{parameter.help} Must be {allowed}. Empty for the default: {baked}."
    return add_input(parameter.name, FLOAT if parameter.kind == "number" else INT64, ["count"], doc)


def _constant(parameter: Parameter, value: Value) -> Array:
    if parameter.kind == "strings":
        assert isinstance(value, list)
        return constant(utf8.as_rows([str(text) for text in value]))
    return constant(np.reshape(value, -1), FLOAT if parameter.kind == "number" else INT64)


def _checked(tensor: Array, parameter: Parameter, vocab_size: int, rows: Array) -> Array:
    """The input, available only once it is found to be in range."""
    name, count = parameter.name, tensor.size(0)
    if parameter.kind == "strings":
        fits = (count <= parameter.most_strings) & (tensor.size(1) <= limits.STOP_BYTES)
        tensor = require(tensor, fits, f"{name} must be {parameter.allowed()}")
        return after(tensor, utf8.decode(tensor, name))

    low, high = (constant(bound, tensor.dtype) for bound in parameter.bounds(vocab_size))
    in_range = (tensor >= low) & (tensor <= high)  # False for NaN.
    if parameter.kind == "ids":
        in_range = in_range & ((tensor >= 0) | (count == 1))
    elif parameter.per_row:
        message = f"{name} must have one value, one for each text, or none for the default"
        tensor = require(tensor, (count <= 1) | (count == rows), message)
    else:
        tensor = require(tensor, count <= 1, f"{name} must have one value, or none for the default")
    return require(tensor, in_range.all(), f"{name} must be {parameter.allowed(vocab_size)}")
