"""The `Language` of the JSON texts that a schema allows.

Every text in it is valid. The reverse holds only for the usual way to write a value: keys come in
the schema's order, and the only white space is an optional space after `:` and after `,`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from onnxbake.errors import InputError
from onnxbake.grammar.json_numbers import NUMBER_KEYWORDS, number
from onnxbake.grammar.json_strings import STRING_KEYWORDS, string, string_other_than
from onnxbake.grammar.language import (
    EMPTY_TEXT,
    NOTHING,
    Language,
    either,
    in_order,
    literal,
    optional,
    repeat,
    sequence,
)
from onnxbake.grammar.schema_document import Document, Schema, constraints, merged
from onnxbake.grammar.size import MAX_SUBSCHEMAS, TooLargeError

_KEYWORDS_BY_TYPE: Mapping[str, frozenset[str]] = {
    "object": frozenset({"properties", "required", "additionalProperties"}),
    "array": frozenset({"items", "prefixItems", "minItems", "maxItems"}),
    "string": STRING_KEYWORDS,
    "number": NUMBER_KEYWORDS,
}
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_ENFORCED = frozenset({"type", "enum", "const", *_COMBINING}).union(*_KEYWORDS_BY_TYPE.values())
_SCALARS = ("string", "number", "boolean", "null")

_COMMA, _COLON = (sequence(literal(mark), optional(literal(" "))) for mark in ",:")


class _Place(NamedTuple):
    """Where a subschema is, and how deep in recursion."""

    pointer: str = "#"
    depth: int = 0
    """How many recursive schemas it is in."""

    free_depth: int = 0
    """How many of the arrays and objects around it the schema says nothing about."""

    def inside(self, *keys: object) -> "_Place":
        return self._replace(pointer="/".join([self.pointer, *map(str, keys)]))


def json_schema_language(schema: Schema, max_depth: int) -> Language:
    """Recursive schemas, and values of any type, may each be nested to `max_depth` levels."""
    return _Translator(Document(schema), max_depth).value({"$ref": "#"}, _Place())


class _Translator:
    def __init__(self, document: Document, max_depth: int) -> None:
        self._document, self._max_depth = document, max_depth
        self._subschemas = 0

    def value(self, subschema: Schema, place: _Place) -> Language:
        self._subschemas += 1
        if self._subschemas > MAX_SUBSCHEMAS:
            raise TooLargeError
        if subschema is False:
            return NOTHING
        schema = constraints(subschema)
        if keyword := next((name for name in _COMBINING if name in schema), None):
            return self._combined(keyword, schema, place)
        with _naming(place):
            if unknown := sorted(schema.keys() - _ENFORCED):
                cure = "remove it, and check that in your own code"
                raise InputError(f"{unknown[0]} cannot be enforced: {cure}")
            if "const" in schema or "enum" in schema:
                return either(*map(_written, self._document.listed_values(schema)))
        types = schema.get("type") or [
            name for name, keywords in _KEYWORDS_BY_TYPE.items() if keywords & schema.keys()
        ]
        if not types:
            may_nest = place.free_depth < self._max_depth
            types = [*_SCALARS, "object", "array"] if may_nest else _SCALARS
            place = place._replace(free_depth=place.free_depth + 1)
        types = [types] if isinstance(types, str) else types
        return either(*(self._of_type(name, schema, place) for name in types))

    def _combined(self, keyword: str, schema: dict[str, Any], place: _Place) -> Language:
        """The keywords beside `$ref` or `anyOf` hold too, so they are merged into each branch."""
        argument = schema.pop(keyword)
        with _naming(place):
            if keyword == "$ref":
                depth = place.depth + self._document.is_level_of_recursion(argument)
                if depth > self._max_depth:
                    return NOTHING
                target = merged(schema, self._document.resolve(argument))
                branches = [(target, _Place(argument, depth, place.free_depth))]
            elif keyword == "allOf":
                branches = [(merged(schema, *argument), place.inside(keyword))]
            else:
                if keyword == "oneOf" and not self._document.are_disjoint(argument):
                    raise InputError("oneOf cannot be enforced if a value may fit two: use anyOf")
                branches = [
                    (merged(schema, branch), place.inside(keyword, index))
                    for index, branch in enumerate(argument)
                ]
        return either(*(self.value(*branch) for branch in branches))

    def _of_type(self, name: str, schema: Mapping[str, Any], place: _Place) -> Language:
        if name in ("object", "array"):
            return (self._object if name == "object" else self._array)(schema, place)
        with _naming(place):
            if name == "string":
                return string(schema)
            if name in ("integer", "number"):
                return number(schema, is_integer=name == "integer")
        return either(*map(_written, [None] if name == "null" else [True, False]))

    def _object(self, schema: Mapping[str, Any], place: _Place) -> Language:
        """An object with listed keys has no others, unless `additionalProperties` asks for them."""
        required, others = schema.get("required", []), schema.get("additionalProperties", True)
        listed = dict(schema.get("properties", {}))
        listed |= {key: others for key in required if key not in listed}
        members = []
        for key, subschema in listed.items():
            value = self.value(subschema, place.inside("properties", key))
            members.append((sequence(_written(key), _COLON, value), key in required))
        if "additionalProperties" in schema or not listed:
            value = self.value(others, place.inside("additionalProperties"))
            if value is not NOTHING:
                member = sequence(string_other_than(list(listed)), _COLON, value)
                members.append((repeat(member, 1, None, _COMMA), False))
        return sequence(literal("{"), in_order(members, _COMMA), literal("}"))

    def _array(self, schema: Mapping[str, Any], place: _Place) -> Language:
        fewest, most = int(schema.get("minItems", 0)), schema.get("maxItems")
        most = None if most is None else int(most)
        if "prefixItems" in schema and not self._document.is_latest_draft:
            with _naming(place):
                raise InputError("prefixItems is from draft 2020-12: name that draft in $schema")
        if most is not None and most < fewest:
            return NOTHING
        parts = [
            self.value(subschema, place.inside("prefixItems", index))
            for index, subschema in enumerate(schema.get("prefixItems", [])[:most])
        ]
        if most is None or most > len(parts):
            item = self.value(schema.get("items", True), place.inside("items"))
            more = None if most is None else most - len(parts)
            parts.append(repeat(item, max(fewest - len(parts), 1), more, _COMMA))
        items = EMPTY_TEXT
        for index, part in reversed(list(enumerate(parts))):
            items = sequence(_COMMA if index else EMPTY_TEXT, part, items)
            items = items if index < fewest else optional(items)
        return sequence(literal("["), items, literal("]"))


def _written(value: object) -> Language:
    """Returns the ways to write this very value."""
    if isinstance(value, dict):
        members = [sequence(_written(key), _COLON, _written(it)) for key, it in value.items()]
    elif isinstance(value, list):
        members = list(map(_written, value))
    else:
        return literal(json.dumps(value, ensure_ascii=False))
    opening, closing = map(literal, "{}" if isinstance(value, dict) else "[]")
    return sequence(opening, in_order([(member, True) for member in members], _COMMA), closing)


@contextmanager
def _naming(place: _Place) -> Iterator[None]:
    """Adds the place in the schema to the message of an error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"in the JSON schema at {place.pointer}, {error}") from None
