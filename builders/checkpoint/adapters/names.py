"""The names of weights, which an adapter and its base may spell differently.

An adapter's names are those of the class that it was trained with, in that version of transformers.
So `bert.encoder.layer.0` may be the base's `encoder.layer.0`, and `model.language_model.layers.0`
its `language_model.model.layers.0`.
"""

import re

HEAD, SHARED = "lm_head.weight", "shared.weight"
ENCODER, DECODER = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
IMAGE_PARTS = ("vision_tower", "visual", "multi_modal_projector")

_WRAPPERS = re.compile(r"^((model|language_model|transformer|bert|roberta|distilbert|mpnet)\.)+")
_EMBEDDING = re.compile(r"((en|de)coder\.)?embed_tokens|wte|shared|(\w+\.)?(word|tok)_embeddings")
_CLASSIFIERS = ("classifier", "pre_classifier", "score", "qa_outputs")
_TEXT_PREFIXES = ("model.language_model.", "language_model.model.")


def plain(name: str) -> str:
    """The spelling that all classes and versions share: no outer modules, and no old norm names."""
    name = _WRAPPERS.sub("", name)
    name = re.sub(r"^proj_out\b", "lm_head", name)  # As Whisper calls it.
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def spellings(name: str, pattern: str) -> list[str]:
    """The names to try a pattern on. Versions of transformers spell a multimodal model's two ways.

    Only a pattern that names the text model gets both. `model.layers.0` would match one by chance.
    """
    prefix = next(filter(name.startswith, _TEXT_PREFIXES), None)
    if prefix is None or "language_model" not in pattern:
        return [name]
    return [each + name.removeprefix(prefix) for each in _TEXT_PREFIXES]


def top_module(name: str) -> str:
    return plain(name).partition(".")[0]


def is_embedding(name: str) -> bool:
    """Whether the weight is a matrix in which a model looks its input tokens up."""
    return name.endswith(".weight") and bool(_EMBEDDING.fullmatch(plain(name)[: -len(".weight")]))


def has_row_per_token(name: str) -> bool:
    return is_embedding(name) or plain(name) in (HEAD, "lm_head.bias")


def is_task_head(name: str) -> bool:
    """Whether the weight is of a layer that a task puts on a model, and so a base may lack."""
    return is_classifier(name) or top_module(name) in ("pooler", "head")


def is_classifier(name: str) -> bool:
    """Whether the weight is of a task's head, and of no use to any other task."""
    return top_module(name) in _CLASSIFIERS


def is_for_images(name: str) -> bool:
    return top_module(name) in IMAGE_PARTS
