"""Why a checkpoint that has no family cannot generate text, with a cure that works for it."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.config import architectures, name_architecture
from onnxbake.builders.families import FAMILIES, whisper
from onnxbake.builders.families.encoders import ENCODER_FAMILIES
from onnxbake.builders.tasks.task import Task, Traits
from onnxbake.errors import BakeError

USE_A_FAMILY = f"to generate text, use a checkpoint of the type {', '.join(FAMILIES)}"

_OTHER_INPUTS = {
    "speech": ("num_mel_bins", "input_feat_per_channel", "conv_stride", "audio_config"),
    "images": ("vision_config", "image_size"),
}
"""The keys of config.json by which a model shows that it reads something other than text."""

_HEADS = ("ForSequenceClassification", "ForTokenClassification")
_WITHOUT_TASK = ("Model", "ForMaskedLM", "ForPreTraining")


def refuse_other_models(config: Mapping[str, Any], task: Task) -> None:
    """A masked language model's export looks like a decoder with no cache, so names must tell."""
    if architectures(config) == [whisper.ARCHITECTURE]:
        raise BakeError(f"{name_architecture(config)} reads speech: bake it with --task transcribe")
    encoder = config.get("encoder")
    keys = {*config, *(encoder if isinstance(encoder, dict) else ())}
    for medium, signs in _OTHER_INPUTS.items():
        if keys.intersection(signs):
            problem = f"{name_architecture(config)} reads {medium}, which is not supported"
            raise BakeError(f"{problem}: {USE_A_FAMILY}")
    if not task.fits(Traits(architectures(config))):
        problem = f"{name_architecture(config)} is not supported for the task {task.name}"
        raise BakeError(f"{problem}: {_other_task(config) or USE_A_FAMILY}")


def _other_task(config: Mapping[str, Any]) -> str | None:
    """How to bake the checkpoint for another task, if one takes it."""
    family, names = ENCODER_FAMILIES.get(str(config.get("model_type"))), architectures(config)
    if family is None or len(names) != 1:
        return None
    ending = names[0].removeprefix(family.class_prefix)
    if ending in _WITHOUT_TASK:
        return "to have its embeddings, bake it with --task embed"
    if ending in _HEADS and family.has_class(ending):
        return "drop --task, and its head will pick one"
    return None
