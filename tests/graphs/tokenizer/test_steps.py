"""Each step and each of its options, against the `tokenizers` library."""

import functools
import itertools
import json
import random
import types

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers

from onnxbake import tensors
from onnxbake.builders.tokenizers.check import Probe
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.tokenizers.unicode import TokenizersUnicode
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.description import steps
from onnxbake.graphs.tokenizer.normalizers import NORMALIZERS
from onnxbake.graphs.tokenizer.pre_tokenizers import PRE_TOKENIZERS
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape
from tests.support.checkpoints.trained import CORPUS
from tests.support.inputs.texts import TEXTS, generated_texts
from tests.support.running.traced import traced

SAMPLE = [*TEXTS, *generated_texts(1500)]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
BOTH = [False, True]


def description(step):
    return json.loads(step.__getstate__())


def name(step):
    return ",".join(str(value) for value in description(step).values())[:60]


def run_stage(compilers, step, texts):
    """Each text as its words."""

    def stage(rows):
        tape = Tape.of(utf8.decode(rows, "text"))
        for each in steps(description(step)):
            tape = compilers[each["type"]](tape, each, TokenizersUnicode())
        return [tape.codes]

    (codes,) = traced(stage, ("UINT8", 2))(tensors.to_utf8("text", texts))
    marks = {utf8.ROW: "\ud800", SPLIT: "\ud801"}
    rows = "".join(marks.get(code) or chr(code) for code in codes.tolist()).split("\ud800")[1:-1]
    return [[word for word in row.split("\ud801") if word] for row in rows]


def marks_and_syllables():
    """Texts thick with what composes, decomposes and reorders."""
    rng = random.Random(0)
    letters = "aeoAsdαυåệǖᾳ가각\u1100\u1161\u11a8\u0b47\u0b3e\u0dd9\u0dcf\u0dca\u0f73\u212b\ufb2c"
    marks = (
        "\u0300\u0301\u0302\u0304\u0307\u0308\u0313\u031b\u0323\u0327\u0344\u0345\u05bc\U0001d165"
    )
    return ["".join(rng.choices(letters + marks * 2, k=8)) for _ in range(3000)]


@pytest.mark.parametrize(
    "step",
    [
        *(
            kind()
            for kind in (normalizers.NFC, normalizers.NFD, normalizers.NFKC, normalizers.NFKD)
        ),
        *(kind() for kind in (normalizers.Lowercase, normalizers.StripAccents, normalizers.Nmt)),
        *(normalizers.Strip(left, right) for left in BOTH for right in BOTH),
        normalizers.BertNormalizer(),
        normalizers.BertNormalizer(False, False, True, False),
        normalizers.BertNormalizer(True, False, False, True),
        normalizers.Prepend("▁x"),
        normalizers.Sequence([normalizers.Replace("e", ""), normalizers.Replace("..", "é😀")]),
    ],
    ids=name,
)
def test_normalizers(step):
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x1FC00), *range(0x2F800, 0x2FB00)]))
    blocks = [every[start : start + 500] for start in range(0, len(every), 500)]
    texts = [
        *SAMPLE,
        *marks_and_syllables(),
        *blocks,
        *map(normalizers.NFD().normalize_str, blocks),
    ]
    found = ["".join(words) for words in run_stage(NORMALIZERS, step, texts)]
    assert [(t, f) for t, f in zip(texts, found, strict=True) if f != step.normalize_str(t)] == []


@pytest.mark.parametrize(
    "step",
    [
        pre_tokenizers.Whitespace(),
        pre_tokenizers.WhitespaceSplit(),
        pre_tokenizers.BertPreTokenizer(),
        *(pre_tokenizers.Digits(individual) for individual in BOTH),
        *(pre_tokenizers.Punctuation(behavior) for behavior in BEHAVIORS),
        *(
            pre_tokenizers.Split(Regex(r"\s|\.+|e"), b, invert)
            for b in BEHAVIORS
            for invert in BOTH
        ),
        pre_tokenizers.Split("..", "isolated"),
        *(pre_tokenizers.ByteLevel(add_prefix_space=a, use_regex=b) for a in BOTH for b in BOTH),
        *(
            pre_tokenizers.Sequence(
                [pre_tokenizers.Digits(), pre_tokenizers.Metaspace("_", s, cut)]
            )
            for s in ("always", "first", "never")
            for cut in BOTH
        ),
    ],
    ids=name,
)
def test_pre_tokenizers(step):
    expected = [[word for word, _ in step.pre_tokenize_str(text)] for text in SAMPLE]
    assert run_stage(PRE_TOKENIZERS, step, SAMPLE) == expected


