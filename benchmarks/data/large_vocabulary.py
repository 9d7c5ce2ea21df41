"""Gives a small model a vocabulary as large as Qwen's, so that work on it shows in a step."""

import json
from itertools import count
from pathlib import Path

from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoModelForCausalLM, AutoTokenizer

_SOURCE_OF_TOKENS = "FacebookAI/xlm-roberta-base"


def with_vocabulary(model: str, size: int, folder: Path) -> Path:
    """Saves a byte-level BPE model with `size` tokens in `folder`, and returns that.

    The new tokens are real ones in many languages. No merge makes them, and their embeddings are
    near the mean, so the model reads and mostly writes as before.
    """
    AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    source = AutoTokenizer.from_pretrained(_SOURCE_OF_TOKENS)
    spelling = ByteLevel(add_prefix_space=False, use_regex=False)
    for token_id in count():
        if len(vocabulary) == size:
            break
        text = source.convert_ids_to_tokens(token_id).replace("▁", " ")
        ((token, _),) = spelling.pre_tokenize_str(text)
        vocabulary.setdefault(token, len(vocabulary))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    weights = AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    weights.resize_token_embeddings(size)
    weights.save_pretrained(folder)
    return folder
