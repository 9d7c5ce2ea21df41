"""The `Language` of the JSON texts that a schema allows.

Every text in it is valid. The reverse holds only for the usual way to write a value: keys come in
the schema's order, and the only white space is an optional space after `:` and after `,`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from onnxbake.errors import InputError, warn
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.formats import FORMATS
from onnxbake.grammar.json_containers import Member, array_of, object_of, scalar, set_of
from onnxbake.grammar.json_numbers import number
from onnxbake.grammar.json_strings import string_in
from onnxbake.grammar.language import NOTHING, Language, either, literal
from onnxbake.grammar.nfa import Nfa
from onnxbake.grammar.regex import pattern_language, regex_language
from onnxbake.grammar.schema.containers import (
    CLOSE,
    KeyNames,
    Members,
    Unique,
    item_values,
    member_values,
    prefix_length,
)
from onnxbake.grammar.schema.document import Document
from onnxbake.grammar.schema.scalars import Format, Listed, OtherThan, Pattern, Types
from onnxbake.grammar.schema.values import Shape, Values, meeting
from onnxbake.grammar.size import MAX_STATES, spend

_STRINGS = Types(frozenset({"string"}))
_STEPS_A_SHAPE = 20
_STATES_A_KEY = 5
_MAX_DOUBTS = 5


class _Depth(NamedTuple):
    """The levels that are left for a value."""

    recursive: int
    """Those of recursive schemas."""

    free: int
    """Those of arrays and objects that the schema says nothing about."""


def json_schema_language(schema: Any, max_depth: int) -> Language:
    """Recursive schemas, and values of any type, may each be nested to `max_depth` levels.

    Each level at least doubles the states of a value of any type. So if the automaton would be too
    large, levels are dropped, with a warning.
    """
    document, writer, depth = Document(schema), _Writer(), max_depth
    values = Values().narrowed([document.root, CLOSE])
    language, states = writer.written(values, depth)
    while states > MAX_STATES and depth > 1:
        shallower, fewer_states = writer.written(values, depth - 1)
        if shallower is NOTHING or fewer_states == states:
            break
        language, states, depth = shallower, fewer_states, depth - 1
    if depth < max_depth:
        problem = f"the JSON schema is too large for a max_depth of {max_depth}, so it is {depth}"
        warn(f"{problem}: ask for that, or say what its values of any type hold")
    for doubt, pointer in list(document.doubts.items())[:_MAX_DOUBTS]:
        warn(f"in the JSON schema at {pointer}, passing over {doubt}")
    return language


class _Writer:
    """Gives each shape its language. Equal shapes get the same one."""

    def __init__(self) -> None:
        self._known: dict[tuple[Shape, _Depth | None], tuple[Language, int]] = {}
        self._states = 0

    def written(self, values: Values, max_depth: int) -> tuple[Language, int]:
        """Returns the language, and a rough count of the states of its automaton."""
        self._states = 0
        return self._values(values, _Depth(max_depth, max_depth)), self._states

    def _values(self, values: Values, depth: _Depth) -> Language:
        return _any_of([self._shape(shape, depth) for shape in values.shapes])

    def _shape(self, shape: Shape, around: _Depth) -> Language:
        spend(_STEPS_A_SHAPE + len(shape.keys))
        depth = _Depth(
            around.recursive - shape.is_recursive, around.free - (not shape.is_asked_for)
        )
        is_container = shape.kind in ("object", "array")
        if depth.recursive < 0 or (is_container and depth.free < 0):
            return NOTHING
        key = shape, depth if is_container else None
        before = self._states
        if key not in self._known:
            if is_container:
                language = (self._object if shape.kind == "object" else self._array)(shape, depth)
                self._states += sum(len(name) + _STATES_A_KEY for name in ("", *shape.keys))
            else:
                language = _scalars(shape)
                self._states += _rough_states(language)
            self._known[key] = language, 0 if language is NOTHING else self._states - before
        language, states = self._known[key]
        self._states = before + states
        return language

    def _object(self, shape: Shape, depth: _Depth) -> Language:
        rules = [rule.condition for rule in shape.limits_of(KeyNames)]
        names = shape.anything.narrowed([_STRINGS, *rules, CLOSE]).shapes
        named = {}
        for key in shape.keys:
            is_allowed = not rules or meeting([Listed([key])], names)
            named[key] = self._values(member_values(shape, key), depth) if is_allowed else NOTHING
        others = [
            Member(_any_of([self._shape(name, depth) for name in keys]), value)
            for keys, values in _unnamed_members(shape, names)
            if (value := self._values(values, depth)) is not NOTHING
        ]
        if others and shape.fewest > len(named) + 1:
            problem = f"minProperties of {shape.fewest} cannot be enforced, as a key might repeat"
            raise InputError(f"in the JSON schema, {problem}: name the keys under properties")
        return object_of(shape, named, others)

    def _array(self, shape: Shape, depth: _Depth) -> Language:
        length = prefix_length(shape)
        items = [item_values(shape, index) for index in range(int(min(length + 1, shape.most)))]
        if shape.most > 1 and (unique := shape.limits_of(Unique)):
            if length or any(it.listed is None for it in items[0].shapes):
                raise InputError(unique[0].refusal)
            # In Python True is 1, but as JSON they differ.
            listed = {(it.kind, value): value for it in items[0].shapes for value in _listed(it)}
            return set_of(list(map(scalar, listed.values())), shape.fewest, shape.most)
        prefix = [self._values(values, depth) for values in items[:length]]
        before = self._states
        rest = _any_of([self._values(values, depth) for values in items[length:]])
        self._states += (self._states - before) * max(shape.fewest - length - 1, 0)
        return array_of(prefix, rest, shape.fewest, _most(shape))


def _scalars(shape: Shape) -> Language:
    if shape.listed is not None:
        return either(*map(scalar, _listed(shape)))
    if shape.kind == "number":
        return number(shape)
    inside, outside = _contents(shape)
    return string_in(*inside, without=outside, fewest=shape.fewest, most=_most(shape))


def _rough_states(language: Language) -> int:
    """Counts the places that a character leads to."""
    nfa = Nfa(unrolled=())
    language(nfa, nfa.add_state())
    return len({then for _, then in nfa.reads.values()})


def _unnamed_members(shape: Shape, names: list[Shape]) -> Iterator[tuple[list[Shape], Values]]:
    """Sorts the keys that the schema does not name by the patterns that they match."""
    rules = shape.limits_of(Members)
    if shape.keys:
        names = meeting([OtherThan(frozenset(shape.keys))], names)
    groups: dict[frozenset[str], list[Shape]] = {frozenset(): names}
    for regex in dict.fromkeys(regex for rule in rules for regex in rule.patterns):
        split = (
            (matched if is_negated else matched | {regex}, Pattern(regex, is_negated), keys)
            for matched, keys in groups.items()
            for is_negated in (False, True)
        )
        groups = {
            matched: possible
            for matched, pattern, keys in split
            if (possible := list(filter(_has_a_string, meeting([pattern], keys))))
        }
    for matched, keys in groups.items():
        conditions = (it for rule in rules for it in rule.of_unnamed_key(matched))
        yield keys, shape.anything.narrowed(conditions)


def _contents(string: Shape) -> tuple[list[Language], Language]:
    """Returns the languages that a string's characters are in, and the one that they are not in."""
    inside = [regex_language(FORMATS[it.name]) for it in string.limits_of(Format)]
    outside = [literal(text) for it in string.limits_of(OtherThan) for text in sorted(it.texts)]
    for pattern in string.limits_of(Pattern):
        language = pattern_language(pattern.regex, widest=pattern.is_negated)
        (outside if pattern.is_negated else inside).append(language)
    return inside, _any_of(outside)


def _has_a_string(string: Shape) -> bool:
    """Whether some text matches just the right patterns. It only keeps the groups of keys few."""
    inside, outside = _contents(string.but(limits=tuple(string.limits_of(Pattern))))
    return len(inside) < 2 or bool(Dfa.of(*inside, without=outside).edges)


def _listed(shape: Shape) -> list[Any]:
    return [int(value) if shape.is_integer else value for value in shape.listed or ()]


def _most(shape: Shape) -> int | None:
    return None if shape.most == math.inf else int(shape.most)


def _any_of(languages: Sequence[Language]) -> Language:
    """As `either`, but what is plainly empty stays `NOTHING`, so that it can be left out."""
    options = [language for language in dict.fromkeys(languages) if language is not NOTHING]
    return either(*options) if options[1:] else options[0] if options else NOTHING
