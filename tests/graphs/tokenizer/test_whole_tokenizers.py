"""Whole tokenizers against AutoTokenizer. `make test-slow` runs 10,000 texts on each."""

import random

import pytest

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.check import Probe
from onnxbake.builders.tokenizers.source import SourceTokenizer
from tests.support.checkpoints.trained import TRAINED, m2m_100
from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

REAL = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    "openai-community/gpt2",
    "facebook/bart-large-cnn",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "deepset/bert-base-cased-squad2",
]
SPECIAL = [">>fra<<", ">>", "<<", "<n>", "<s>", "<0x41>", " neighbourly", "zzq", "9871", " do not"]
SIZES = [1000, pytest.param(10_000, marks=pytest.mark.slow)]


class Pair(Probe):
    def __init__(self, model):
        self.source = SourceTokenizer.load(Checkpoint.find(model))
        self.graph = self.source.compile()
        super().__init__(self.graph, self.source)


@pytest.fixture(
    scope="module", params=[*REAL, *TRAINED, pytest.param("m2m100", marks=pytest.mark.slow)]
)
def pair(request, tmp_path_factory):
    if request.param in REAL:
        return Pair(request.param)
    folder = tmp_path_factory.mktemp("trained")
    (TRAINED | {"m2m100": m2m_100})[request.param](folder)
    return Pair(str(folder))


@pytest.mark.oldest
def test_awkward_texts_together_and_alone(pair):
    assert pair.encoding_differences(TEXTS) == []
    assert [d for text in [*TEXTS, ""] for d in pair.encoding_differences([text])] == []
    assert pair.decoding_differences([pair.source.encode(text) for text in TEXTS]) == []


@pytest.mark.parametrize("count", SIZES)
def test_generated_texts(pair, count):
    texts = generated_texts(
        count, extra=[*SPECIAL, *sorted(pair.source.reference.get_added_vocab())[:9]]
    )
    assert pair.encoding_differences(texts) == []
    known = len(pair.graph.vocabulary.tokens)
    ids = [[token for token in pair.source.encode(text) if token < known] for text in texts]
    assert pair.decoding_differences(ids) == []


@pytest.mark.parametrize("end", [0x3400, pytest.param(0x110000, marks=pytest.mark.slow)], ids=hex)
def test_every_character(pair, end):
    characters = [chr(code) for code in range(end) if not 0xD800 <= code < 0xE000]
    texts = [" x".join(characters[n : n + 64]) for n in range(0, len(characters), 64)]
    for start in range(0, len(texts), 1000):
        assert pair.encoding_differences(texts[start : start + 1000]) == []


def test_long_words_and_text_without_spaces(pair):
    joined = "".join(filter(str.isalpha, "".join(PROSE)))
    runs = [character * 1501 for character in "a 0=\n"]
    assert pair.encoding_differences([joined, "明天会下雨吗" * 3000, " ".join(PROSE), *runs]) == []


@pytest.mark.oldest
def test_decoding_random_ids(pair):
    rng, size = random.Random(0), len(pair.graph.vocabulary.tokens)
    cleaned = pair.source.encode("a . b ? ! , ' n't 'm 's 've 're n t m s ve re do not 😀é")
    pools = [range(size), range(min(size, 300)), [token for token in cleaned if token < size]]
    ids = [rng.choices(rng.choice(pools), k=rng.randint(0, 16)) for _ in range(3000)]
    assert pair.decoding_differences(ids) == []
    assert pair.decoding_differences([[]]) == []
