"""The compiled tokenizer against AutoTokenizer."""

import random

import pytest
from texts import TEXTS, generated_texts
from traced import padded, traced

from onnxbake import tensors
from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.tokenizer import SourceTokenizer

MODELS = ["google-t5/t5-small", "google/flan-t5-small", "tiny"]


class Pair:
    def __init__(self, model):
        source = SourceTokenizer.load(Checkpoint.find(model))
        compiled, self.reference = source.compile(), source.reference
        self._encode = traced(
            lambda rows: [compiled.add_special_tokens(compiled.encode(rows, "text").ids)],
            ("UINT8", 2),
        )
        self._decode = traced(lambda ids: [compiled.decode(ids)], ("INT64", 2))

    def encoding_differences(self, texts):
        (rows,) = self._encode(tensors.to_utf8("text", texts))
        found = zip(
            texts, map(tensors.from_ids, rows), self.reference(texts).input_ids, strict=True
        )
        return [(text, ours, theirs) for text, ours, theirs in found if ours != theirs]

    def decoding_differences(self, ids):
        (rows,) = self._decode(padded(ids))
        expected = [self.reference.decode(row, skip_special_tokens=True) for row in ids]
        found = zip(ids, map(tensors.from_utf8, rows), expected, strict=True)
        return [(row, ours, theirs) for row, ours, theirs in found if ours != theirs]


@pytest.fixture(scope="module", params=MODELS)
def pair(request, shelf):
    return Pair(str(shelf.checkpoint("t5")) if request.param == "tiny" else request.param)


def test_awkward_texts_together_and_alone(pair):
    assert pair.encoding_differences(TEXTS) == []
    assert [d for text in [*TEXTS, ""] for d in pair.encoding_differences([text])] == []


def test_generated_texts(pair):
    assert pair.encoding_differences(generated_texts(10_000)) == []


def test_every_character(pair):
    characters = [chr(code) for code in (*range(0xD800), *range(0xE000, 0x30000))]
    texts = [" x".join(characters[n : n + 64]) for n in range(0, len(characters), 64)]
    assert pair.encoding_differences(texts) == []


def test_decoding_random_ids(pair):
    chance, size = random.Random(0), len(pair.reference)
    cleaned = pair.reference("a . b ? ! , ' n't 'm 's 've 're n t m s ve re").input_ids
    pools = [range(size + 8), range(40), cleaned]
    ids = [chance.choices(chance.choice(pools), k=chance.randint(0, 16)) for _ in range(3000)]
    assert pair.decoding_differences(ids) == []
    assert pair.decoding_differences(pair.reference(TEXTS).input_ids) == []
    assert pair.decoding_differences([[]]) == []
