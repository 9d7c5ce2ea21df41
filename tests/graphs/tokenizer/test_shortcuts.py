"""Texts on both sides of each shortcut, against the `tokenizers` library or plain Python."""

import itertools
import random

import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from onnxbake.graphs.core.ragged import Spans
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import TOKEN
from tests.graphs.tokenizer.test_steps import UNK, probe, run_stage, trained
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest


def random_texts(parts, count, longest):
    rng = random.Random(0)
    return ["".join(rng.choices(parts, k=rng.randint(0, longest))) for _ in range(count)]


def differences_alone(backend, texts):
    """Only a batch without padding can take the shortcut for ASCII."""
    pair = probe(backend)
    return [found for text in texts for found in pair.encoding_differences([text])]


@pytest.mark.parametrize(
    "normalizer",
    [
        normalizers.BertNormalizer(),
        normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace("ab", "dog")]),
    ],
    ids=["by character", "partly so"],
)
def test_ascii_beside_what_takes_the_full_steps(normalizer):
    backend = trained("WordPiece", UNK)
    backend.normalizer, backend.pre_tokenizer = normalizer, pre_tokenizers.BertPreTokenizer()
    backend.add_tokens([AddedToken("Dog", normalized=True), AddedToken("Qa", normalized=False)])
    parts = [*"aAbB qQ.<\t\n\r\x00\x7fÉ", "the", "DOG", "dog", "Qa", "<unk>"]
    texts = [*(f"A{chr(code)}b" for code in range(130)), *random_texts(parts, 400, 4)]
    assert differences_alone(backend, texts) == []


def test_wordpiece_at_its_longest_word():
    tokens = ["?", "a", "##a", "##bb", "b", "abb", "aaaa", "aaaaa", "##aaaa", "cc"]
    vocab = {token: number for number, token in enumerate(tokens)}
    backend = Tokenizer(models.WordPiece(vocab, unk_token="?", max_input_chars_per_word=4))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    texts = ["".join(text) for text in itertools.product("abc ", repeat=6)]
    assert probe(backend).encoding_differences(texts) == []


@pytest.mark.parametrize("whole", [-3.5, -3.0, -2.5])
def test_a_unigram_piece_stays_whole_only_if_no_split_is_better(whole):
    pieces = [("?", 0.0), ("a", -1.0), ("b", -2.0), ("ab", whole), ("aab", -3.75), ("ca", -20.0)]
    backend = Tokenizer(models.Unigram(pieces, 0))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    texts = ["".join(text) for text in itertools.product("abc? ", repeat=3)]
    assert differences_alone(backend, texts) == []


def test_gpt2_words_in_every_short_context():
    step = pre_tokenizers.ByteLevel(add_prefix_space=False)
    texts = ["".join(text) for text in itertools.product("'sl1 \n.", repeat=5)]
    texts += random_texts([*"''''stmdrvelS é٣\xa0\x85\x1c", "re", "ve", "ll"], 3000, 6)
    expected = [[word for word, _ in step.pre_tokenize_str(text)] for text in texts]
    assert run_stage(PRE_TOKENIZERS, step, texts) == expected


@pytest.mark.parametrize("length", [0, 30, 400, 5000])
def test_a_trie_finds_exactly_its_keys_in_steps_of_any_size(length):
    alphabet, rng = "\x00a\U0010ffff", random.Random(length)
    keys = {*random_texts(alphabet, 60, 6), "a" * 24, "a" * 25, "a" * 60} - {""}
    values = {key: number for number, key in enumerate(sorted(keys))}
    trie = Trie(values)
    text = "".join(rng.choices([*alphabet, "b", "|", "a" * 31], [9, 9, 9, 1, 4, 0.5], k=length))
    text = f"|{text}|"
    codes = np.array([rng.choice([ROW, TOKEN + 9]) if c == "|" else ord(c) for c in text])
    bars = np.flatnonzero(codes >= ROW)
    words = np.array([(a + 1, b) for a, b in itertools.pairwise(bars) if a + 1 < b], np.int64)

    def search(codes, starts, ends):
        longest = trie.longest_spans(codes, starts).ends
        return [trie.exact_values(codes, Spans(starts, ends)), longest, *trie.matches(codes)]

    bounds = words.reshape(-1, 2).T.copy()
    exact, longest, *matches = traced(search, *[("INT64", 1)] * 3)(codes, *bounds)
    expected = [
        (start, start + len(key), value)
        for key, value in values.items()
        for start in range(len(text))
        if text.startswith(key, start)
    ]
    assert sorted(zip(*(column.tolist() for column in matches), strict=True)) == sorted(expected)
    assert exact.tolist() == [values.get(text[start:end], -1) for start, end in words]
    last_end = {start: end for start, end, _ in sorted(expected)}
    assert longest.tolist() == [last_end.get(start, start + 1) for start, _ in words]
