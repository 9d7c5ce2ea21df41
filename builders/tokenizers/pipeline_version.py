"""Answers follow the pipeline of transformers 4.57. This is where 5's tokenizers differ."""

import json
import warnings
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.declared import declared_class, settings_in
from onnxbake.graphs.tokenizer.description import steps

WITHOUT_TOKEN_TYPES = frozenset(
    f"{name}Tokenizer"
    for names in (
        "Bart Barthez BigBird Blenderbot Bloom Camembert CLIP CodeGen CodeLlama Cohere DistilBert",
        "DPRReader Gemma GPT2 GPTNeoX LayoutLMv3 LayoutXLM LED Llama Longformer MBart MBart50",
        "MPNet MT5 Mvp Nllb Nougat OpenAIGPT Pegasus Qwen2 Reformer RetriBert Roberta",
        "SeamlessM4T T5 Udop Whisper XGLM XLMRoberta",
    )
    for name in names.split()
)
"""The fast tokenizers of 4.57 that leave token types out. All others give them."""

_MODEL_TYPES_WITHOUT = ("distilbert", "roberta", "xlm-roberta")
"""Of the families that answer questions, those whose usual tokenizer is one of these."""


def gives_token_types(checkpoint: Checkpoint) -> bool:
    """Whether the pipeline gives the model token types. It goes by `model_input_names`.

    transformers 5 changed the default of that, and loads some checkpoints with another class, so
    the loaded tokenizer cannot be asked.
    """
    names = settings_in(checkpoint, "tokenizer_config.json").get("model_input_names")
    if names is not None:
        return "token_type_ids" in names
    if name := declared_class(checkpoint):
        return name not in WITHOUT_TOKEN_TYPES
    return checkpoint.json("config.json").get("model_type") not in _MODEL_TYPES_WITHOUT


def warn_of_replaced_steps(checkpoint: Checkpoint, tokenizer: Any) -> None:
    """4.57 keeps the steps in tokenizer.json, where 5 builds those of the tokenizer's class."""
    saved = settings_in(checkpoint, "tokenizer.json")
    if not saved or not hasattr(tokenizer, "backend_tokenizer"):
        return
    loaded = json.loads(tokenizer.backend_tokenizer.to_str())
    for stage in ("normalizer", "pre_tokenizer"):
        old, new = ([step["type"] for step in steps(each.get(stage))] for each in (saved, loaded))
        if old != new:
            warnings.warn(
                f"this transformers replaces the {stage} in tokenizer.json"
                f" ({', '.join(old) or 'none'}) by its own ({', '.join(new) or 'none'}), so answers"
                " can differ from the pipeline's: bake with transformers 4.57 to keep it",
                stacklevel=4,
            )
