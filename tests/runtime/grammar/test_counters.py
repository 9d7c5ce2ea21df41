"""Counters bound strings and lists exactly, and never lead a text to where it cannot go on."""

import json
import random

import jsonschema
import numpy as np
import pytest

from onnxbake import Grammar, InputError
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.json_strings import string_in
from onnxbake.grammar.language import counted_repeat, either, literal, sequence
from onnxbake.grammar.regex import regex_language
from onnxbake.grammar.size import limited_work
from onnxbake.grammar.tensor import Tables, compile_language
from tests.support.inputs.grammars import random_walks

CONTENTS = ["(ab)+", "[aé]*😀b", 'a?"+\n', "a|b{3}|é+", "ab", "(?s).*"]


def text(most):
    return {"type": "string", "maxLength": most}


def listed(items, most):
    return {"type": "array", "items": items, "maxItems": most}


def random_value(rng, depth):
    """Returns a language of small bounds, whose alternatives often begin alike."""
    kind = rng.choice(["string", "literal", *["list", "list", "either", "either"] * (depth > 0)])
    fewest, most = rng.choice([0, 0, 1, 2]), rng.choice([None, 0, 1, 2, 3, 4, 5])
    if kind == "string":
        return string_in(regex_language(rng.choice(CONTENTS)), fewest=fewest, most=most)
    if kind == "literal":
        return literal(rng.choice(['"a"', '"éab"', '"ababab"', '["a"]', "[]", "1"]))
    if kind == "either":
        return either(random_value(rng, depth - 1), random_value(rng, depth - 1))
    items = counted_repeat(random_value(rng, depth - 1), fewest, most, ",")
    return sequence(literal("["), items, literal("]"))


def assert_same_prefixes(first, second):
    """Walks both in step. They must agree on every byte that may follow, and on the end."""
    pairs = zip(first.classes, second.classes, strict=True)
    data = {classes: byte for byte, classes in enumerate(pairs)}.values()
    pending = [((1, 0), (1, 0))]
    seen = set(pending)
    for one, other in pending:
        assert first.accepting[one[0]] == second.accepting[other[0]]
        for byte in data:
            after = first.after(*one, byte), second.after(*other, byte)
            assert (after[0][0] == 0) == (after[1][0] == 0)
            if after not in seen:
                seen.add(after)
                pending.append(after)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_counters_allow_the_same_bytes_as_states_do(seed):
    rng, with_counters = random.Random(seed), 0
    for _ in range(120):
        with limited_work("test", 0):
            language = random_value(rng, 3)
            plain, counting = Dfa.of(language), Dfa.with_counters(language)
            assert bool(plain.edges) == bool(counting.edges)
            if counting.rules:
                plain, counting = Tables.of(plain), Tables.of(counting)
                unrolled = counting.without_counters()
                assert_same_prefixes(counting, plain)
                assert_same_prefixes(unrolled, plain)
                with_counters += 1
    assert with_counters > 20


def test_ten_records_with_long_strings_take_few_states():
    record = {"properties": {"name": text(100), "note": text(200)}, "required": ["name", "note"]}
    schema = listed(record, 10)
    grammar = Grammar.from_json_schema(schema)
    assert grammar.tensor[1] == 2 and grammar.tensor[2] < 100
    for count, name, note in np.ndindex(2, 2, 2):
        value = [{"name": "é" * (100 + name), "note": '"\n😀a' * 50 + "b" * note}] * (10 + count)
        assert grammar.matches(json.dumps(value, ensure_ascii=False)) == (count + name + note == 0)
    for walk in random_walks(grammar, random.Random(0), 20):
        jsonschema.validate(json.loads(walk), schema)


@pytest.mark.parametrize(
    ("schema", "most"),
    [
        (text(32767), 32767),
        (text(65535) | {"minLength": 3, "pattern": "a$"}, 65535),
        ({"type": "string", "pattern": "^.{1,5000}$"}, 5000),
        ({"anyOf": [text(5000), text(4), {"enum": ["a", "b"]}, {"type": "null"}]}, 5000),
    ],
)
def test_a_long_bound_is_exact(schema, most):
    grammar = Grammar.from_json_schema(schema)
    assert [grammar.matches(f'"{"a" * n}"') for n in (most, most + 1)] == [True, False]


def test_a_grammar_that_released_bundles_took_has_no_counters():
    assert Grammar.from_json_schema(text(2300)).tensor[1] == 1
    assert Grammar.from_json_schema(listed(text(2**31 - 1), 2**31 - 1)).tensor[1] == 1
    with limited_work("test", 0):
        language = string_in(fewest=100, most=200)
        assert compile_language(language)[2] <= len(Tables.of(Dfa.of(language)).table)


def test_bounds_that_multiply_beyond_a_count_are_refused():
    assert Grammar.from_json_schema(listed(listed(text(65535), 1000), 1000)).matches('[["a"]]')
    with pytest.raises(InputError, match="over 32768 states or too much work"):
        Grammar.from_json_schema(listed(listed(text(65535), 1000), 2000))
