"""Makes tiny random checkpoints for the tasks that embed, rerank, classify and find entities."""

import json
import random

import pytest
import tokenizers
import torch
import transformers

from tests.support.checkpoints import tiny_readers, trained
from tests.support.checkpoints.tiny_readers import WINDOW, random_model
from tests.support.checkpoints.trained import write_json
from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

LONG = 600
"""The positions of the families that are also tested on several blocks of queries."""

WIDTH = 32
LABELS = ["bug", "billing", "Übriges 😀"]
NLI_LABELS = ["contradiction", "Entailment", "neutral"]
TOKEN_LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "MISC", "E-MISC"]
PROMPTS = {"query": "Find this: ", "passage": "明天 ", "none": ""}

_BERT, _WORD_PIECES = tiny_readers.FAMILIES["bert"]
_MODERN = _BERT | {"num_hidden_layers": 3, "max_position_embeddings": LONG, "local_attention": 10}
_MODERN |= {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
_MODERN |= {"global_attn_every_n_layers": 2, "classifier_pooling": "mean", "local_rope_theta": 50.0}
_QWEN = _BERT | {"num_key_value_heads": 2, "head_dim": 16, "max_position_embeddings": LONG}
_ROTARY = _BERT | {"max_position_embeddings": LONG, "pad_token_id": 0}
_GTE = _ROTARY | {"rope_parameters": {"rope_type": "linear", "factor": 1.5, "rope_theta": 90.0}}
_GEMMA = _QWEN | {"head_dim": 160, "use_bidirectional_attention": True, "sliding_window": 12}
_GEMMA |= {"layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 900}
_DEBERTA = tiny_readers.DEBERTA | {"max_position_embeddings": LONG, "position_buckets": 32}
_DEBERTA |= {"max_relative_positions": 200, "conv_kernel_size": 3, "conv_act": "gelu"}
_BART = {"d_model": WIDTH, "max_position_embeddings": LONG, "decoder_start_token_id": 3}
_BART |= {"encoder_layers": 2, "encoder_attention_heads": 4, "encoder_ffn_dim": 48}
_BART |= {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 40}


def _mpnet_pieces(folder):
    settings = _WORD_PIECES(folder)
    pieces = (folder / "vocab.txt").read_text("utf-8")
    (folder / "vocab.txt").write_text(f"<s>\n<pad>\n</s>\n<mask>\n{pieces}", "utf-8")
    return settings


def _modern_pieces(folder):
    settings = _WORD_PIECES(folder)
    pieces = tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=False)
    pieces.save(str(folder / "tokenizer.json"))
    (folder / "vocab.txt").unlink()
    return settings | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "pad_token": "[PAD]",
    }


def _qwen_pairs(folder):
    """It adds no special tokens, so a text may have one token, or none."""
    trained.qwen2(folder)
    return {"tokenizer_class": "Qwen2Tokenizer", "padding_side": "left"}


FAMILIES = {name: (*recipe, WINDOW) for name, recipe in tiny_readers.FAMILIES.items()} | {
    "mpnet": (_BERT | {"max_position_embeddings": LONG + 2}, _mpnet_pieces, LONG),
    "modernbert": (_MODERN, _modern_pieces, LONG),
    "deberta-v2": (_DEBERTA, tiny_readers.FAMILIES["deberta-v2"][1], LONG),
    "gte": (_GTE, _modern_pieces, LONG),
    "nomic_bert": (_ROTARY, _WORD_PIECES, LONG),
    "qwen3": (_QWEN, _qwen_pairs, LONG),
    "gemma3_text": (_GEMMA, _modern_pieces, LONG),
}
FAMILIES = {name: it for name, it in FAMILIES.items() if name in transformers.CONFIG_MAPPING}
"""transformers 4 has no class for some."""

