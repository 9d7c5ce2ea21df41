"""The model architectures that onnxbake builds directly from a checkpoint's weights.

A family is a function that takes config.json and the weights, and returns the dataclasses of
`graphs.description.transformer`. It adds no ONNX nodes. Start with `gpt2`, the shortest one.

`FAMILIES` lists the families that generate text, by their `model_type`. `encoders` lists those
that only read it. `rotary` reads RoPE settings, and `shared_keys` refuses unsupported config keys
that transformers applies to every model.
"""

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
    """A family that generates text. Call it to get the description of a checkpoint."""

    describe: Callable[[Mapping[str, Any], Weights], Transformer]
    architectures: tuple[str, ...]
    """The family's classes in transformers that generate text."""

    standardize: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """Rewrites the keys that all models share, as the family's config class does on loading."""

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
    """Return the family for config.json, or `None` if none has its type and architectures."""
    family = FAMILIES.get(str(config.get("model_type")))
    if family and set(architectures(config)) <= set(family.architectures):
        return family
    return None
