"""The `Language` of a JSON number within bounds.

The digits are limited, so that a model cannot go on with one number for ever.
"""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from onnxbake.errors import InputError
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.language import NOTHING, Language, either, literal, sequence
from onnxbake.grammar.regex import regex_language

NUMBER_KEYWORDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})

_MAX_DIGITS = 20
_BEYOND_ALL = 10 ** (_MAX_DIGITS + 1)
_BITS = {"int32": 32, "int64": 64, "double": None}
"""OpenAPI's formats of numbers."""

_INTEGER = f"-?(?:0|[1-9][0-9]{{0,{_MAX_DIGITS - 1}}})"
_DECIMAL = rf"{_INTEGER}(?:\.[0-9]{{1,{_MAX_DIGITS}}})?"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2})?"
_ANY_FRACTION = r"(?:\.[0-9]+)?"


def number(schema: Mapping[str, Any], *, is_integer: bool) -> Language:
    """An integer has no fraction, and only a number without bounds may have an exponent."""
    bits = _bits(schema)
    if not bits and not NUMBER_KEYWORDS & schema.keys():
        return regex_language(_INTEGER if is_integer else _DECIMAL + _EXPONENT)
    lowest = list(_inclusive(schema, "minimum", "exclusiveMinimum", 1, is_integer))
    highest = list(_inclusive(schema, "maximum", "exclusiveMaximum", -1, is_integer))
    if bits:
        is_integer = True
        lowest.append(Decimal(-(2 ** (bits - 1))))
        highest.append(Decimal(2 ** (bits - 1) - 1))
    numbers = regex_language(_INTEGER if is_integer else _DECIMAL)
    high_enough = [_above(bound, or_equal=True) for bound in lowest]
    too_high = [_above(bound, or_equal=False) for bound in highest]
    minus_zero = regex_language(r"-0(?:\.0+)?")
    return Dfa.of(numbers, *high_enough, without=either(minus_zero, *too_high)).language()


def _bits(schema: Mapping[str, Any]) -> int | None:
    """Returns the size of an integer's format. If strings are allowed too, any other is theirs."""
    name = schema.get("format", "double")
    if name not in _BITS and "string" not in schema.get("type", "string"):
        raise InputError(f"the format {name} cannot be enforced on a number: remove it")
    return _BITS.get(name)


def _inclusive(
    schema: Mapping[str, Any], inclusive: str, exclusive: str, inwards: int, is_integer: bool
) -> Iterator[Decimal]:
    """Yields the bounds of one side. An exclusive one moves `inwards`, to the next value.

    A number with a fraction is parsed as a float, which must not round it past the bound.
    """
    for keyword in filter(schema.__contains__, (inclusive, exclusive)):
        bound = min(max(schema[keyword], -_BEYOND_ALL), _BEYOND_ALL)
        if is_integer and keyword == exclusive:
            yield Decimal(inwards * (math.floor(inwards * bound) + 1))
        elif not is_integer and (keyword == exclusive or float(bound) != bound):
            yield Decimal(repr(math.nextafter(bound, inwards * math.inf)))
        else:
            yield Decimal(repr(bound))


def _above(bound: Decimal, *, or_equal: bool) -> Language:
    """Returns the numbers above the bound, among those with no exponent and no leading zero."""
    if bound >= 0:
        return _magnitudes_above(bound, or_equal=or_equal)
    magnitudes = regex_language(f"[0-9]+{_ANY_FRACTION}")
    smaller = Dfa.of(magnitudes, without=_magnitudes_above(bound, or_equal=not or_equal))
    return either(magnitudes, sequence(literal("-"), smaller.language()))


def _magnitudes_above(bound: Decimal, *, or_equal: bool) -> Language:
    """A greater number has more digits before its point, or is greater where it first differs."""
    whole, _, fraction = f"{bound.copy_abs():f}".partition(".")
    if len(whole) > _MAX_DIGITS:
        return NOTHING
    fraction = fraction.rstrip("0")
    greater = [f"[0-9]{{{len(whole) + 1},}}{_ANY_FRACTION}"]
    for place, digit in enumerate(map(int, whole)):
        if digit < 9:
            rest = f"[0-9]{{{len(whole) - place - 1}}}{_ANY_FRACTION}"
            greater.append(f"{whole[:place]}[{digit + 1}-9]{rest}")
    for place, digit in enumerate(map(int, fraction.ljust(_MAX_DIGITS, "0")[:_MAX_DIGITS])):
        if digit < 9:
            same = fraction.ljust(place, "0")[:place]
            greater.append(rf"{whole}\.{same}[{digit + 1}-9][0-9]*")
    equal = rf"{whole}\.{fraction}0*" if fraction else rf"{whole}(?:\.0+)?"
    return regex_language("|".join([*greater, equal] if or_equal else greater))
