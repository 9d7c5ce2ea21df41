"""The conditions on objects and arrays, and `CLOSE`, which ends the conditions of a value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnxbake.grammar.schema.logic import ALWAYS, NEVER, AllOf, AnyOf, Not
from onnxbake.grammar.schema.scalars import Listed, Pattern, Size, Types
from onnxbake.grammar.schema.values import Clause, Condition, OfKind, Shape, Values, meeting
from onnxbake.grammar.size import spend


@dataclass(frozen=True, eq=False)
class Presence(OfKind):
    """At least one of these keys is present, or absent, as its flag says."""

    keys: Mapping[str, bool]

    kind = "object"

    def _holding(self, shape: Shape) -> list[Shape]:
        if not shape.is_closed:
            return [shape.with_limit(self)]
        undecided = {}
        for key, is_present in self.keys.items():
            is_required = key in shape.required
            if not is_required and not member_values(shape, key).is_surely_empty:
                undecided[key] = is_present
            elif is_required == is_present:
                return [shape]
        clause: Clause = frozenset(undecided.items())
        if not clause or any(other <= clause for other in shape.clauses):
            return [shape] if clause else []
        if len(clause) > 1:
            return [_naming(shape, undecided).but(clauses=shape.clauses | {clause})]
        [(key, is_present)] = clause
        if is_present:
            return list(Required([key]).holding(shape))
        return list(Members({key: NEVER}).holding(shape))

    def _failing(self, shape: Shape) -> list[Shape]:
        return meeting((Presence({key: not it}) for key, it in self.keys.items()), [shape])


@dataclass(frozen=True, eq=False)
class Required(OfKind):
    keys: Sequence[str]

    kind = "object"

    def _holding(self, shape: Shape) -> list[Shape]:
        shape = shape.but(required=shape.required.union(self.keys))
        # Until the shape is closed, `properties` may yet give these keys their places.
        shape = _naming(shape, self.keys) if shape.is_closed else shape.with_limit(self)
        return _if_possible(shape, self.keys)

    def _failing(self, shape: Shape) -> Iterable[Shape]:
        return Presence(dict.fromkeys(self.keys, False)).holding(shape)


@dataclass(frozen=True, eq=False)
class Members(OfKind):
    """`properties`, `patternProperties` and `additionalProperties`, which go together."""

    named: Mapping[str, Condition] = field(default_factory=dict)
    patterns: Mapping[str, Condition] = field(default_factory=dict)
    others: Condition | None = None

    kind = "object"

    def of_key(self, key: str, *, surely: bool = False) -> list[Condition]:
        """Returns what some validator applies to the key's value, or what all `surely` do."""
        found = [self.named[key]] if key in self.named else []
        is_other = not found
        for regex, condition in self.patterns.items():
            is_match, is_no_match = (Pattern(regex, it).allows(key) for it in (False, True))
            found += [condition] if (is_match if surely else not is_no_match) else []
            is_other &= is_no_match if surely else not is_match
        return [*found, self.others] if is_other and self.others is not None else found

    def of_unnamed_key(self, matched: frozenset[str]) -> list[Condition]:
        """Returns the conditions on the value of a key that matches just these patterns."""
        found = [condition for regex, condition in self.patterns.items() if regex in matched]
        return found or ([] if self.others is None else [self.others])

    def _holding(self, shape: Shape) -> list[Shape]:
        shape = _naming(shape, self.named).with_limit(self)
        return _if_possible(shape, [key for key in self.named if key in shape.required])

    def _failing(self, shape: Shape) -> Iterator[Shape]:
        """Some named key has a value that fails. A key that always does need only be present."""
        always, sometimes = {}, []
        keys = _naming(shape, self.named).keys
        for key in sorted(keys, key=lambda key: key not in shape.required):
            values = member_values(shape, key)
            for condition in self.of_key(key, surely=True):
                if (share := _failing_share(values, condition)) == "all":
                    if key in shape.required:
                        yield shape
                        return
                    always[key] = True
                elif share == "some":
                    sometimes.append([Required([key]), Members({key: Not(condition)})])
        yield from Presence(always).holding(shape)
        for conditions in sometimes:
            yield from meeting(conditions, [shape])


@dataclass(frozen=True, eq=False)
class WithKey(OfKind):
    """An object that has the key meets the condition."""

    key: str
    condition: Condition

    kind = "object"

    def _holding(self, shape: Shape) -> list[Shape]:
        with_key = meeting([Required([self.key]), self.condition], [shape])
        return [*meeting([Not(Required([self.key]))], [shape]), *with_key]

    def _failing(self, shape: Shape) -> list[Shape]:
        return meeting([Required([self.key]), Not(self.condition)], [shape])


