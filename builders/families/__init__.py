"""Model families, by the `model_type` in config.json. Each describes a checkpoint's transformer."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from onnxbake.builders.families import bart, gpt2, llama, t5
from onnxbake.builders.weights import Weights
from onnxbake.errors import BakeError
from onnxbake.graphs.transformer.description import Transformer
from onnxbake.tensors import as_list

Family: TypeAlias = Callable[[Mapping[str, Any], Weights], Transformer]

FAMILIES: dict[str, tuple[Family, tuple[str, ...]]] = {
    "t5": (t5.describe, ("T5ForConditionalGeneration", "T5WithLMHeadModel")),
    "mt5": (t5.describe, ("MT5ForConditionalGeneration", "T5ForConditionalGeneration")),
    "bart": (bart.BART, ("BartForConditionalGeneration", "BartModel")),
    "mbart": (bart.MBART, ("MBartForConditionalGeneration",)),
    "pegasus": (bart.PEGASUS, ("PegasusForConditionalGeneration",)),
    "marian": (bart.MARIAN, ("MarianMTModel",)),
    "m2m_100": (bart.nllb, ("M2M100ForConditionalGeneration",)),
    "gpt2": (gpt2.describe, ("GPT2LMHeadModel",)),
    "llama": (llama.LLAMA, ("LlamaForCausalLM",)),
    "qwen2": (llama.QWEN2, ("Qwen2ForCausalLM",)),
    "qwen3": (llama.QWEN3, ("Qwen3ForCausalLM",)),
}
"""Each family, and the architectures of it that generate text."""

_REFUSED = {
    "quantization_config": "bake the original model",
    "pruned_heads": "bake the model from before pruning",
}


def architectures(config: Mapping[str, Any]) -> list[str]:
    return [str(name) for name in as_list(config.get("architectures") or [])]


def family_for(config: Mapping[str, Any]) -> Family | None:
    family, supported = FAMILIES.get(str(config.get("model_type")), (None, ()))
    return family if set(architectures(config)) <= set(supported) else None


def refuse_altered(config: Mapping[str, Any]) -> None:
    """Refuse what changes the weights or the code of any family."""
    for key, cure in _REFUSED.items():
        if config.get(key):
            raise BakeError(f"{key} in config.json is not supported: {cure}")
    if config.get("auto_map"):
        from transformers import CONFIG_MAPPING  # Slow to import.

        cause = "auto_map in config.json names the checkpoint's own code, which is never run"
        if config.get("model_type") not in CONFIG_MAPPING:
            raise BakeError(f"{cause}: use a model of a type that transformers has")
        warnings.warn(f"{cause}: the model is baked as transformers has it", stacklevel=5)
