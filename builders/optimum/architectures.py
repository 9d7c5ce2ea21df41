"""The architectures without a family that optimum-onnx 0.1 exports, and that a bundle can run.

With this list, nobody is told to install Optimum for a model that it would then fail on.
"""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.config import architectures

EXPORTABLE = {
    "arcee": "ArceeForCausalLM",
    "bigbird_pegasus": "BigBirdPegasusForConditionalGeneration",
    "blenderbot": "BlenderbotForConditionalGeneration",
    "blenderbot-small": "BlenderbotSmallForConditionalGeneration",
    "bloom": "BloomForCausalLM",
    "codegen": "CodeGenForCausalLM",
    "cohere": "CohereForCausalLM",
    "deepseek_v3": "DeepseekV3ForCausalLM",
    "falcon": "FalconForCausalLM",
    "gemma": "GemmaForCausalLM",
    "glm": "GlmForCausalLM",
    "gpt_neo": "GPTNeoForCausalLM",
    "gpt_neox": "GPTNeoXForCausalLM",
    "gpt_oss": "GptOssForCausalLM",
    "gptj": "GPTJForCausalLM",
    "helium": "HeliumForCausalLM",
    "longt5": "LongT5ForConditionalGeneration",
    "mpt": "MptForCausalLM",
    "nemotron": "NemotronForCausalLM",
    "olmo": "OlmoForCausalLM",
    "olmo2": "Olmo2ForCausalLM",
    "opt": "OPTForCausalLM",
    "phi": "PhiForCausalLM",
    "qwen3_moe": "Qwen3MoeForCausalLM",
    "stablelm": "StableLmForCausalLM",
}
"""The class for each `model_type`."""


def is_exportable(config: Mapping[str, Any]) -> bool:
    """A checkpoint that once had its own code may spell the class otherwise, as MPT's does."""
    known = EXPORTABLE.get(str(config.get("model_type")), "")
    return [name.lower() for name in architectures(config)] == [known.lower()]
