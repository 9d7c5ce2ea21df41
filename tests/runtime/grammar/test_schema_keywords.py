"""Combinations, negations, drafts and unknown keys, with `jsonschema` as the judge."""

import json
import random
from decimal import Decimal

import jsonschema
import pytest

from onnxbake import Grammar, InputError
from tests.support.inputs.grammars import random_walks
from tests.support.inputs.tangled_schemas import DRAFTS, small_value, tangled_schema

pytestmark = [pytest.mark.oldest, pytest.mark.filterwarnings("error::UserWarning")]

DRAFT_4, DRAFT_7, _ = ({"$schema": uri} for uri in DRAFTS)
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
A_AND_B = {"properties": {"a": INTEGER, "b": INTEGER}}


def validator(schema):
    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)(schema)


def invalid_walks(schema, grammar, rng):
    texts = random_walks(grammar, rng, 10)
    return [text for text in texts if not validator(schema).is_valid(json.loads(text))]


def tagged(tag, **properties):
    return {"properties": {"kind": {"const": tag}, **properties}, "required": ["kind"]}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_tangled_schemas_accept_no_invalid_value(seed):
    rng, compiled = random.Random(seed), 0
    for _ in range(100):
        schema = tangled_schema(rng, rng.choice(DRAFTS), rng.choice([2, 3]))
        try:
            grammar = Grammar.from_json_schema(schema, max_depth=1)
        except InputError:  # Many contradict themselves.
            continue
        compiled += 1
        assert not invalid_walks(schema, grammar, rng), schema
        for value in (small_value(rng) for _ in range(30)):
            if grammar.matches(json.dumps(value)):
                assert validator(schema).is_valid(value), (schema, value)
    assert compiled > 40


CASES = {
    "oneOf of numbers": ({"oneOf": [{"type": "number"}, INTEGER]}, [1.5], [1, 2.0]),
    "oneOf of ranges": (INTEGER | {"oneOf": [{"minimum": 2}, {"maximum": 3}]}, [1, 4], [2, 3]),
    "oneOf of required keys": (
        A_AND_B | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        [{"a": 1}, {"b": 1}],
        [{}, {"a": 1, "b": 1}],
    ),
    "oneOf of closed objects": (
        {"oneOf": [{"properties": {key: INTEGER}, "additionalProperties": False} for key in "ab"]},
        [{"a": 1}, {"b": 1}],
        [{}],
    ),
    "oneOf of arrays": ({"oneOf": [{"items": INTEGER}, {"items": STRING}]}, [[1], ["a"]], [[]]),
    "recursive oneOf": (
        {"oneOf": [tagged("leaf"), tagged("node", child={"$ref": "#"})]},
        [{"kind": "node", "child": {"kind": "leaf"}}],
        [{"kind": "node", "child": {}}],
    ),
    "many constants": ({"oneOf": [{"const": n} for n in range(250)]}, [0, 249], [250]),
    "allOf of objects": (
        {"allOf": [A_AND_B, {"properties": {"a": {"minimum": 2}, "c": STRING}}]},
        [{"a": 2, "b": 1, "c": ""}],
        [{"a": 1}],
    ),
    "allOf with a closed object": (
        {"allOf": [{"additionalProperties": False}, A_AND_B]},
        [{}],
        [{"a": 1}],
    ),
    "not listed": ({"type": ["string", "integer"], "not": {"enum": ["a", 1]}}, ["b", 2], ["a", 1]),
    "not a pattern": (STRING | {"not": {"pattern": r"^\d$"}}, ["a"], ["1", "1\n"]),
    "if": (
        A_AND_B | {"if": {"required": ["a"]}, "then": {"required": ["b"]}, "else": False},
        [{"a": 1, "b": 1}],
        [{"a": 1}, {"b": 1}],
    ),
    "dependencies": (
        DRAFT_7 | {"dependencies": {"b": ["a"]}} | A_AND_B,
        [{}, {"a": 1}, {"a": 1, "b": 1}],
        [{"b": 1}],
    ),
    "dependentSchemas": (
        A_AND_B | {"dependentSchemas": {"b": {"properties": {"a": {"const": 1}}}}},
        [{"a": 2}, {"a": 1, "b": 1}],
        [{"a": 2, "b": 1}],
    ),
    "patternProperties": (
        {"properties": {"ab": {}}, "patternProperties": {"^a": INTEGER, "b$": {"minimum": 2}}},
        [{"ab": 2, "a": 1, "b": 2.5, "aab": 3}],
        [{"ab": 1}, {"a": "x"}, {"aab": 1}, {"aab": 2.5}],
    ),
    "keys beside the patterns": (
        {"patternProperties": {r"^\d$": INTEGER}, "additionalProperties": STRING},
        [{"1": 1, "a": ""}],
        [{"1": ""}, {"a": 1}, {"٣": ""}],
    ),
    "propertyNames": (
        {"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": INTEGER},
        [{"b": 1, "a": 1}],
        [{"c": 1}],
    ),
    "counted members": (
        A_AND_B | {"additionalProperties": INTEGER, "minProperties": 1, "maxProperties": 2},
        [{"b": 1}, {"a": 1, "c": 1}, {"c": 1, "d": 1}],
        [{}, {"a": 1, "b": 1, "c": 1}, {"a": 1, "c": 1, "d": 1}],
    ),
    "additionalItems": (
        DRAFT_4 | {"items": [STRING], "additionalItems": INTEGER},
        [[], ["a", 1, 2]],
        [[1], ["a", "b"]],
    ),
    "a small set": (
        {"items": {"enum": ["a", 1, True]}, "uniqueItems": True, "minItems": 2},
        [[True, 1, "a"]],
        [[1], [1, "a", 1]],
    ),
    "a large set": (
        {"items": {"enum": list(range(30))}, "uniqueItems": True, "maxItems": 2},
        [[], [3, 29]],
        [[3, 3], [1, 2, 3]],
    ),
    "exclusive flags": (DRAFT_4 | INTEGER | {"minimum": 1, "exclusiveMinimum": True}, [2], [1]),
    "ids": (
        {"$id": "urn:x", "items": {"$ref": "urn:y#a"}}
        | {"$defs": {"y": {"$id": "urn:y", "$defs": {"a": {"$anchor": "a", "const": 1}}}}},
        [[1]],
        [[2]],
    ),
    "a keyword that the draft lacks": (
        DRAFT_4 | {"oneOf": [{"const": 1}, {"enum": [2, 3]}]},
        [1],
        [2],
    ),
    "a pattern that backtracks": (
        {"pattern": "^([a-z]+ ?)+$", "enum": ["other", "waiting for the service department."]},
        ["other"],
        [],
    ),
    "keys that limit nothing": (
        DRAFT_4 | INTEGER | {"id": "a.json", "example": 1, "readonly": True, "javaType": "Box"},
        [1],
        ["a"],
    ),
    "a keyword for another type": (STRING | {"contains": {}, "uniqueItems": True}, ["a"], [[]]),
    "Spring AI's float": ({"type": "number", "format": "float"}, [0.5], ["a"]),
    "Zod's startsWith": (STRING | {"format": "starts_with", "pattern": "^B-.*"}, ["B-7"], ["7"]),
}


