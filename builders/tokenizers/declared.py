"""What a checkpoint's two config files say about its tokenizer."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint

CONFIG_FILES = ("tokenizer_config.json", "config.json")
"""In the order in which transformers asks them."""


def settings_in(checkpoint: Checkpoint, file: str) -> dict[str, Any]:
    return checkpoint.json(file) if checkpoint.has(file) else {}


def declared_class(checkpoint: Checkpoint) -> str | None:
    """The `tokenizer_class`, without `Fast`. With none, transformers goes by the `model_type`."""
    names = (settings_in(checkpoint, file).get("tokenizer_class") for file in CONFIG_FILES)
    return next((str(name).removesuffix("Fast") for name in names if name), None)


def class_named(name: str) -> Any:
    """The installed transformers' class, or None. Version 4 has two, and prefers the fast one."""
    from transformers.models.auto.tokenization_auto import tokenizer_class_from_name

    return tokenizer_class_from_name(f"{name}Fast") or tokenizer_class_from_name(name)