WITH_HEADS = [name for name in FAMILIES if name not in ("qwen3", "gemma3_text")]
CLASSIFIERS = FAMILIES | {"bart": (_BART, FAMILIES["roberta"][1], LONG)}
"""With the families that have only the head for whole texts."""

_HEADS = {
    "embed": ("AutoModel", None),
    "rerank": ("AutoModelForSequenceClassification", ["LABEL_0"]),
    "text-classification": ("AutoModelForSequenceClassification", LABELS),
    "zero-shot-classification": ("AutoModelForSequenceClassification", NLI_LABELS),
    "token-classification": ("AutoModelForTokenClassification", TOKEN_LABELS),
}


def make_encoder(folder, family, task):
    sizes, write_tokenizer, max_length = CLASSIFIERS[family]
    auto_class, labels = _HEADS[task]
    if labels:
        label2id = {label: number for number, label in enumerate(labels)}
        sizes = sizes | {"id2label": dict(enumerate(labels)), "label2id": label2id}
    model, _ = random_model(folder, auto_class, family, sizes, write_tokenizer, max_length)
    queries = ("query", "Wqkv", ".q.", "q_lin", *["q_proj"] * (family in ("gte", "nomic_bert")))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            # Sharper attention and bolder heads, so that a fault in either shows.
            weight *= 4 if "classifi" in name or "relative_attention" in name else 1
            weight *= 3 if any(part in name for part in queries) else 1
    model.save_pretrained(folder)
    if task == "embed":
        pooling = {"pooling_mode_lasttoken" if family == "qwen3" else "pooling_mode_mean_tokens": 1}
        write_modules(folder, pooling, "Normalize")
        write_json(folder / "config_sentence_transformers.json", {"prompts": PROMPTS})


def bake_options(task):
    """Returns what a bake needs to be told. The other tasks follow from their checkpoints."""
    return {"task": task} if task == "zero-shot-classification" else {}


def write_modules(folder, pooling, *later, **transformer):
    """Writes the files that sentence-transformers 2 to 5 did. `later` are the modules' classes."""
    kinds = ["Transformer", "Pooling", *later]
    modules = [
        {"idx": n, "name": str(n), "path": f"{n}_{kind}" if n else ""}
        | {"type": f"sentence_transformers.models.{kind}"}
        for n, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "sentence_bert_config.json", {"do_lower_case": False} | transformer)
    (folder / "1_Pooling").mkdir(exist_ok=True)
    write_json(folder / "1_Pooling" / "config.json", {"word_embedding_dimension": WIDTH} | pooling)


def move_first_module(folder, name):
    """Gives the first module a folder of its own, as some versions of the library did."""
    modules = json.loads((folder / "modules.json").read_text())
    shared = ("modules.json", "config_sentence_transformers.json")
    files = [it for it in folder.iterdir() if it.is_file() and it.name not in shared]
    (folder / name).mkdir(exist_ok=True)
    for file in files:
        file.rename(folder / name / file.name)
    write_json(folder / "modules.json", [modules[0] | {"path": name}, *modules[1:]])


def mixed_texts(seed=0):
    """Returns texts of all kinds, from one word to over any model's positions. None is blank."""
    chance = random.Random(seed)
    words = " ".join(PROSE).split()
    prose = [" ".join(chance.choices(words, k=count)) for count in (1, 1, 2, 2, 2, 30, 70, 400)]
    noise = generated_texts(10, seed, extra=["[CLS]", "<s>", "<pad>", "[PAD]"])
    texts = ["a", "b", "a <pad> b <pad>", *prose, *noise, *chance.sample(TEXTS, 10)]
    return chance.sample(
        [text for text in texts if text.strip()], k=sum(bool(t.strip()) for t in texts)
    )


def grid(families, quick):
    """Returns (family, options) for each family, fused and portable. All but `quick` are slow."""
    cases = [(family, options) for family in families for options in ({}, {"portable": True})]
    return [pytest.param(*it, marks=() if it in quick else pytest.mark.slow) for it in cases]
