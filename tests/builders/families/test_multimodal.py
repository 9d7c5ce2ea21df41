"""The text model of a checkpoint that also reads images is baked alone."""

import json
import shutil

import pytest
import torch
import transformers

import onnxbake
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, check

_VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
_VISION |= {"num_attention_heads": 2, "image_size": 32, "patch_size": 16}
TYPES = {
    "gemma3": ("gemma3", {"vision_config": _VISION, "mm_tokens_per_image": 4}),
    "mistral": (
        "mistral3",
        {"vision_config": _VISION | {"head_dim": 8}, "tie_word_embeddings": False},
    ),
    "lfm2": ("lfm2_vl", {"vision_config": _VISION, "projector_hidden_size": 16}),
    "qwen3.5": ("qwen3_5", {"vision_config": _VISION | {"depth": 1, "num_heads": 2}}),
}


def with_images(shelf, folder, variant):
    """Save the variant's model inside a multimodal one, with no generation_config.json."""
    shutil.copytree(shelf.checkpoint(variant), folder)
    text_model, (model_type, settings) = shelf.oracle(variant).model, TYPES[variant]
    text_config = json.loads((folder / "config.json").read_text()) | {"architectures": None}
    config = transformers.AutoConfig.for_model(model_type, text_config=text_config, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    model.model.language_model.load_state_dict(text_model.model.state_dict())
    model.lm_head.load_state_dict(text_model.lm_head.state_dict())
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    return folder


@pytest.mark.parametrize(
    "variant", [pytest.param(it, marks=() if it == "gemma3" else pytest.mark.slow) for it in TYPES]
)
def test_the_text_model_equals_transformers(shelf, tmp_path, variant):
    folder = with_images(shelf, tmp_path / "checkpoint", variant)
    with pytest.warns(UserWarning, match="the bundle is text only"):
        path = bake_untried(folder, tmp_path / "b.onnx", expose="max_new_tokens")
    bundle = onnxbake.Bundle(path)
    assert bundle.metadata["defaults"]["eos_token_id"] == [
        shelf.oracle(variant).tokenizer.eos_token_id
    ]
    check(bundle, Oracle(folder), PROSE[:4])

    edit_json(folder / "config.json", text_config={"model_type": "mamba"})
    with pytest.raises(onnxbake.BakeError, match="the model_type mamba in text_config"):
        onnxbake.bake(folder, tmp_path / "b.onnx")


@pytest.mark.slow
def test_a_text_model_that_was_taken_from_a_multimodal_one(shelf, tmp_path):
    folder = with_images(shelf, tmp_path / "checkpoint", "qwen3.5")
    transformers.AutoModelForCausalLM.from_pretrained(folder).save_pretrained(
        own := tmp_path / "own"
    )
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(own)
    path = bake_untried(own, tmp_path / "b.onnx", expose="max_new_tokens")
    check(onnxbake.Bundle(path), Oracle(own), PROSE[:4])
