"""The values of the parameters in one call: the caller's, checked, or else the baked defaults."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import BOOL, FLOAT, INT64, UINT8, Array, DType, constant, op
from onnxbake.graphs.core.checks import after, require, require_each
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, maximum, table, where
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import FLOAT_MAX, Parameter, Value
from onnxbake.graphs.text import utf8

_LARGE = 2**30
"""Counts above this all mean the same, and are lowered to it so that no sum overflows."""


class Arguments:
    """Adds a graph input for each exposed parameter, and returns any parameter's value.

    A caller says "not given" with an empty tensor. One `If` yields all values, so a call that gives
    none runs no check. A parameter that is not exposed comes from that `If` too, so that it is no
    constant: ONNX Runtime 1.23 fails to load nested `If` nodes whose conditions are constant.
    `rows` is the size of the batch.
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
        self._vocab_size, self._rows = vocab_size, rows
        self._inputs = {
            name: _add_input(parameter, defaults.get(name), vocab_size)
            for name, parameter in parameters.items()
            if name in exposed
        }
        lists = [it for it in parameters.values() if it.per_row or it.kind in ("ids", "strings")]
        # The parameters that have a single value share one vector for each type.
        self._singles: dict[DType, list[Parameter]] = {}
        for parameter in parameters.values():
            if parameter not in lists:
                self._singles.setdefault(_dtype(parameter), []).append(parameter)

        def from_caller() -> list[Array]:
            given = self._counts(list(parameters.values())) > 0
            singles = map(self._given_singles, self._singles.values())
            return [given, *singles, *map(self._given_list, lists)]

        def from_bake() -> list[Array]:
            given = constant([False] * len(parameters), BOOL)
            singles = (constant(self._baked_singles(it), of) for of, it in self._singles.items())
            return [given, *singles, *map(self._baked_list, lists)]

        with scope("parameters"):
            shapes = [op.Shape(x, end=1) for x in self._inputs.values()]
            is_any_given = concat(shapes).max() > 0 if shapes else rows < 0
            self._given, *values = cond(is_any_given, from_caller, from_bake)
        self._vectors = dict(zip(self._singles, values, strict=False))
        self._lists = dict(
            zip((it.name for it in lists), values[len(self._singles) :], strict=True)
        )

    @property
    def names(self) -> list[str]:
        """The parameters that a caller can give."""
        return list(self._inputs)

    def given(self, name: str) -> Array:
        """A boolean scalar: whether the caller gave this parameter."""
        return self._given[list(self._parameters).index(name)]

    def single(self, name: str, otherwise: float | None = None) -> Array:
        """A scalar: the caller's value, or else the baked one, or else `otherwise`."""
        parameter = self._parameters[name]
        dtype = _dtype(parameter)
        value = self._vectors[dtype][self._singles[dtype].index(parameter)]
        if name in self.defaults:
            return value
        assert otherwise is not None, name
        return where(self.given(name), value, constant(min(otherwise, _cap(parameter)), dtype))

    def per_row(self, name: str, otherwise: float) -> Array:
        """As `single`, but a vector: either one value for all rows, or one for each."""
        given = self._lists[name]
        values = concat([given, constant([self.defaults.get(name, otherwise)], given.dtype)])
        return values[: maximum(given.size(), 1)]

    def ids(self, name: str) -> Array:
        """The caller's token ids or the baked ones. `[-1]` gives none."""
        return self._lists[name]

    def strings(self, name: str) -> Array:
        """The caller's strings or the baked ones, without empty strings, as padded UTF-8."""
        return self._lists[name]

    def checked(self, x: Array) -> Array:
        """`x`, available only once every parameter is found in range."""
        return after(x, self._given)

    def _counts(self, parameters: Sequence[Parameter]) -> Array:
        """How many values the caller gave of each."""
        inputs = (self._inputs.get(parameter.name) for parameter in parameters)
        return concat([constant([0], INT64) if x is None else op.Shape(x, end=1) for x in inputs])

    def _baked_singles(self, parameters: Sequence[Parameter]) -> list[float]:
        """A parameter without a default gets 0, which `single` never returns."""
        values = (cast(float, self.defaults.get(it.name, 0)) for it in parameters)
        return list(map(min, values, map(_cap, parameters)))

    def _given_singles(self, parameters: Sequence[Parameter]) -> Array:
        """The caller's value of each parameter, or else the baked one. All have one type."""
        dtype, counts = _dtype(parameters[0]), self._counts(parameters)
        parts = []  # Each input is followed by its default, which takes its place if it is empty.
        for parameter, default in zip(parameters, self._baked_singles(parameters), strict=True):
            parts += [self._inputs.get(parameter.name), constant([default], dtype)]
        joined = concat([part for part in parts if part is not None])
        values = joined[(counts + 1).cumsum(exclusive=True)]

        exposed = [it for it in parameters if it.name in self._inputs]
        if exposed:
            bounds = zip(*(it.bounds(self._vocab_size) for it in parameters), strict=True)
            low, high = (constant(bound, dtype) for bound in bounds)
            in_range = ((values >= low) & (values <= high)) | (counts != 1)  # False for NaN.
            places = table([parameters.index(it) for it in exposed])
            messages = [f"{it.name} must have one value, or none for the default" for it in exposed]
            messages += [f"{it.name} must be {it.allowed(self._vocab_size)}" for it in exposed]
            values = require_each(
                values, concat([(counts <= 1)[places], in_range[places]]), messages
            )
        if dtype == FLOAT:
            return values
        caps = constant([_cap(parameter) for parameter in parameters], dtype)
        return where(values > caps, caps, values)

    def _baked_list(self, parameter: Parameter) -> Array:
        """The default ids or strings. For a value by row, `per_row` adds the default."""
        items = [] if parameter.per_row else self.defaults[parameter.name]
        assert isinstance(items, list)
        if parameter.kind == "strings":
            return constant(utf8.as_rows([str(text) for text in items if text]))
        return constant([item for item in items if item != -1], _dtype(parameter))

    def _given_list(self, parameter: Parameter) -> Array:
        """The caller's list, checked, or else the baked one."""
        tensor = self._inputs.get(parameter.name)
        if tensor is None:
            return self._baked_list(parameter)

        def given() -> Array:
            with scope(parameter.name):
                items = _checked_list(tensor, parameter, self._vocab_size, self._rows)
            if parameter.kind == "strings":
                return items[utf8.has_text(items)]
            return items if parameter.per_row else items[items >= 0]

        return cond(tensor.size(0) > 0, given, lambda: self._baked_list(parameter))


def _dtype(parameter: Parameter) -> DType:
    return FLOAT if parameter.kind == "number" else INT64


def _cap(parameter: Parameter) -> float:
    """What larger values of a parameter are lowered to."""
    if parameter.kind == "number":
        return FLOAT_MAX
    return _LARGE if parameter.kind == "integer" and parameter.low is not None else 2**63 - 1


def _add_input(parameter: Parameter, default: Value | None, vocab_size: int) -> Array:
    baked = "none" if default is None else default
    if parameter.kind == "strings":
        doc = f"{parameter.help} As UTF-8, padded with 0xFF. No rows for the default: {baked}."
        return add_input(parameter.name, UINT8, ["count", "width"], doc)
    allowed = parameter.allowed(vocab_size)
    doc = f"{parameter.help} Must be {allowed}. Empty for the default: {baked}."
    return add_input(parameter.name, _dtype(parameter), ["count"], doc)


def _checked_list(tensor: Array, parameter: Parameter, vocab_size: int, rows: Array) -> Array:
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
    else:
        message = f"{name} must have one value, one for each text, or none for the default"
        tensor = require(tensor, (count <= 1) | (count == rows), message)
    return require(tensor, in_range.all(), f"{name} must be {parameter.allowed(vocab_size)}")
