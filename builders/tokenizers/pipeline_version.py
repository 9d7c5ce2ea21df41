"""Where the tokenizers of transformers 5 would change the answers to questions.

A bundle that answers questions follows the question-answering pipeline of transformers 4.57,
whichever version bakes it.
"""

import json
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.declared import declared_class, settings_in
from onnxbake.errors import warn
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
"""The fast tokenizers of 4.57 that return no `token_type_ids`. All others return them."""


_MODEL_TYPES_WITHOUT = ("distilbert", "roberta", "xlm-roberta")
"""The question-answering families whose usual tokenizer is in `WITHOUT_TOKEN_TYPES`."""


def gives_token_types(checkpoint: Checkpoint) -> bool:
    """Whether the pipeline gives the model `token_type_ids`, which `model_input_names` decides.

    transformers 5 changed the default of that setting, and loads some checkpoints with another
    class. So the answer comes from the files, and not from the loaded tokenizer.
    """
    files = checkpoint.tokenizer_source
    names = settings_in(files, "tokenizer_config.json").get("model_input_names")
    if names is not None:
        return "token_type_ids" in names
    if name := declared_class(files):
        return name not in WITHOUT_TOKEN_TYPES
    return checkpoint.json("config.json").get("model_type") not in _MODEL_TYPES_WITHOUT


def warn_of_replaced_steps(checkpoint: Checkpoint, tokenizer: Any) -> None:
    """Warn if the loaded tokenizer has other steps than tokenizer.json.

    transformers 4.57 keeps the steps in that file, whereas 5 builds those of the tokenizer's class.
    """
    saved = settings_in(checkpoint.tokenizer_source, "tokenizer.json")
    if not saved or not hasattr(tokenizer, "backend_tokenizer"):
        return
    loaded = json.loads(tokenizer.backend_tokenizer.to_str())
    for stage in ("normalizer", "pre_tokenizer"):
        old, new = ([step["type"] for step in steps(each.get(stage))] for each in (saved, loaded))
        if old != new:
            warn(
                f"this transformers replaces the {stage} in tokenizer.json"
                f" ({', '.join(old) or 'none'}) by its own ({', '.join(new) or 'none'}), so answers"
                " can differ from the pipeline's: bake with transformers 4.57 to keep it"
            )
