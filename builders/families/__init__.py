"""The model architectures that onnxbake builds directly from a checkpoint's weights.

A family is a function that takes config.json and the weights, and returns the dataclasses of
`graphs.description.transformer`. It adds no ONNX nodes. Start with `gpt2`, and then read `llama`,
from which the newer decoders derive.

`FAMILIES` lists the families that generate text, by their `model_type`. `encoders` lists those
that only read it, and `multimodal` the checkpoints that hold a family's model beside others.
`whisper` is the one that hears speech.
`rotary` and `layer_types` read those settings, and `shared_keys` refuses unsupported config keys
that transformers applies to every model.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from onnxbake.builders.checkpoint.config import architectures
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bart, gpt2, t5
from onnxbake.builders.families.gemma import Gemma2, Gemma3
from onnxbake.builders.families.granite import Granite
from onnxbake.builders.families.granite4 import Granite4
from onnxbake.builders.families.lfm2 import Lfm2
from onnxbake.builders.families.llama import Llama
from onnxbake.builders.families.mistral import Mistral
from onnxbake.builders.families.multimodal import MULTIMODAL, keep_text_model
from onnxbake.builders.families.phi3 import Phi3
from onnxbake.builders.families.qwen import Qwen2, Qwen3
from onnxbake.builders.families.qwen3_5 import Qwen35
from onnxbake.builders.families.shared_keys import (
    refuse_altered,
    refuse_other_attention,
    refuse_windows,
)
from onnxbake.builders.families.smollm3 import SmolLM3
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import Transformer

Describe: TypeAlias = Callable[[Mapping[str, Any], Weights], Transformer]


@dataclass(frozen=True)
class Family:
    """A family that generates text. Call it to get the description of a checkpoint."""

    describe: Describe
    architectures: tuple[str, ...]
    """The family's classes in transformers that generate text."""

    reads_layer_types: bool = False
    """Whether `describe` applies or refuses `layer_types` and `sliding_window` by itself."""

    def __call__(self, config: Mapping[str, Any], weights: Weights) -> Transformer:
        transformer = self.describe(config, weights)
        refuse_other_attention(config, transformer)
        if not self.reads_layer_types:
            refuse_windows(config, transformer)
        return transformer


def _with_layer_types(family: type[Llama], class_prefix: str) -> Family:
    return Family(family.describe, (f"{class_prefix}ForCausalLM",), reads_layer_types=True)


FAMILIES = {
    "t5": Family(t5.t5, ("T5ForConditionalGeneration", "T5WithLMHeadModel")),
    "mt5": Family(t5.mt5, ("MT5ForConditionalGeneration", "T5ForConditionalGeneration")),
    "bart": Family(bart.BART, ("BartForConditionalGeneration", "BartModel")),
    "mbart": Family(bart.MBART, ("MBartForConditionalGeneration",)),
    "pegasus": Family(bart.PEGASUS, ("PegasusForConditionalGeneration",)),
    "marian": Family(bart.MARIAN, ("MarianMTModel",)),
    "m2m_100": Family(bart.nllb, ("M2M100ForConditionalGeneration",)),
    "gpt2": Family(gpt2.describe, ("GPT2LMHeadModel",)),
    "llama": Family(Llama.describe, ("LlamaForCausalLM",)),
    "granite": Family(Granite.describe, ("GraniteForCausalLM",)),
    "granitemoehybrid": _with_layer_types(Granite4, "GraniteMoeHybrid"),
    "qwen2": _with_layer_types(Qwen2, "Qwen2"),
    "qwen3": _with_layer_types(Qwen3, "Qwen3"),
    "qwen3_5_text": _with_layer_types(Qwen35, "Qwen3_5"),
    "mistral": _with_layer_types(Mistral, "Mistral"),
    "ministral": _with_layer_types(Mistral, "Ministral"),
    "gemma2": _with_layer_types(Gemma2, "Gemma2"),
    "gemma3_text": _with_layer_types(Gemma3, "Gemma3"),
    "phi3": _with_layer_types(Phi3, "Phi3"),
    "smollm3": _with_layer_types(SmolLM3, "SmolLM3"),
    "lfm2": _with_layer_types(Lfm2, "Lfm2"),
}


def family_for(config: Mapping[str, Any]) -> Describe | None:
    """Return the family for config.json, or `None` if none has its type and architectures."""
    model_type, names = str(config.get("model_type")), set(architectures(config))
    if model_type in MULTIMODAL and names <= {MULTIMODAL[model_type].architecture}:
        return _text_model
    family = FAMILIES.get(model_type)
    return family if family and names <= set(family.architectures) else None


def _text_model(config: Mapping[str, Any], weights: Weights) -> Transformer:
    text_config = MULTIMODAL[config["model_type"]].text_config(config)
    family = FAMILIES.get(str(text_config["model_type"]))
    if family is None:
        raise UnsupportedError(f"the model_type {text_config['model_type']} in text_config")
    refuse_altered(text_config)
    keep_text_model(weights)
    return family(text_config, weights)
