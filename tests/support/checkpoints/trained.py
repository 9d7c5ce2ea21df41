"""Trains small tokenizers that imitate those of models which the tests cannot download.

Each function writes the files of one model's tokenizer into a folder, with the same steps and the
same file layout as the original. Its docstring says which files, or what is special about them.
"""

import functools
import io
import json

import sentencepiece
import tokenizers
import transformers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

CORPUS = [*PROSE * 3, *TEXTS, *generated_texts(400, seed=1)]

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*"
QWEN2 = _WORDS % r"\p{N}" + r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = _WORDS % r"\p{N}{1,3}" + r"|\s*[\r\n]+|\s+(?!\S)|\s+"


def write_json(path, content):
    path.write_text(json.dumps(content))


def train_sentencepiece(corpus=CORPUS, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus),
        model_writer=model,
        **{"vocab_size": 1400, "character_coverage": 0.98, "num_threads": 1, "minloglevel": 2}
        | options,
    )
    return model.getvalue()


def byte_level(pattern, specials, size=1500):
    tokenizer = tokenizers.Tokenizer(models.BPE())
    words = pre_tokenizers.Split(Regex(pattern), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_special_tokens(specials)
    return tokenizer


def qwen2(folder):
    """vocab.json and merges.txt alone. transformers adds NFC and the pattern."""
    byte_level(QWEN2, []).model.save(str(folder))
    chat = ["<|im_start|>", "<|im_end|>"]
    config = {"tokenizer_class": "Qwen2Tokenizer", "additional_special_tokens": chat}
    write_json(folder / "tokenizer_config.json", config)


def llama3(folder):
    """As converted from tiktoken: a merge for every way to split a token, and ignore_merges."""
    description = json.loads(byte_level(LLAMA3, []).to_str())
    vocab = description["model"]["vocab"]
    vocab |= {word: len(vocab) + n for n, word in enumerate(["Ġneighbourly", "zzq", "9871"])}
    splits = [(t[:n], t[n:]) for t in sorted(vocab, key=vocab.get) for n in range(1, len(t))]
    merges = [(a, b) for a, b in splits if a in vocab and b in vocab]
    description["model"] |= {"merges": merges, "ignore_merges": True}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
    start = "<|begin_of_text|>"
    tokenizer.add_special_tokens([start, "<|eot_id|>"])
    template = processors.TemplateProcessing(
        f"{start} $A", f"{start} $A {start}:1 $B:1", [(start, len(vocab))]
    )
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(trim_offsets=False), template]
    )
    fast = transformers.PreTrainedTokenizerFast
    options = {"bos_token": start, "eos_token": "<|eot_id|>", "clean_up_tokenization_spaces": True}
    fast(tokenizer_object=tokenizer, **options).save_pretrained(folder)


def llama2(folder):
    """tokenizer.model alone."""
    options = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    options |= {"split_digits": True, "allow_whitespace_only_pieces": True, "vocab_size": 2000}
    model = train_sentencepiece(model_type="bpe", byte_fallback=True, **options)
    (folder / "tokenizer.model").write_bytes(model)
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_bos_token": True}
    write_json(folder / "tokenizer_config.json", config)


def llama2_legacy(folder):
    """The tokenizer.json that Llama 2 was published with: Prepend, Replace, no pre-tokenizer."""
    llama2(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps), None
    for path in list(folder.iterdir()):
        path.unlink()
    tokenizer.save(str(folder / "tokenizer.json"))


def pegasus(folder):
    """spiece.model alone, with Pegasus's symbol for a line break."""
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    (folder / "spiece.model").write_bytes(train_sentencepiece(user_defined_symbols="<n>", **ids))
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PegasusTokenizer"})


def marian(folder, separate_vocabs=False):
    """Two SentencePiece models, and a vocab.json that lacks some of their pieces."""
    sides = {"source": CORPUS, "target": [*TEXTS, *generated_texts(500, seed=2)]}
    pieces = {}
    for side, corpus in sides.items():
        (folder / f"{side}.spm").write_bytes(train_sentencepiece(corpus))
        model = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        pieces[side] = [model.id_to_piece(n) for n in range(1, len(model)) if n % 50]

    def vocab(*names):
        tokens = [
            "</s>",
            "<unk>",
            ">>fra<<",
            *sorted({p for n in names for p in pieces[n]}),
            "<pad>",
        ]
        return {token: n for n, token in enumerate(dict.fromkeys(tokens))}

    write_json(folder / "vocab.json", vocab("source") if separate_vocabs else vocab(*sides))
    if separate_vocabs:
        write_json(folder / "target_vocab.json", vocab("target"))
    config = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": separate_vocabs}
    write_json(folder / "tokenizer_config.json", config)


