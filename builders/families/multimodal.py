"""The text model inside a checkpoint that also reads images."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onnxbake.builders.checkpoint.adapters.names import IMAGE_PARTS
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.errors import BakeError, warn

_TEXT_PREFIX = re.compile(r"^(model\.)?language_model\.(model\.)?")


@dataclass(frozen=True)
class Multimodal:
    """A `model_type` whose `text_config` is that of a family."""

    architecture: str
    text_type: str
    """The `model_type` of a `text_config` that names none."""

    ties_by_default: bool = True
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The keys of `text_config` that the multimodal class in transformers does not apply."""

    def text_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        text = config.get("text_config")
        if not isinstance(text, dict):
            raise BakeError("config.json has no text_config: restore the file")
        is_tied = config.get("tie_word_embeddings", self.ties_by_default)
        tying = {"tie_word_embeddings": True} if is_tied else {}
        return {"model_type": self.text_type, **text, **tying, **self.overrides}


def keep_text_model(weights: Weights) -> None:
    """Name the text model's weights as a checkpoint of it alone does, and leave out the rest."""
    weights.rename(lambda name: _TEXT_PREFIX.sub("", name))
    weights.ignore(*(f"{part}.*" for part in IMAGE_PARTS))
    cause = "this checkpoint also reads images, and only its text model is baked"
    warn(f"{cause}: the bundle is text only")


MULTIMODAL = {
    "gemma3": Multimodal(
        "Gemma3ForConditionalGeneration", "gemma3_text", overrides={"final_logit_softcapping": None}
    ),
    "lfm2_vl": Multimodal("Lfm2VlForConditionalGeneration", "lfm2"),
    "mistral3": Multimodal("Mistral3ForConditionalGeneration", "mistral"),
    "qwen3_5": Multimodal("Qwen3_5ForConditionalGeneration", "qwen3_5_text", ties_by_default=False),
}
