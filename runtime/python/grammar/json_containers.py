"""The `Language` of a JSON object or array, given those of its parts."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxbake.grammar.language import (
    EMPTY_TEXT,
    NOTHING,
    Language,
    counted_repeat,
    either,
    literal,
    optional,
    sequence,
)
from onnxbake.grammar.paths import Move, paths
from onnxbake.grammar.schema.values import Clause, Shape
from onnxbake.grammar.size import spend

_PADDING = optional(literal(" "))
_COMMA, _COLON = (sequence(literal(mark), _PADDING) for mark in ",:")

_MAX_UNORDERED = 7
"""A set of more values than this keeps their order, as any order takes a state for each subset."""


class Member(NamedTuple):
    key: Language
    value: Language

    def language(self) -> Language:
        return sequence(self.key, _COLON, self.value)


class _Progress(NamedTuple):
    """How far the writing of an object has come."""

    keys_passed: int
    members: int
    """How many have been written, counted only as far as it matters."""

    unmet: frozenset[Clause]


class _Unused(NamedTuple):
    """The values that a set may still get."""

    indices: Sequence[int]
    items: int
    """How many have been written, counted only as far as it matters."""


def scalar(value: object) -> Language:
    text = json.dumps(value, ensure_ascii=False)
    spend(3 * len(text))
    return literal(text)


def object_of(shape: Shape, named: Mapping[str, Language], others: Sequence[Member]) -> Language:
    """Returns the named members in their order, and then any number of the others."""
    if any(named[key] is NOTHING for key in shape.required):
        return NOTHING
    keys = list(named)
    members = {key: Member(scalar(key), it).language() for key, it in named.items()}
    other = either(*(member.language() for member in others))
    most = shape.most if others or shape.most < len(keys) else math.inf
    enough = max(shape.fewest, 1) if most == math.inf else most
    last_keys = {it: max((key for key, _ in it), key=keys.index) for it in shape.clauses}
    any_others = _list_of(other, 1, None)

    def moves(at: _Progress) -> Iterator[Move[_Progress]]:
        comma = _COMMA if at.members else EMPTY_TEXT
        if at.keys_passed == len(keys):
            if at.members >= shape.fewest:
                yield Move(None)
            # The others may repeat a key, so they surely add only one member.
            if others and shape.fewest <= at.members + 1 <= most:
                room = (
                    any_others if most == math.inf else _list_of(other, 1, int(most) - at.members)
                )
                yield Move(None, room, comma)
            return
        key = keys[at.keys_passed]
        spend(len(at.unmet))
        for is_present in (True, False):
            unmet = frozenset(clause for clause in at.unmet if (key, is_present) not in clause)
            if any(last_keys[clause] == key for clause in unmet):
                continue
            if is_present and named[key] is not NOTHING and at.members < most:
                after = _Progress(at.keys_passed + 1, int(min(at.members + 1, enough)), unmet)
                yield Move(after, members[key], comma)
            elif not is_present and key not in shape.required:
                yield Move(_Progress(at.keys_passed + 1, at.members, unmet))

    return sequence(literal("{"), paths(_Progress(0, 0, shape.clauses), moves), literal("}"))


def array_of(prefix: Sequence[Language], rest: Language, fewest: int, most: int | None) -> Language:
    parts = list(prefix)
    if rest is not NOTHING:
        more = None if most is None else most - len(prefix)
        parts.append(_list_of(rest, max(fewest - len(prefix), 1), more))
    elif fewest > len(prefix):
        return NOTHING
    items = EMPTY_TEXT
    for index, part in reversed(list(enumerate(parts))):
        items = sequence(_COMMA if index else EMPTY_TEXT, part, items)
        items = items if index < fewest else optional(items)
    return sequence(literal("["), items, literal("]"))


def set_of(values: Sequence[Language], fewest: int, most: float) -> Language:
    """Returns the arrays that have none of the values twice."""
    enough = max(fewest, 1) if most >= len(values) else most

    def moves(at: _Unused) -> Iterator[Move[_Unused]]:
        if at.items >= fewest:
            yield Move(None)
        if not at.indices or at.items >= most:
            return
        items, comma = int(min(at.items + 1, enough)), _COMMA if at.items else EMPTY_TEXT
        if len(values) > _MAX_UNORDERED:
            yield Move(_Unused(at.indices[1:], items), values[at.indices[0]], comma)
            yield Move(_Unused(at.indices[1:], at.items))
        else:
            for index in at.indices:
                others = tuple(it for it in at.indices if it != index)
                yield Move(_Unused(others, items), values[index], comma)

    return sequence(literal("["), paths(_Unused(range(len(values)), 0), moves), literal("]"))


def _list_of(item: Language, fewest: int, most: int | None) -> Language:
    return counted_repeat(item, fewest, most, mark=",", padding=_PADDING)
