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
_INTEGER = f"-?(?:0|[1-9][0-9]{{0,{_MAX_DIGITS - 1}}})"
_DECIMAL = rf"{_INTEGER}(?:\.[0-9]{{1,{_MAX_DIGITS}}})?"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2})?"
_ANY_FRACTION = r"(?:\.[0-9]+)?"


def number(schema: Mapping[str, Any], *, is_integer: bool) -> Language:
    """An integer has no fraction, and only a number without bounds may have an exponent."""
    if "format" in schema and schema.get("type") in ("integer", "number"):
        raise InputError("format cannot be enforced on an integer or a number: remove it")
    if not NUMBER_KEYWORDS & schema.keys():
        return regex_language(_INTEGER if is_integer else _DECIMAL + _EXPONENT)
    lowest = _inclusive(schema, "minimum", "exclusiveMinimum", 1, is_integer)
    highest = _inclusive(schema, "maximum", "exclusiveMaximum", -1, is_integer)
    numbers = regex_language(_INTEGER if is_integer else _DECIMAL)
    high_enough = [_above(bound, or_equal=True) for bound in lowest]
    too_high = [_above(bound, or_equal=False) for bound in highest]
    minus_zero = regex_language(r"-0(?:\.0+)?")
    return Dfa.of(numbers, *high_enough, without=either(minus_zero, *too_high)).language()


def _inclusive(
    schema: Mapping[str, Any], inclusive: str, exclusive: str, inwards: int, is_integer: bool
) -> Iterator[Decimal]:
    """Yields the bounds of one side. An exclusive one moves `inwards`, to the next value."""
    if inclusive in schema:
        yield Decimal(repr(schema[inclusive]))
    if exclusive in schema:
        bound = schema[exclusive]
        if isinstance(bound, bool):
            raise InputError(f"{exclusive} as true or false is from draft 4: give the bound itself")
        if is_integer:
            yield Decimal(inwards * (math.floor(inwards * bound) + 1))
        else:  # A text that is closer to the bound than this would be parsed as the bound.
            yield Decimal(repr(math.nextafter(bound, inwards * math.inf)))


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
    return regex_language("|".join([*greater, *[equal] * or_equal]))
