"""A family reads the same model from a base and its adapter as from peft's merge of the two."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
import torch

from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import family_for
from onnxbake.builders.tasks.peft_oracle import tuned_by_peft
from onnxbake.graphs.description.transformer import Weight
from tests.builders.families.test_multimodal import TYPES, with_images
from tests.support.checkpoints.adapters import CAUSAL, load_base, merged, save_adapter

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.* the bundle is text only"),
]

LINEAR = {"target_modules": "all-linear"}
OPTIONS = {
    "dora": LINEAR | {"use_dora": True, "task_type": "CAUSAL_LM"},
    "saved": LINEAR | {"modules_to_save": ["embed_tokens", "lm_head", "norm"]},
    "tokens": LINEAR | {"trainable_token_indices": [7, 2]},
    "embeddings": {"target_modules": ["embed_tokens", "lm_head"]},
}


def weights_in(part):
    if isinstance(part, Weight):
        yield part
    elif is_dataclass(part):
        yield from weights_in([getattr(part, field.name) for field in fields(part)])
    elif isinstance(part, list | tuple):
        for each in part:
            yield from weights_in(each)


def described(folder):
    checkpoint = find_checkpoint(Source(folder))
    config, weights = checkpoint.json("config.json"), Weights(checkpoint)
    transformer = family_for(config)(config, weights)
    weights.check()
    return list(weights_in(transformer))


def assert_read_like_the_merged_model(base, kind, folder, lora, saves_config=False):
    trained = save_adapter(load_base(base, kind), adapter := folder / "adapter", **lora)
    if saves_config:
        trained.config.save_pretrained(adapter)
    model = load_base(base, kind)
    if "lm_head" in lora["target_modules"]:  # peft would merge that LoRA into the embeddings too.
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    model = merged(model, adapter)
    model.save_pretrained(folder / "whole")
    for found, expected in zip(described(adapter), described(folder / "whole"), strict=True):
        np.testing.assert_allclose(found.read(), expected.read(), 1e-4, 2e-5, err_msg=found.name)
    oracle, ids = tuned_by_peft(find_checkpoint(Source(adapter)), None), torch.arange(9)[None]
    torch.testing.assert_close(oracle(ids).logits, trained(ids).logits, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("variant", ["phi3", "phi4", "gemma3", "lfm2", "qwen3.5"])
def test_a_text_model(shelf, tmp_path, variant, options):
    assert_read_like_the_merged_model(shelf.checkpoint(variant), CAUSAL, tmp_path, OPTIONS[options])


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("variant", TYPES)
def test_a_multimodal_model(shelf, tmp_path, variant, options):
    base = with_images(shelf, tmp_path / "base", variant)
    kind = "AutoModelForImageTextToText"
    assert_read_like_the_merged_model(base, kind, tmp_path, OPTIONS[options])


@pytest.mark.parametrize("saves_config", [False, True])
@pytest.mark.parametrize("options", ["dora", "saved"])
def test_a_multimodal_model_that_was_trained_as_its_text_model(
    shelf, tmp_path, options, saves_config
):
    base = with_images(shelf, tmp_path / "base", "qwen3.5")
    assert_read_like_the_merged_model(base, CAUSAL, tmp_path, OPTIONS[options], saves_config)
