"""Loading a tokenizer that transformers 5 saved, when Optimum holds transformers at version 4."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.declared import class_named, declared_class, settings_in


def needs_generic_class(checkpoint: Checkpoint) -> bool:
    """Whether the files name `PreTrainedTokenizerFast` by a newer name than is installed."""
    name = declared_class(checkpoint)
    return name == "TokenizersBackend" and class_named(name) is None


def renamed_arguments(checkpoint: Checkpoint) -> dict[str, Any]:
    """Version 5 saves a list under `extra_special_tokens`, where version 4 fails without a dict."""
    import transformers

    tokens = settings_in(checkpoint, "tokenizer_config.json").get("extra_special_tokens")
    if not (isinstance(tokens, list) and transformers.__version__.startswith("4.")):
        return {}
    return {"extra_special_tokens": {}, "additional_special_tokens": tokens}
