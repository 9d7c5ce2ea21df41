"""The conditions on a value's type and size, and on strings and numbers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

from onnxbake.grammar.formats import FORMATS
from onnxbake.grammar.regex import pattern_matches
from onnxbake.grammar.schema.logic import AnyOf
from onnxbake.grammar.schema.values import Condition, Edge, Kind, OfKind, Shape, meeting
from onnxbake.grammar.size import spend

_is_found = lru_cache(maxsize=4096)(pattern_matches)


@dataclass(frozen=True)
class Types(Condition):
    names: frozenset[str]

    def holding(self, shape: Shape) -> list[Shape]:
        if shape.kind in self.names:
            return [_asked_for(shape)]
        if shape.kind == "number" and "integer" in self.names:
            return _checked(_asked_for(shape).but(is_integer=True))
        return []

    def failing(self, shape: Shape) -> Iterable[Shape]:
        if shape.kind in self.names:
            return []
        if shape.kind == "number" and "integer" in self.names:
            return MultipleOf(Fraction(1)).failing(shape)
        return [shape]


@dataclass(frozen=True)
class Size(OfKind):
    """The number of characters, items or members."""

    kind: Kind  # type: ignore[misc]
    fewest: int = 0
    most: float = math.inf

    def _holding(self, shape: Shape) -> list[Shape]:
        fewest, most = max(shape.fewest, self.fewest), min(shape.most, self.most)
        return _checked(shape.but(fewest=fewest, most=most)) if fewest <= most else []

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        yield from Size(self.kind, most=self.fewest - 1).holding(shape)
        if self.most < math.inf:
            yield from Size(self.kind, int(self.most) + 1).holding(shape)


@dataclass(frozen=True)
class Bound(OfKind):
    """A number is above the value, or below it if `is_upper`."""

    value: float
    is_upper: bool = False
    is_exclusive: bool = False

    kind = "number"

    def _holding(self, shape: Shape) -> list[Shape]:
        low, high = shape.low, shape.negated_high
        if self.is_upper:
            high = max(high, Edge(-self.value, self.is_exclusive))
        else:
            low = max(low, Edge(self.value, self.is_exclusive))
        if low > Edge(-high.value) or high > Edge(-low.value):
            return []
        return _checked(shape.but(low=low, negated_high=high))

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        return Bound(self.value, not self.is_upper, not self.is_exclusive).holding(shape)


@dataclass(frozen=True)
class IntegerRange(OfKind):
    """A format such as `int32`."""

    low: int
    high: int

    kind = "number"

    def _holding(self, shape: Shape) -> list[Shape]:
        bounds = [Bound(self.low), Bound(self.high, is_upper=True)]
        return meeting(bounds, [shape.but(is_integer=True)])


class _Test(OfKind):
    """A limit that can be tried on a listed value."""

    def allows(self, value: Any) -> bool:
        raise NotImplementedError

    def _holding(self, shape: Shape) -> list[Shape]:
        return [shape.with_limit(self)] if shape.listed is None else _keeping(shape, self.allows)


@dataclass(frozen=True)
class MultipleOf(_Test):
    step: Fraction
    is_negated: bool = False

    kind = "number"

    def allows(self, value: float) -> bool:
        spend(10)
        return (Fraction(repr(value)) % self.step == 0) != self.is_negated

    def _holding(self, shape: Shape) -> list[Shape]:
        if shape.is_integer and self.step.numerator == 1:
            return [] if self.is_negated else [shape]
        return super()._holding(shape)

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        return replace(self, is_negated=not self.is_negated).holding(shape)


@dataclass(frozen=True)
class Pattern(_Test):
    """Every validator finds the regex in a string, or none does if it `is_negated`."""

    regex: str
    is_negated: bool = False

    kind = "string"

    def allows(self, value: str) -> bool:
        return _is_found(self.regex, value, widest=self.is_negated) != self.is_negated

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        return replace(self, is_negated=not self.is_negated).holding(shape)


@dataclass(frozen=True)
class Format(_Test):
    name: str

    kind = "string"

    def allows(self, value: str) -> bool:
        return _is_found(rf"\A(?:{FORMATS[self.name]})\Z", value)


@dataclass(frozen=True)
class OtherThan(_Test):
    texts: frozenset[str]

    kind = "string"

    def allows(self, value: str) -> bool:
        return value not in self.texts


class Listed(Condition):
    """The value is one of these scalars."""

    def __init__(self, values: Sequence[Any]) -> None:
        spend(len(values))
        self._by_kind: dict[Kind, dict[Any, None]] = {}
        kinds: dict[type, Kind] = {str: "string", bool: "boolean", type(None): "null"}
        for value in values:
            self._by_kind.setdefault(kinds.get(type(value), "number"), {})[value] = None

    def holding(self, shape: Shape) -> list[Shape]:
        if not (own := self._by_kind.get(shape.kind)):
            return []
        if shape.listed is None:
            return _checked(_asked_for(shape).but(listed=tuple(own)))
        return _keeping(_asked_for(shape), own.__contains__)

    def failing(self, shape: Shape) -> list[Shape]:
        if not (own := self._by_kind.get(shape.kind)):
            return [shape]
        if shape.listed is not None:
            return _keeping(shape, lambda value: value not in own)
        if shape.kind == "string":
            spend(len(own) // 8)
            return [shape.with_limit(OtherThan(frozenset(own)))]
        gaps = (AnyOf([Bound(it, True, True), Bound(it, False, True)]) for it in own)
        return meeting(gaps, [shape])


def _asked_for(shape: Shape) -> Shape:
    return shape if shape.is_closed else shape.but(is_asked_for=True)


def _keeping(shape: Shape, allows: Callable[[Any], bool]) -> list[Shape]:
    spend(len(shape.listed or ()))
    kept = tuple(filter(allows, shape.listed or ()))
    return [shape.but(listed=kept)] if kept else []


def _checked(shape: Shape) -> list[Shape]:
    """Drops those of its listed values that the rest of the shape does not allow."""
    if shape.listed is None or shape.kind not in ("string", "number"):
        return [shape]
    tests = shape.limits_of(_Test)

    def allows(value: Any) -> bool:
        if shape.kind == "string":
            fits = shape.fewest <= len(value) <= shape.most
        else:
            fits = Edge(value) >= shape.low and Edge(-value) >= shape.negated_high
            fits = fits and not (shape.is_integer and value % 1)
        return fits and all(test.allows(value) for test in tests)

    return _keeping(shape, allows)
