"""Bakes the bundles: a tiny random model for each task, and all-MiniLM-L6-v2."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.data.prompts import ARTICLES, SENTENCES
from benchmarks.harness.process import fill

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

BUNDLES: dict[str, tuple[str | None, list[str], dict[str, Any]]] = {
    "generate": ("LlamaForCausalLM", [], {}),
    "stream": ("LlamaForCausalLM", [], {"features": "messages,stream"}),
    "embed": ("BertModel", [], {"pooling": "mean"}),
    "rerank": ("BertForSequenceClassification", ["LABEL_0"], {"task": "rerank"}),
    "classify": ("BertForSequenceClassification", ["bug", "billing", "other"], {}),
    "entities": ("BertForTokenClassification", ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"], {}),
    "answer": ("BertForQuestionAnswering", [], {}),
    "tokenize": ("BertModel", [], {"task": "tokenize"}),
    "MiniLM": (None, [], {"precision": "int8"}),
}
"""The class of each random model, its labels, and the options of its bake."""

_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
_SIZES |= {"num_attention_heads": 4, "max_position_embeddings": 512}
_TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
_NO_ENTITY_BIAS = 0.15
"""It leaves about one word in ten an entity, where random weights would make most of them one."""


def baked(name: str, store: Path) -> Path:
    """Returns the path of one of `BUNDLES`, which is baked unless `store` has it."""
    fill(store / name, partial(_bake, name))
    return store / name / f"{name}.onnx"


def _bake(name: str, folder: Path) -> None:
    architecture, labels, options = BUNDLES[name]
    with tempfile.TemporaryDirectory() as checkpoint:
        if architecture:
            _write_checkpoint(checkpoint, architecture, labels)
        onnxbake.bake(checkpoint if architecture else MINILM, folder / f"{name}.onnx", **options)


def _write_checkpoint(folder: str, architecture: str, labels: list[str]) -> None:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    model_class = getattr(transformers, architecture)
    tokenizer = _byte_pairs() if model_class.can_generate() else _word_pieces(folder)
    tokenizer.save_pretrained(folder)
    settings: dict[str, Any] = _SIZES | {"vocab_size": len(tokenizer)}
    settings |= {"id2label": dict(enumerate(labels))} if labels else {}
    model = model_class(model_class.config_class(**settings))
    if "O" in labels:
        model.classifier.bias.data[labels.index("O")] = _NO_ENTITY_BIAS
    model.save_pretrained(folder)


def _byte_pairs() -> Any:
    """The special tokens have the ids that `LlamaConfig` expects."""
    import tokenizers
    import transformers

    trained = tokenizers.ByteLevelBPETokenizer()
    special = ["<unk>", "<s>", "</s>"]
    trained.train_from_iterator(SENTENCES + ARTICLES, 2000, 1, False, special)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(trained.to_str()),
        bos_token="<s>",
        eos_token="</s>",
        chat_template=_TEMPLATE,
    )


def _word_pieces(folder: str) -> Any:
    import tokenizers
    import transformers

    trained = tokenizers.BertWordPieceTokenizer()
    trained.train_from_iterator(SENTENCES + ARTICLES, 2000, 1, show_progress=False)
    trained.save_model(folder)
    return transformers.BertTokenizerFast.from_pretrained(folder, model_max_length=512)
