"""The `Language` of a JSON number within bounds, or that is a multiple of a step.

The digits are limited, so that a model cannot go on with one number for ever.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import count

from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.language import NOTHING, Language, either, literal, optional, sequence
from onnxbake.grammar.paths import Move, paths
from onnxbake.grammar.regex import regex_language
from onnxbake.grammar.schema.scalars import MultipleOf
from onnxbake.grammar.schema.values import Edge, Shape

_MAX_DIGITS = 20
_BEYOND_ALL = 10 ** (_MAX_DIGITS + 1)

_INTEGER = f"-?(?:0|[1-9][0-9]{{0,{_MAX_DIGITS - 1}}})"
_DECIMAL = rf"{_INTEGER}(?:\.[0-9]{{1,{_MAX_DIGITS}}})?"
_EXPONENT = "(?:[eE][+-]?[0-9]{1,2})?"
_ANY_FRACTION = r"(?:\.[0-9]+)?"
_DIGITS = [literal(digit) for digit in "0123456789"]

_EXACT_AS_FLOAT = r"-?(?:[0-9]\.?){1,15}"
"""With more digits, a parser might round a multiple to a number that is none, or the reverse."""


def number(shape: Shape) -> Language:
    """An integer has no fraction, and only a number without limits may have an exponent."""
    form, steps = _INTEGER if shape.is_integer else _DECIMAL, shape.limits_of(MultipleOf)
    if not steps and shape.low == shape.negated_high == Edge():
        return regex_language(form if shape.is_integer else form + _EXPONENT)
    inside, outside = [regex_language(form)], [regex_language(r"-0(?:\.0+)?")]
    if shape.low != Edge():
        inside.append(_above(_inclusive(shape.low, shape.is_integer), or_equal=True))
    if shape.negated_high != Edge():
        highest = _inclusive(shape.negated_high, shape.is_integer).copy_negate()
        outside.append(_above(highest, or_equal=False))
    for limit in steps:
        inside.append(regex_language(_EXACT_AS_FLOAT))
        (outside if limit.is_negated else inside).append(_multiples(limit.step))
    return Dfa.of(*inside, without=either(*outside)).language()


def _inclusive(edge: Edge, is_integer: bool) -> Decimal:
    """Returns the lowest value that the edge allows.

    A number with a fraction is parsed as a float, which must not round it past the edge.
    """
    bound = min(max(edge.value, -_BEYOND_ALL), _BEYOND_ALL)
    if is_integer:
        return Decimal(math.floor(bound) + 1 if edge.is_exclusive else math.ceil(bound))
    if edge.is_exclusive or float(bound) != bound:
        return Decimal(repr(math.nextafter(bound, math.inf)))
    return Decimal(repr(bound))


def _multiples(step: Fraction) -> Language:
    """Divides as by hand: a state is the remainder so far, and the digits read after the point."""
    places = next(places for places in count() if (step * 10**places).denominator == 1)
    scaled = str(step * 10**places)
    zeros = "" if places else scaled.removeprefix(scaled.rstrip("0"))
    divisor = int(scaled.removesuffix(zeros))

    def moves(state: tuple[int, int | None]) -> Iterator[Move[tuple[int, int | None]]]:
        remainder, place = state
        if remainder * 10 ** (places - (place or 0)) % divisor == 0:
            yield Move(None)
        if place is None and places:
            yield Move((remainder, 0), literal("."))
        if place != places:
            after = None if place is None else place + 1
            for value, digit in enumerate(_DIGITS):
                yield Move(((remainder * 10 + value) % divisor, after), digit)
        elif remainder == 0:
            yield Move(state, _DIGITS[0])

    start: tuple[int, int | None] = (0, None)
    magnitudes = paths(start, moves)
    if not places:
        whole = either(sequence(magnitudes, literal(zeros)), _DIGITS[0])
        magnitudes = sequence(whole, regex_language(r"(?:\.0+)?"))
    return sequence(optional(literal("-")), magnitudes)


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
