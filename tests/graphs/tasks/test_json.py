"""Parsing and respelling JSON in a graph, against Python's `json`."""

import functools
import json
import random

import pytest

import onnxbake
from onnxbake import tensors
from onnxbake.graphs.tasks.generate.chat.json_reading import MAX_DEPTH, read_json, without_member
from onnxbake.graphs.tasks.generate.chat.json_writing import Spelling, write_json
from onnxbake.graphs.text import utf8
from onnxbake.opening.session import failed_check
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest

CHARACTERS = "a 'u\"\\/{}[],:\n\t\b\x00\x1f\x7f\xa0é\u200b\u2028明\ue000😀\U000e0001\U0010ffff"


@functools.cache
def _session(spelling, omitted_key):
    def respell(rows):
        parsed = read_json(utf8.decode(rows, "rows"), "a row")
        parsed = without_member(parsed, omitted_key) if omitted_key else parsed
        return [utf8.encode(write_json(parsed, spelling))]

    return traced(respell, ("UINT8", 2))


def respelled(rows, spelling=None, omitted_key=None):
    try:
        (found,) = _session(spelling or Spelling(), omitted_key)(tensors.to_utf8("rows", rows))
    except Exception as error:
        raise failed_check(error) or error from None
    return [row.tobytes().rstrip(b"\xff").decode() for row in found]


def random_object(rng, depth=3):
    def text():
        return "".join(rng.choices(CHARACTERS, k=rng.randrange(6)))

    def value(depth):
        kind = rng.randrange(4 if depth else 2)
        if kind < 2:
            return [text(), rng.choice([0, -10, 0.05, -1.5e-20, 1e100, True, False, None])][kind]
        items = [value(depth - 1) for _ in range(rng.randrange(3))]
        return items if kind == 2 else random_object(rng, depth - 1)

    return {text(): value(depth) for _ in range(rng.randrange(4))}


@pytest.mark.parametrize(
    "spelling",
    [
        Spelling(),
        Spelling(is_compact=True),
        Spelling(indent=4, margin=4),
        Spelling(is_python=True),
        Spelling(escapes_outermost=False),
    ],
)
def test_every_spelling_that_a_caller_has_gives_the_templates(spelling):
    rng = random.Random(0)
    values = [random_object(rng) for _ in range(500)]
    styles = [{}, {"indent": "\t"}, {"separators": (",", ":"), "ensure_ascii": False}]
    rows = [f" {json.dumps(value, **rng.choice(styles))}\r\n" for value in values]
    assert respelled(rows, spelling) == list(map(spelling.spell, values))
    assert respelled([], spelling) == []


def test_escapes_are_respelled_and_numbers_are_not():
    row = r'{"\/\u003C\uD83D\ude00\\u0041":[1.50,1E5,-0]}'
    assert respelled([row]) == [r'{"/<😀\\u0041": [1.50, 1E5, -0]}']


def test_exactly_the_rows_that_python_parses_are_taken():
    rng, outcomes = random.Random(0), []
    pieces = [*'{}[],:"\\ 0-+.eEu\né', "1", "true", "null", '"a"', r"\ud83d", r"\ude00", ""]
    for _ in range(3000):
        row = json.dumps(random_object(rng, depth=2))
        at = rng.randrange(len(row) + 1)
        row = row[:at] + rng.choice(pieces) + row[at + rng.randrange(3) :]
        try:
            value = json.loads(row)
            is_valid = isinstance(value, dict) and json.dumps(value, ensure_ascii=False).encode()
        except ValueError:  # A lone surrogate is parsed, but is no text.
            is_valid = False
        if is_valid:
            assert json.loads(respelled(["{}", row, "{}"])[1]) == value
        else:
            with pytest.raises(onnxbake.InputError, match="a row must be a JSON object"):
                respelled(["{}", row, "{}"])
        outcomes.append(bool(is_valid))
    assert min(outcomes.count(True), outcomes.count(False)) > 300


@pytest.mark.parametrize(
    "rows",
    [
        [""],
        ["{}{}"],
        ["{},{}"],
        ['{"a": [}', "]}"],
        ['{"a', '": 1}'],
        ['{"a": [1}]'],
        ['{"a": 1 2}'],
        ['{"a": 01}'],
        ['{"a": NaN}'],
        ['{"a": 1.0e+10true}'],
        ['{"a": ' + "[" * MAX_DEPTH + "]" * MAX_DEPTH + "}"],
    ],
    ids=range(11),
)
def test_what_is_no_object_is_refused(rows):
    with pytest.raises(onnxbake.InputError, match="must be a JSON object, nested at most 48 deep"):
        respelled(rows)


def test_deep_json_is_taken_unless_its_indents_are_too_large():
    def nested(count):
        return '{"a": ' + "[" * (MAX_DEPTH - 1) + "1," * count + "1" + "]" * (MAX_DEPTH - 1) + "}"

    spelling = Spelling(indent=4, margin=4)
    assert respelled([nested(2)], spelling) == [spelling.spell(json.loads(nested(2)))]
    with pytest.raises(onnxbake.InputError, match="nest it less deeply"):
        respelled([nested(6000)], spelling)


def test_a_member_is_removed_only_from_the_outermost_object():
    rows = ['{"k":1}', '{"k":[1,2],"a":{"k":1}}', '{"a":"k","k":{},"b":2}', '{"a":1,"k":"}"}']
    expected = ["{}", '{"a": {"k": 1}}', '{"a": "k", "b": 2}', '{"a": 1}']
    assert respelled(rows, omitted_key="k") == expected
