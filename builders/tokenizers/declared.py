"""What `tokenizer_config.json` and `config.json` declare about a checkpoint's tokenizer."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint

CONFIG_FILES = ("tokenizer_config.json", "config.json")
"""The files that may name the tokenizer's class, in the order in which transformers reads them."""


def settings_in(checkpoint: Checkpoint, file: str) -> dict[str, Any]:
    """The content of a JSON file, or an empty dict if the checkpoint lacks the file."""
    return checkpoint.json(file) if checkpoint.has(file) else {}


def declared_class(checkpoint: Checkpoint) -> str | None:
    """The `tokenizer_class` without "Fast". If it is None, transformers goes by `model_type`."""
    names = (settings_in(checkpoint, file).get("tokenizer_class") for file in CONFIG_FILES)
    return next((str(name).removesuffix("Fast") for name in names if name), None)


def class_named(name: str) -> Any:
    """The installed transformers' tokenizer class of this name, or None.

    Version 4 has a slow and a fast class for most names, and prefers the fast one.
    """
    from transformers.models.auto.tokenization_auto import tokenizer_class_from_name

    return tokenizer_class_from_name(f"{name}Fast") or tokenizer_class_from_name(name)
