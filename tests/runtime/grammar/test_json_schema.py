"""A compiled JSON schema accepts only what `jsonschema` does, and all that is written plainly."""

import datetime
import ipaddress
import json
import random
import re
import uuid
from typing import Any

import jsonschema
import pydantic
import pytest

from onnxbake import Grammar, InputError
from onnxbake.grammar.formats import FORMATS
from tests.support.inputs.grammars import random_schema, random_walks, spellings

pytestmark = pytest.mark.oldest


DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def is_valid(schema, text):
    checker = jsonschema.FormatChecker(["date", "email", "ipv4", "uuid"])
    validator = jsonschema.Draft202012Validator(schema, format_checker=checker)
    return validator.is_valid(json.loads(text))


def assert_sound(schema, grammar, count=30):
    for text in random_walks(grammar, random.Random(0), count):
        assert is_valid(schema, text), (schema, text)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_random_schemas_accept_valid_values_and_no_others(seed):
    rng = random.Random(seed)
    for _ in range(60):
        schema, draw = random_schema(rng)
        grammar = Grammar.from_json_schema(schema)
        assert_sound(schema, grammar, 8)
        for text in (text for _ in range(5) for text in spellings(draw())):
            assert is_valid(schema, text) and grammar.matches(text), (schema, text)


@pytest.mark.parametrize("kind", ["integer", "number"])
@pytest.mark.parametrize("bound", [0, 1, -1, 0.5, -0.05, 9.99, 100, -190])
def test_bounds_are_exact(kind, bound):
    near = [bound + step for step in (0, 1, -1, 0.01, -0.01, 1e-9, -1e-9, 1000, -1000)]
    texts = {f"{value:.9f}" if kind == "number" else str(round(value)) for value in near}
    for keyword in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
        schema = {"type": kind, keyword: bound}
        grammar = Grammar.from_json_schema(schema)
        assert {it for it in texts if grammar.matches(it)} == {
            it for it in texts if is_valid(schema, it)
        }
        assert_sound(schema, grammar, 5)


def test_a_number_that_is_parsed_as_an_exclusive_bound_is_left_out():
    grammar = Grammar.from_json_schema({"type": "number", "exclusiveMaximum": 1})
    assert grammar.matches("0.999999999") and not grammar.matches("0." + "9" * 19)


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_values_that_parse(name):
    kinds = {"date": datetime.date, "time": datetime.time, "date-time": datetime.datetime}
    kinds |= {"duration": datetime.timedelta, "uri": pydantic.AnyUrl, "uuid": uuid.UUID}
    kinds |= {"ipv6": ipaddress.IPv6Address, "regex": re.Pattern, "byte": pydantic.Base64Bytes}
    kinds |= {"time-local": datetime.time, "url": pydantic.AnyUrl, "uuid5": pydantic.UUID5}
    schema = {"type": "string", "format": name}
    grammar = Grammar.from_json_schema(schema)
    for text in random_walks(grammar, random.Random(0), 40):
        assert is_valid(schema, text)
        pydantic.TypeAdapter(kinds.get(name, str)).validate_json(text)


class Node(pydantic.BaseModel):
    children: list["Node"]


def test_schemas_that_hold_each_other_share_the_depth():
    formula = {"anyOf": [{"const": 1}, *({"$ref": f"#/$defs/{name}"} for name in "abc")]}
    inner = {"$ref": "#/$defs/formula"}
    parts = {name: {"properties": {name: inner}, "required": [name]} for name in "abc"}
    grammar = Grammar.from_json_schema(inner | {"$defs": parts | {"formula": formula}})

    def nested(names):
        return "".join(f'{{"{name}":' for name in names) + "1" + "}" * len(names)

    names = ["aaaa", "abca", "aaaaa", "abcab"]
    assert [grammar.matches(nested(it)) for it in names] == [True, True, False, False]


@pytest.mark.parametrize("depth", [1, 2, 4])
@pytest.mark.parametrize(
    ("schema", "opening", "closing"),
    [
        (Node, '{"children":[', "]}"),
        ({"type": "array", "items": {"$ref": "#"}}, "[", "]"),
        ({"anyOf": [{"type": "null"}, {"items": {"$ref": "#"}}]}, "[", "]"),
        ({}, "[", "]"),
    ],
)
def test_recursion_goes_to_the_stated_depth(schema, opening, closing, depth):
    grammar = Grammar.from_json_schema(schema, max_depth=depth)
    assert [grammar.matches(opening * n + closing * n) for n in (depth, depth + 1)] == [True, False]


def test_levels_are_dropped_with_a_warning_if_the_grammar_would_be_too_large():
    schema = {"properties": {f"key{n}": {} for n in range(16)}}
    with pytest.warns(UserWarning, match="too large for a max_depth of 4, so it is 3"):
        grammar = Grammar.from_json_schema(schema)
    assert [grammar.matches(f'{{"key0":{"[" * n}{"]" * n}}}') for n in (3, 4)] == [True, False]


def test_the_empty_schema_is_any_json_value():
    grammar = Grammar.from_json_schema(pydantic.TypeAdapter(Any).json_schema())
    for value in [None, -1.5e-7, "é😀\n", {"a": [1, {"b": []}], "": True}]:
        assert grammar.matches(json.dumps(value)) and all(map(grammar.matches, spellings(value)))
    assert not any(map(grammar.matches, ["", "01", "[1,]", "[1,  2]", '"\\ud800"', "1" * 21]))
    assert_sound({}, grammar)


