"""Model families, by the `model_type` in config.json. Each describes a checkpoint's transformer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint.config import architectures
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bart, gpt2, llama, t5
from onnxbake.builders.families.shared_keys import refuse_other_attention
from onnxbake.graphs.description.transformer import Transformer


@dataclass(frozen=True)
class Family:
    describe: Callable[[Mapping[str, Any], Weights], Transformer]
    architectures: tuple[str, ...]
    """Those of its classes in transformers that generate text."""

    standardize: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """What its config class does to the keys that all models share."""

    def __call__(self, config: Mapping[str, Any], weights: Weights) -> Transformer:
        transformer = self.describe(config, weights)
        refuse_other_attention(self.standardize(config), transformer)
        return transformer


FAMILIES = {
    "t5": Family(t5.t5, ("T5ForConditionalGeneration", "T5WithLMHeadModel")),
    "mt5": Family(t5.mt5, ("MT5ForConditionalGeneration", "T5ForConditionalGeneration")),
    "bart": Family(bart.BART, ("BartForConditionalGeneration", "BartModel")),
    "mbart": Family(bart.MBART, ("MBartForConditionalGeneration",)),
    "pegasus": Family(bart.PEGASUS, ("PegasusForConditionalGeneration",)),
    "marian": Family(bart.MARIAN, ("MarianMTModel",)),
    "m2m_100": Family(bart.nllb, ("M2M100ForConditionalGeneration",)),
    "gpt2": Family(gpt2.describe, ("GPT2LMHeadModel",)),
    "llama": Family(llama.LLAMA, ("LlamaForCausalLM",)),
    "qwen2": Family(llama.QWEN2, ("Qwen2ForCausalLM",), llama.standardize_qwen),
    "qwen3": Family(llama.QWEN3, ("Qwen3ForCausalLM",), llama.standardize_qwen),
}


def family_for(config: Mapping[str, Any]) -> Family | None:
    family = FAMILIES.get(str(config.get("model_type")))
    return family if family and set(architectures(config)) <= set(family.architectures) else None
