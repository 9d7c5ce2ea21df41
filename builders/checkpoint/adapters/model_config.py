"""The config.json of a fine-tuned model: its base's, with the adapter's head and vocabulary."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from onnxbake.builders.checkpoint.adapters.changes import Change
from onnxbake.builders.checkpoint.adapters.names import has_row_per_token, plain
from onnxbake.builders.checkpoint.adapters.settings import PeftSettings
from onnxbake.builders.checkpoint.config import architectures, label_names
from onnxbake.errors import BakeError

_CLASS_ENDINGS = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}
_LAST_LAYER = re.compile(r"(classifier(\.out_proj)?|score|qa_outputs)\.weight")
_LABEL_KEYS = ("id2label", "label2id", "num_labels", "problem_type")

SAVE_CONFIG = "save the config beside the adapter, with `model.config.save_pretrained(ADAPTER)`"
SAVE_EMBEDDINGS = "save the adapter with save_embedding_layers=True"


def tuned_config(
    base: Mapping[str, Any],
    own: Mapping[str, Any] | None,
    settings: PeftSettings,
    changes: Sequence[Change],
) -> dict[str, Any]:
    """`own` is a config.json beside the adapter, which then replaces that of the base."""
    if own is not None:
        # That key says how the trainer loaded the base.
        own = {key: value for key, value in own.items() if key != "quantization_config"}
        own = {**base, "text_config": own} if _is_text_model_of(base, own) else own
    config = dict(base if own is None else own)
    if config.get("model_type") != base.get("model_type"):
        types = f"a {config.get('model_type')}, and the base is a {base.get('model_type')}"
        raise BakeError(f"the config.json beside the adapter is for {types}: remove or correct it")
    trained_class = _trained_class(base, settings)
    is_other_class = trained_class is not None and [trained_class] != architectures(base)
    config["architectures"] = [trained_class] if trained_class else architectures(base)
    last = next((c.saved for c in changes if _LAST_LAYER.fullmatch(plain(c.name))), None)
    if is_other_class and has_task_head(config) and last is None:
        raise BakeError(
            f"the adapter was trained as a {trained_class}, and neither it nor its base holds that"
            " head: train it with a task_type, or name the head in modules_to_save"
        )
    if last is not None and has_labels(config):
        count = last.shape[0]
        if own is not None and len(label_names(own)) != count:
            problem = f"the adapter's head has {count} labels, and the config.json beside it has"
            raise BakeError(f"{problem} {len(label_names(own))}: correct its id2label")
        if own is None and (len(label_names(base)) != count or _has_other_labels(base, config)):
            config = {key: value for key, value in config.items() if key not in _LABEL_KEYS}
            config["num_labels"] = count
    size = _tuned_vocabulary(vocabulary_size(base), settings, changes)
    stated = vocabulary_size(config)
    if size and stated and size < stated and stated != vocabulary_size(base):
        raise BakeError(
            f"the config.json beside the adapter has {stated} tokens, and the embeddings have"
            f" {size}: {SAVE_EMBEDDINGS}, or correct vocab_size if the new tokens are never used"
        )
    return with_vocabulary(config, size)


def has_labels(config: Mapping[str, Any]) -> bool:
    return any(name.endswith("Classification") for name in architectures(config))


def has_task_head(config: Mapping[str, Any]) -> bool:
    return any(name.endswith(tuple(_CLASS_ENDINGS.values())) for name in architectures(config))


def vocabulary_size(config: Mapping[str, Any]) -> int | None:
    text = config.get("text_config")
    size = (text if isinstance(text, dict) else config).get("vocab_size")
    return size if isinstance(size, int) else None


def with_vocabulary(config: Mapping[str, Any], size: int | None) -> dict[str, Any]:
    """The config with that number of tokens, under each key that held the old number."""
    old, changed = vocabulary_size(config), dict(config)
    if size is None or size == old:
        return changed
    if isinstance(text := config.get("text_config"), dict):
        changed["text_config"] = with_vocabulary(text, size)
    else:
        changed["vocab_size"] = size
    keys = ("vocab_size", "decoder_vocab_size")
    return changed | {key: size for key in keys if key in config and config[key] == old}


def _is_text_model_of(base: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    """`AutoModelForCausalLM` may load only the text model of a multimodal base, as for Qwen3.5."""
    text = base.get("text_config")
    return isinstance(text, dict) and text.get("model_type") == config.get("model_type")


def _has_other_labels(base: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    """Whether the base's labels are those of another kind of head."""
    return has_labels(base) and architectures(base) != architectures(config)


def _trained_class(base: Mapping[str, Any], settings: PeftSettings) -> str | None:
    """The transformers class that the adapter was trained with, unless it is that of the base.

    Trainers mix up the two task types that generate, and peft does not mind, so neither counts.
    """
    task_type = settings.values.get("task_type")
    if task_type is None:
        mapping = settings.values.get("auto_mapping", {})
        is_stock = str(mapping.get("parent_library")).startswith("transformers.models.")
        name = str(mapping.get("base_model_class"))
        is_text_model = "text_config" in base and name.endswith("ForCausalLM")
        return name if is_stock and not is_text_model else None
    ending = _CLASS_ENDINGS.get(task_type)
    if task_type == "FEATURE_EXTRACTION" and not has_task_head(base):
        ending = "Model"
    if ending is None:
        return None
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES  # Slow to import.

    config_class = CONFIG_MAPPING_NAMES.get(str(base.get("model_type")))
    return config_class and str(config_class).removesuffix("Config") + ending


def _tuned_vocabulary(
    size: int | None, settings: PeftSettings, changes: Sequence[Change]
) -> int | None:
    """The rows of the embeddings, once the adapter has replaced them or added to them."""
    matrices = [change for change in changes if has_row_per_token(change.name)]
    size = next((change.saved.shape[0] for change in matrices if change.saved), size)
    trained = [n for it in matrices if it.tokens for n in settings.token_indices(it.module)]
    return size and max(size, max(trained, default=0) + 1)