@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES.values(), ids=CASES)
def test_a_grammar_agrees_with_the_validator(schema, valid, invalid):
    grammar = Grammar.from_json_schema(schema)
    for value in [*valid, *invalid]:
        is_accepted = grammar.matches(json.dumps(value, ensure_ascii=False))
        assert is_accepted == validator(schema).is_valid(value) == (value in valid), value
    assert not invalid_walks(schema, grammar, random.Random(0))


@pytest.mark.parametrize("step", ["1", "7", "500", "2.5", "0.01", "0.125"])
@pytest.mark.parametrize("is_negated", [False, True])
def test_multiples_are_exact_in_decimal(step, is_negated):
    multiple = {"multipleOf": json.loads(step)}
    grammar = Grammar.from_json_schema(
        {"type": "number"} | ({"not": multiple} if is_negated else multiple)
    )
    numbers = [
        Decimal(step) * n + Decimal(d) for n in (0, 1, -3, 20) for d in ("0", "0.000", "0.001", "1")
    ]
    for number in numbers:
        assert grammar.matches(f"{number:f}") == ((number % Decimal(step) == 0) != is_negated)
    for text in random_walks(grammar, random.Random(0), 10):
        assert (Decimal(repr(float(text))) % Decimal(step) == 0) != is_negated


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"items": STRING | {"maxlength": 1}}, "at #/items, passing over maxlength.* maxLength"),
        ({"items": STRING, "max_items": 0}, "did you mean maxItems"),
        ({"items": STRING, "additonalProperties": False}, "did you mean additionalProperties"),
        (
            {"items": STRING | {"format": "datetime"}},
            "the format datetime.* did you mean date-time",
        ),
        (
            DRAFT_7
            | {"items": {"$ref": "#/definitions/a", "maxLength": 1}, "definitions": {"a": STRING}},
            r"passing over maxLength beside \$ref, as draft 7 says",
        ),
    ],
)
def test_what_is_passed_over_and_looks_like_a_mistake_is_warned_of(schema, message):
    with pytest.warns(UserWarning, match=message):
        assert Grammar.from_json_schema(schema).matches('["long"]')


@pytest.mark.parametrize("count", [7, 8])
def test_a_set_from_a_long_enum_keeps_its_order(count):
    schema = {"items": {"enum": list(range(count))}, "uniqueItems": True, "maxItems": 3}
    matches = Grammar.from_json_schema(schema | {"minItems": 2}).matches
    assert matches("[0,6]")
    assert matches("[1,2,5]")
    assert not any(map(matches, ["[]", "[1]", "[1,1]", "[1,2,1]", "[0,1,2,3]"]))
    assert matches("[6,0]") == (count == 7)