def m2m_100(folder, **options):
    """A SentencePiece model, and a vocab.json that lacks some of its pieces and has others.

    The ids of the language codes come after those of vocab.json.
    """
    path = folder / "sentencepiece.bpe.model"
    path.write_bytes(train_sentencepiece(**{"model_type": "bpe"} | options))
    model = sentencepiece.SentencePieceProcessor(str(path))
    pieces = [model.id_to_piece(n) for n in range(3, len(model)) if n % 50]
    others = ["\x00", "\x00\x00", "\u0600", "\u0345\u0345", "\u2581zzq"]
    tokens = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces), *others])
    write_json(folder / "vocab.json", {token: n for n, token in enumerate(tokens)})
    codes = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    config = {"tokenizer_class": "M2M100Tokenizer", "additional_special_tokens": codes}
    write_json(folder / "tokenizer_config.json", config)


def t5(folder):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    corpus = [*PROSE, "é 😀 明天"]
    model = train_sentencepiece(corpus, vocab_size=160, character_coverage=1.0, **ids)
    (folder / "spiece.model").write_bytes(model)
    config = {"tokenizer_class": "T5Tokenizer", "extra_ids": 4, "model_max_length": 128}
    write_json(folder / "tokenizer_config.json", config | {"clean_up_tokenization_spaces": True})


def vocab_and_merges(folder, kind, first=(), last=()):
    byte_level(QWEN2, [], 600).model.save(str(folder))
    tokens = [*first, *json.loads((folder / "vocab.json").read_text()), *last]
    write_json(folder / "vocab.json", {token: n for n, token in enumerate(tokens)})
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": kind})


def multilingual(folder, kind, model_type="unigram", **config):
    """sentencepiece.bpe.model alone. For mBART, transformers adds the language codes."""
    model = train_sentencepiece(PROSE, model_type=model_type, vocab_size=300)
    (folder / "sentencepiece.bpe.model").write_bytes(model)
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": kind, **config})


TRAINED = {
    "qwen2": qwen2,
    "llama2": llama2,
    "llama2-legacy": llama2_legacy,
    "llama3": llama3,
    "pegasus": pegasus,
    "marian": marian,
    "marian-separate": lambda folder: marian(folder, separate_vocabs=True),
}

FOR_MODELS = TRAINED | {
    "t5": t5,
    "bart": functools.partial(
        vocab_and_merges,
        kind="BartTokenizer",
        first=["<s>", "<pad>", "</s>", "<unk>"],
        last=["<mask>"],
    ),
    "gpt2": functools.partial(vocab_and_merges, kind="GPT2Tokenizer", last=["<|endoftext|>"]),
    "mbart": functools.partial(multilingual, kind="MBartTokenizer"),
    "mbart50": functools.partial(multilingual, kind="MBart50Tokenizer"),
    "nllb": functools.partial(
        multilingual,
        kind="NllbTokenizer",
        model_type="bpe",
        additional_special_tokens=["deu_Latn", "eng_Latn", "fra_Latn"],
    ),
}

CHAT_TEMPLATES = {
    "chatml": (
        "{% if messages[0].role != 'system' %}<|im_start|>system\nBe kind.<|im_end|>\n{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{{ eos_token if m.role == 'assistant' else '<|im_end|>' }}\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "llama3": (
        "{{ bos_token }}{% for m in messages %}{{ m.role }}:\n\n{{ m.content | trim }}<|eot_id|>"
        "{% endfor %}{% if add_generation_prompt %}the{% endif %}"
    ),
    "llama2": (
        "{% set rules = '<<SYS>>\\n' + messages[0].content + '\\n<</SYS>>\\n\\n' %}{{ bos_token }}"
        "[INST] {{ (rules * (messages | length - 1) + messages[-1].content).strip() }} [/INST]"
    ),
}