class Bare:
    """A `tokenizers.Tokenizer`, with none of transformers' changes to it."""

    split_special_tokens = clean_up_tokenization_spaces = False

    def __init__(self, backend):
        self.backend_tokenizer, self.decode = backend, backend.decode

    def __call__(self, text, **_):
        return types.SimpleNamespace(input_ids=self.backend_tokenizer.encode(text).ids)


def source_of(backend):
    return SourceTokenizer(None, Bare(backend))


def probe(backend):
    source = source_of(backend)
    return Probe(source.compile(), source)


@functools.cache
def _trained(kind, **options):
    trainer = getattr(trainers, f"{kind.title().replace('piece', 'Piece')}Trainer")
    tokenizer = tokenizers.Tokenizer(getattr(models, kind)())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    common = {"vocab_size": 2500, "special_tokens": ["<unk>"], "show_progress": False}
    tokenizer.train_from_iterator(CORPUS, trainer(**common, **options))
    return tokenizer.to_str()


def trained(kind, changes=None, with_bytes=False, **options):
    whole = json.loads(_trained(kind, **options))
    model = whole["model"]
    model |= changes or {}
    spelled = [f"<0x{byte:02X}>" for byte in range(256)] * with_bytes
    if kind == "Unigram":
        model["vocab"] += [[token, 0.0] for token in spelled]
    else:
        model["vocab"] |= {token: len(model["vocab"]) + n for n, token in enumerate(spelled)}
    return tokenizers.Tokenizer.from_str(json.dumps(whole))


UNK = {"unk_token": "<unk>"}
AFFIXES = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
MODELS = {
    "BPE that drops the unknown": lambda: trained("BPE"),
    "BPE with unk": lambda: trained("BPE", UNK),
    "BPE with fuse_unk": lambda: trained("BPE", UNK | {"fuse_unk": True}),
    "BPE with byte_fallback": lambda: trained("BPE", UNK | {"byte_fallback": True}, True),
    "BPE with a suffix": lambda: trained("BPE", UNK, end_of_word_suffix="</w>"),
    "BPE with both affixes": lambda: trained("BPE", UNK | {"ignore_merges": True}, **AFFIXES),
    "Unigram with double scores": lambda: trained("Unigram", **UNK),
    "Unigram with byte_fallback": lambda: trained("Unigram", {"byte_fallback": True}, True, **UNK),
    "WordPiece": lambda: trained("WordPiece", UNK | {"max_input_chars_per_word": 12}),
    "WordPiece with no prefix": lambda: trained("WordPiece", UNK, continuing_subword_prefix=""),
}


@pytest.mark.parametrize("model", MODELS)
def test_models(model):
    assert probe(MODELS[model]()).encoding_differences(SAMPLE) == []


@pytest.mark.parametrize("seed", range(12))
def test_bpe_with_merges_in_any_order(seed):
    """A merge may then make a pair that ranks before itself, as in converted vocabularies."""
    rng = random.Random(seed)
    words = ["".join(w) for n in range(2, 6) for w in itertools.product("ab", repeat=n)]
    tokens = ["a", "b", *(word for word in words if rng.random() < 0.7)]
    splits = [(token[:n], token[n:]) for token in tokens for n in range(1, len(token))]
    merges = [pair for pair in splits if set(pair) <= set(tokens) and rng.random() < 0.7]
    rng.shuffle(merges)
    model = models.BPE({t: n for n, t in enumerate(tokens)}, merges, ignore_merges=seed % 2 == 0)
    lengths = [rng.choice([3, 5, 9, 20, 70]) for _ in range(600)]
    texts = ["".join(rng.choices(["a", "b", "aa", "ab"], k=length)) for length in lengths]
    assert probe(tokenizers.Tokenizer(model)).encoding_differences([*texts, *words]) == []