@dataclass(frozen=True, eq=False)
class KeyNames(OfKind):
    condition: Condition

    kind = "object"


@dataclass(frozen=True, eq=False)
class Items(OfKind):
    prefix: Sequence[Condition] = ()
    rest: Condition = ALWAYS

    kind = "array"

    def at(self, index: int) -> Condition:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def _failing(self, shape: Shape) -> Iterator[Shape]:
        """An item fails, which is one of the prefix or the first after it."""
        for index in range(max(len(self.prefix), prefix_length(shape)) + 1):
            if share := _failing_share(item_values(shape, index), self.at(index)):
                failing = [Items([*[ALWAYS] * index, Not(self.at(index))])] * (share == "some")
                yield from meeting([Size("array", index + 1), *failing], [shape])


@dataclass(frozen=True, eq=False)
class Unique(OfKind):
    refusal: str
    """The message for items that are not from a list, whose repeats no automaton can see."""

    kind = "array"


class _Close(Condition):
    """Leaves out what a schema allows only by saying nothing, and then applies the negations.

    A schema with keywords for strings alone gives only strings. An object that names keys or has
    patterns gets no other keys, unless `additionalProperties` or `minProperties` asks for them.
    The members and items are closed in their turn, so what is applied later can only narrow them.
    """

    def holding(self, shape: Shape) -> list[Shape]:
        if shape.is_passed_over and not shape.is_asked_for:
            return []
        waiting = [limit for limit in shape.limits if isinstance(limit, Not | Presence)]
        limits = [it for it in shape.limits if not isinstance(it, Not | Presence | Required)]
        if shape.kind == "array":
            limits.append(_CLOSE_ITEMS)
        if shape.kind == "object":
            asked = [it.keys for it in shape.limits if isinstance(it, Required | Presence)]
            shape = _naming(shape, (key for keys in asked for key in keys))
            rules = shape.limits_of(Members)
            patterns = [regex for rule in rules for regex in rule.patterns]
            is_open = any(rule.others is not None for rule in rules)
            is_open |= not patterns and len(shape.keys) < max(shape.fewest, 1)
            closed = Members(
                dict.fromkeys(shape.keys, CLOSE), dict.fromkeys(patterns, CLOSE), NEVER
            )
            limits.append(_CLOSE_MEMBERS if is_open else closed)
        return meeting(waiting, [shape.but(limits=tuple(limits), is_closed=True)])


CLOSE = _Close()
_CLOSE_ITEMS, _CLOSE_MEMBERS = Items(rest=CLOSE), Members(others=CLOSE)


def equal_to_any(values: Sequence[Any]) -> Condition:
    """The condition of `enum`. An object or an array is spelled out as a schema of its own."""
    spend(10 * len(values))
    branches: list[Condition] = [Listed([it for it in values if not isinstance(it, dict | list)])]
    for value in values:
        if isinstance(value, dict):
            members = Members({key: equal_to_any([it]) for key, it in value.items()}, others=NEVER)
            branches.append(AllOf([Types(frozenset({"object"})), members, Required(list(value))]))
        elif isinstance(value, list):
            size, items = (
                Size("array", len(value), len(value)),
                [equal_to_any([it]) for it in value],
            )
            branches.append(AllOf([Types(frozenset({"array"})), size, Items(items)]))
    return AnyOf(branches) if branches[1:] else branches[0]


def member_values(shape: Shape, key: str) -> Values:
    rules = shape.limits_of(Members)
    spend(2 * len(rules))
    return shape.anything.narrowed(it for rule in rules for it in rule.of_key(key))


def item_values(shape: Shape, index: int) -> Values:
    return shape.anything.narrowed(rule.at(index) for rule in shape.limits_of(Items))


def prefix_length(shape: Shape) -> int:
    return max((len(rule.prefix) for rule in shape.limits_of(Items)), default=0)


def _naming(shape: Shape, keys: Iterable[str]) -> Shape:
    named = tuple(dict.fromkeys([*shape.keys, *keys]))
    spend(len(named) // 8)
    return shape.but(keys=named)


def _if_possible(shape: Shape, required: Iterable[str]) -> list[Shape]:
    """Drops a shape in which a required key has no value, before its branches can multiply."""
    return [] if any(member_values(shape, key).is_surely_empty for key in required) else [shape]


def _failing_share(values: Values, condition: Condition) -> str | None:
    """Says whether "all" or "some" of the values can be made to fail, or None if none can."""
    failing = values.narrowed([Not(condition)])
    if not failing.is_known:
        return "some"
    if not failing.shapes:
        return None
    return "all" if failing.shapes == values.shapes else "some"
