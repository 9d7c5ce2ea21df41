"""Strings, UTF-8 and code points, against Python's own codecs."""

import random

import numpy as np
import pytest

from onnxbake import tensors
from onnxbake.graphs.text import strings, utf8
from tests.support.inputs.texts import TEXTS, generated_texts
from tests.support.running.traced import traced

EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
BATCHES = {
    "every character": [EVERY_CHARACTER[n : n + 4096] for n in range(0, 0x10F800, 4096)],
    "awkward": [*TEXTS, "", *generated_texts(200)],
    "empty strings": ["", ""],
    "no rows": [],
}


@pytest.fixture(scope="module")
def through_codes():
    return traced(lambda rows: [c := utf8.decode(rows, "text"), utf8.encode(c)], ("UINT8", 2))


@pytest.mark.parametrize("name", BATCHES)
@pytest.mark.oldest
def test_strings_become_utf8_and_back(name):
    texts = BATCHES[name]
    run = traced(
        lambda s: [r := strings.to_utf8(strings.valid(s, "text")), strings.from_utf8(r)],
        ("STRING", 1),
    )
    rows, back = run(np.array(texts, object))
    assert np.array_equal(rows, tensors.to_utf8("text", texts))
    assert back.tolist() == texts


@pytest.mark.parametrize("name", BATCHES)
def test_utf8_becomes_code_points_and_back(through_codes, name):
    rows = tensors.to_utf8("text", BATCHES[name])
    codes, back = through_codes(rows)
    expected = [code for text in BATCHES[name] for code in (utf8.ROW, *map(ord, text))]
    assert codes.tolist() == [*expected, utf8.ROW]
    assert np.array_equal(back, rows)


def test_exactly_the_invalid_bytes_are_refused(through_codes):
    rng, verdicts = random.Random(0), set()
    edges = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 fe")
    for _ in range(4000):
        data = bytes([rng.choice(edges), *rng.choices(edges[2:9], k=rng.randint(0, 3))])
        valid = data.decode(errors="replace").encode() == data
        verdicts.add(valid)
        if valid:
            assert through_codes(np.frombuffer(data, np.uint8)[None])[1].tobytes() == data
        else:
            with pytest.raises(Exception, match="text must be valid UTF-8"):
                through_codes(np.frombuffer(data, np.uint8)[None])
    assert verdicts == {True, False}