@pytest.mark.parametrize("normalized", BOTH)
def test_added_tokens_with_every_flag(normalized):
    backend = trained("BPE", UNK)
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Metaspace()
    contents = ["<A>", "<A>b", "cat", "Dog", "[x]", "é", "yy", "A>b<"]
    for content, flags in zip(contents, itertools.product(BOTH, repeat=3), strict=True):
        options = dict(zip(("single_word", "lstrip", "rstrip"), flags, strict=True))
        backend.add_tokens([AddedToken(content, normalized=normalized, **options)])
    backend.add_special_tokens([AddedToken("<s>", normalized=not normalized, lstrip=True)])
    rng, parts = random.Random(0), [*contents, *"    \n\xa0_y.<", "DOG", "<a>", "<s>", "<S>"]
    texts = ["".join(rng.choices(parts, k=rng.randint(1, 9))) for _ in range(3000)]
    pair = probe(backend)
    assert pair.encoding_differences(texts) == []
    assert pair.decoding_differences([backend.encode(text).ids for text in texts]) == []


LLAMA = [decoders.Replace("_", " "), decoders.ByteFallback(), decoders.Fuse()]


@pytest.mark.parametrize(
    "decoder",
    [
        None,
        decoders.ByteLevel(),
        decoders.BPEDecoder("</w>"),
        *(decoders.WordPiece(prefix, cleanup) for prefix in ("##", "") for cleanup in BOTH),
        *(decoders.Metaspace("_", scheme) for scheme in ("always", "first", "never")),
        decoders.Strip("_", 1, 0),
        decoders.Sequence([decoders.Fuse(), decoders.BPEDecoder("</w>")]),
        decoders.Sequence([*LLAMA, decoders.Strip(" ", 2, 0)]),
        decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace("_")]),
        decoders.Sequence([decoders.ByteFallback(), decoders.WordPiece()]),
    ],
    ids=lambda decoder: decoder and name(decoder),
)
def test_decoders(decoder):
    tokens = [
        "a",
        "_",
        "__b_",
        "##",
        "##c",
        "c##",
        ".",
        "'s",
        "n't",
        "do not",
        " ##",
        "x</w>",
        "</w>",
    ]
    tokens += ["Ġa", "Ã", "©", "ð", "Ł", "ĺ", "Ģ", "í", "é 明", "<0x>", "<0x41>x", "<0xc3>"]
    tokens += [
        f"<0x{byte}>" for byte in ("20", "41", "C3", "A9", "F0", "9F", "98", "80", "ED", "FF")
    ]
    backend = tokenizers.Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, []))
    if decoder:
        backend.decoder = decoder
    rng = random.Random(0)
    pools = [range(len(tokens) + 2), range(13), range(13, 22), range(len(tokens) - 11, len(tokens))]
    ids = [rng.choices(rng.choice(pools), k=rng.randint(0, 6)) for _ in range(4000)]
    assert probe(backend).decoding_differences(ids) == []


@pytest.mark.parametrize(
    ("stage", "step", "named"),
    [
        ("model", models.WordLevel({"a": 0}, "a"), "model WordLevel"),
        ("model", models.BPE({"a": 0}, [], dropout=0.1), "dropout"),
        ("normalizer", normalizers.ByteLevel(), "normalizer ByteLevel"),
        ("normalizer", normalizers.Replace(Regex(r"\bx"), ""), r"\\b in the tokenizer's regular"),
        ("pre_tokenizer", pre_tokenizers.UnicodeScripts(), "pre_tokenizer UnicodeScripts"),
        ("decoder", decoders.CTC(), "decoder CTC"),
    ],
)
def test_other_steps_are_refused_by_name(stage, step, named):
    backend = tokenizers.Tokenizer(models.BPE({"a": 0}, []))
    setattr(backend, stage, step)
    with pytest.raises(UnsupportedError, match=named):
        probe(backend)


@pytest.mark.parametrize(
    ("tokens", "named"),
    [
        (["AB", "ab"], "the normalizer makes equal"),
        ([AddedToken("<x>", rstrip=True), "\n"], "rstrip beside an added token"),
    ],
)
def test_conflicting_added_tokens_are_refused(tokens, named):
    backend = tokenizers.Tokenizer(models.BPE({"a": 0}, []))
    backend.normalizer = normalizers.Lowercase()
    backend.add_tokens(tokens)
    with pytest.raises(UnsupportedError, match=named):
        probe(backend)