@pytest.mark.parametrize(
    ("schema", "fit", "others"),
    [
        ({"type": "string", "enum": ["a", 1, "abc"], "maxLength": 2}, ["a"], [1, "abc"]),
        ({"enum": [1, True], "const": 1}, [1], [True]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}], "maxLength": 1}, ["a", None], ["ab"]),
        ({"allOf": [{"type": "integer"}, {"minimum": 3}]}, [3], [2]),
        ({"oneOf": [{"type": "string"}, {"type": "integer"}]}, ["a", 1], [None]),
        ({"properties": {"a": {"const": 1}}, "required": ["b"]}, [{"b": "x"}], [{"a": 1}]),
        ({"properties": {"a": False}, "additionalProperties": True}, [{"b": 1}], [{"a": 1}]),
        ({"type": "array", "prefixItems": [{"const": 1}], "items": False}, [[], [1]], [[1, 1]]),
        ({"$ref": "#/definitions/a~1b", "definitions": {"a/b": {"const": 1}}}, [1], [2]),
        ({"format": "date", "enum": ["x", "2020-01-01"]}, ["2020-01-01"], ["x"]),
        ({"type": ["integer", "null"], "format": "int32"}, [-(2**31), None], [2**31]),
        ({"type": "number", "maximum": 2**63 - 1}, [1.5], [2**63]),
        ({"type": "number", "exclusiveMaximum": 10**400}, [1.5], ["a"]),
        ({"oneOf": [{"type": "null"}, {"enum": ["a"]}]}, ["a", None], ["b"]),
        ({"format": "uri"}, ["http://localhost:30000/a%20b", "https://1.2.3.4/"], ["a b"]),
        ({"format": "uri", "maxLength": 255}, ["https://a.org/b"], ["https://a.org/" + "b" * 250]),
        ({"format": "email", "maxLength": 254}, ["a@internationalbusinessmachines.com"], ["a@"]),
        ({"format": "email", "maxLength": 8}, ["ab@cd.ef"], ["abc@cd.ef"]),
        ({"type": "string", "maxLength": 0, "x-order": 1}, [""], ["a"]),
    ],
)
def test_keywords_hold_together(schema, fit, others):
    grammar = Grammar.from_json_schema(schema)
    assert [it for it in [*fit, *others] if grammar.matches(json.dumps(it))] == fit
    assert_sound(schema, grammar)


def _doubling(levels):
    def pair(n):
        return {"properties": dict.fromkeys("ab", {"$ref": f"#/$defs/{n + 1}"})}  # noqa: RUF024

    parts = {str(n): pair(n) for n in range(levels)}
    return {"$ref": "#/$defs/0", "$defs": parts | {str(levels): {"const": 1}}}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"a": {"contains": {}}}}, "at #/properties/a, contains cannot be"),
        ({"not": {"unevaluatedProperties": False}}, "at #/not, unevaluatedProperties cannot be"),
        ({"minProperties": 2}, "minProperties of 2 cannot be enforced, as a key might repeat"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 3 cannot be read"),
        (
            {"properties": {"a": {"required": True}}},
            "at #/properties/a/required: it must be a list",
        ),
        ({"type": "array", "uniqueItems": True}, "uniqueItems cannot be enforced"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$dynamicRef": "#"}}}, r"at #/\$defs/a, \$dyn"),
        ({"$schema": 5}, r"not valid at #/\$schema"),
        ({"$schema": DRAFT_7, "prefixItems": [{}]}, "prefixItems is from draft 2020-12"),
        ({"enum": list(range(100_000))}, "over 262144 characters"),
        ({"oneOf": [{"const": n} for n in range(3000)]}, "over 32768 states"),
        ({"type": "integer", "multipleOf": 123456789}, "over 32768 states"),
        (
            {"allOf": [{"anyOf": [{"pattern": f"a{n}"}, {"pattern": f"b{n}"}]} for n in range(40)]},
            "over",
        ),
        ({"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "or is defined by itself"),
        ({"type": "string", "pattern": "b(?!a)"}, "at #, the regex .* has a lookahead"),
        ({"oneOf": [{"type": "null"}, {"type": "null"}]}, "branches of oneOf that overlap"),
        ({"pattern": "a("}, "at #, the regex .* is not valid"),
        ({"pattern": "^[^]*[a-z]$"}, "at #, the regex .* which validators read in two ways"),
        ({"$ref": "other.json"}, r"\$ref other.json is no schema in this document"),
        ({"$ref": "#/title", "title": "a"}, "is no schema in this document"),
        ({"type": "text"}, "not valid at #/type"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "no text fits the JSON schema"),
        ({"required": ["a"], "properties": {"a": {"$ref": "#"}}}, "raise max_depth"),
        ({"const": float("nan")}, "must hold only JSON values"),
        ('{"type": "string"}', "must be a dict or a Pydantic class, not str"),
        ({"type": "string", "minLength": 10**9}, "over 32768 states or too much work"),
        (_doubling(40), "over 32768 states"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_enforced_is_refused_by_name(schema, message):
    with pytest.raises(InputError, match=message):
        Grammar.from_json_schema(schema)


def test_fields_with_a_bounded_pattern_fit_whatever_the_bound():
    name = {"type": "string", "pattern": r"^\p{L}{1,80}$"}
    grammar = Grammar.from_json_schema({"properties": {"a": name, "b": name}})
    assert [grammar.matches(f'{{"b":"{"é" * count}"}}') for count in (80, 81)] == [True, False]


@pytest.mark.parametrize("uri", ["file:///tmp/a", "arn:aws:s3:::b", "https://a.b/c"])
def test_a_uri_may_have_any_scheme(uri):
    assert Grammar.from_json_schema({"format": "uri", "enum": [uri]}).matches(f'"{uri}"')
