"""Each merged weight equals that of peft's `merge_and_unload`, for every option of LoRA.

That merge is wrong for a LoRA on tied embeddings, which `test_ties.py` covers.
"""

import shutil
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from onnxbake.builders.checkpoint.adapters.names import plain
from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.builders.tasks.peft_oracle import tuned_by_peft
from tests.support.checkpoints.adapters import CAUSAL, SEQ2SEQ, load_base, merged, save_adapter
from tests.support.checkpoints.tiny import edit_json

BOTH = ["embed_tokens", "lm_head"]
KEPT_TIED = {"ensure_weight_tying": True}
WITHOUT_EMBEDDINGS = {"save_embedding_layers": False}


@dataclass
class Case:
    """`llama` has a head of its own, and `qwen2` has biases and a tied head."""

    variant: str
    lora: dict
    added: int = 0
    saving: dict = field(default_factory=dict)


CASES = {
    "plain": Case("llama", {}),
    "all linear": Case("qwen2", {"target_modules": "all-linear", "exclude_modules": ["up_proj"]}),
    "regex": Case("llama", {"target_modules": r".*\.1\..*_proj"}),
    "one layer": Case("llama", {"layers_to_transform": [1]}),
    "patterns": Case(
        "llama",
        {
            "rank_pattern": {"1.self_attn.q_proj": 2, "^model.layers.0.self_attn.v_proj": 7},
            "alpha_pattern": {"v_proj": 1.5, r"layers\.[0].*q_proj": 20, "proj": 99},
        },
    ),
    "rslora": Case("llama", {"use_rslora": True, "rank_pattern": {"v_proj": 9}}),
    "dora": Case("llama", {"use_dora": True, "target_modules": ["q_proj", "down_proj", *BOTH]}),
    "pickle": Case("qwen2", {"use_dora": True}, saving={"safe_serialization": False}),
    "conv1d": Case("gpt2", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True}),
    "conv1d dora": Case("gpt2", {"target_modules": ["c_proj", "wpe"], "use_dora": True}),
    "conv1d and head": Case("gpt2-scaled", {"target_modules": ["c_proj", "lm_head"]}),
    "all biases": Case("gpt2", {"bias": "all", "modules_to_save": ["ln_f"]}),
    "own biases": Case("qwen2", {"bias": "lora_only"}),
    "lora bias": Case("qwen2", {"lora_bias": True, "bias": "all"}),
    "saved modules": Case("llama", {"modules_to_save": ["norm", "mlp", "lm_head"]}),
    "saved tied head": Case("qwen2", {"modules_to_save": ["lm_head"]}),
    "saved tied embedding": Case("qwen2", {"modules_to_save": ["embed_tokens"]}),
    "saved and kept tied": Case("qwen2", {"modules_to_save": BOTH} | KEPT_TIED),
    "saved wte, not kept tied": Case("gpt2", {"modules_to_save": ["wte"]} | KEPT_TIED),
    "saved shared, not kept tied": Case("t5", {"modules_to_save": ["shared"]} | KEPT_TIED),
    "saved t5 head, kept tied": Case("t5", {"modules_to_save": ["lm_head"]} | KEPT_TIED),
    "resized": Case("llama", {}, added=3),
    "resized tied": Case("gpt2", {}, added=3),
    "shrunk": Case("qwen2", {}, added=-2),
    "resized and saved": Case("qwen2", {"modules_to_save": BOTH}, added=3),
    "resized, embedding saved": Case("qwen2", {"modules_to_save": ["embed_tokens"]}, added=3),
    "resized with lora": Case("llama", {"target_modules": ["q_proj", *BOTH]}, added=3),
    "tokens": Case("qwen2", {"trainable_token_indices": [9, 3]}),
    "tokens by layer": Case(
        "llama", {"trainable_token_indices": {"embed_tokens": [9, 3], "lm_head": [4]}}
    ),
    "tokens and resized": Case("qwen2", {"trainable_token_indices": [9, 3]}, added=2),
    "pissa": Case("llama", {"init_lora_weights": "pissa", "target_modules": "all-linear"}),
    "pissa conv1d": Case("gpt2", {"init_lora_weights": "pissa", "use_rslora": True}),
    "pissa, saved head": Case("llama", {"init_lora_weights": "pissa", "target_modules": BOTH}),
    "olora": Case("llama", {"init_lora_weights": "olora", "target_modules": "all-linear"}),
    "olora conv1d": Case("gpt2", {"init_lora_weights": "olora", "use_dora": True}),
    **{
        init: Case("llama", {"init_lora_weights": init})
        for init in ("gaussian", "orthogonal", "mica", "nora")
    },
    "t5": Case("t5", {"target_modules": ["q", "wo", "relative_attention_bias"]}),
    "t5 saved head": Case("t5", {"modules_to_save": ["lm_head"]}, added=2),
    "t5 saved shared": Case("t5", {"modules_to_save": ["shared"]}),
    "t5 untied": Case("v1.1", {"target_modules": ["lm_head"]}),
    "bart resized": Case("bart", {}, added=3),
    "marian resized": Case("marian", {"target_modules": ["q_proj"]}, added=3),
}


def assert_merged_like(model, adapter, base=None):
    """A tied name that the checkpoint leaves out stands for its first matrix of embeddings."""
    sources = [Source(base), Source(adapter)] if base else [Source(adapter)]
    checkpoint = find_checkpoint(*sources)
    found = {plain(name): tensor for name, tensor in open_weights(checkpoint).items()}
    expected = {plain(name): tensor for name, tensor in model.state_dict().items()}
    tied = next(
        found[n] for n in ("shared.weight", "embed_tokens.weight", "wte.weight") if n in found
    )
    assert {name for name in found if "vision_tower" not in name} <= expected.keys()
    for name, values in expected.items():
        if "vision_tower" in name or ("embed_positions" in name and name not in found):
            continue
        tensor = found.get(name, tied)
        assert tensor.shape == values.shape, name
        for _ in range(2):  # A second read must not merge again.
            np.testing.assert_allclose(tensor.read(), values, rtol=1e-4, atol=2e-5, err_msg=name)
    config = checkpoint.json("config.json")
    assert config.get("text_config", config)["vocab_size"] == tied.shape[0]


@pytest.mark.parametrize("name", CASES)
def test_the_weights_equal_those_of_peft(shelf, tmp_path, name):
    case = CASES[name]
    base = shelf.checkpoint(case.variant)
    kind = CAUSAL if case.variant in ("llama", "qwen2", "gpt2", "gpt2-scaled") else SEQ2SEQ
    save_adapter(load_base(base, kind, case.added), tmp_path, case.saving, **case.lora)
    assert_merged_like(merged(load_base(base, kind, case.added), tmp_path), tmp_path)


def test_new_tokens_need_only_their_own_rows(shelf, tmp_path):
    model = load_base(base := shelf.checkpoint("qwen2"), CAUSAL, added=2)
    size = model.config.vocab_size
    save_adapter(
        model, tmp_path, WITHOUT_EMBEDDINGS, trainable_token_indices=[size - 1, 5, size - 2]
    )
    assert_merged_like(merged(load_base(base, CAUSAL, added=2), tmp_path), tmp_path)


def test_a_bart_that_was_saved_without_its_head(shelf, tmp_path):
    base = shutil.copytree(shelf.checkpoint("bart"), tmp_path / "base")
    edit_json(base / "config.json", architectures=["BartModel"])
    save_adapter(load_base(base, SEQ2SEQ, added=2), tmp_path, task_type="SEQ_2_SEQ_LM")
    assert_merged_like(merged(load_base(base, SEQ2SEQ, added=2), tmp_path), tmp_path)


def test_half_precision_is_merged_in_float32(shelf, tmp_path):
    base, adapter = tmp_path / "base", tmp_path / "adapter"
    load_base(shelf.checkpoint("llama"), CAUSAL).bfloat16().save_pretrained(base)
    save_adapter(load_base(base, CAUSAL), adapter)
    file = adapter / "adapter_model.safetensors"
    save_file({name: tensor.half() for name, tensor in load_file(file).items()}, file)
    assert_merged_like(merged(load_base(base, CAUSAL), adapter), adapter)


def test_a_pickled_base_is_not_changed_by_reading_it(shelf, tmp_path):
    base = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "base")
    torch.save(load_base(base, CAUSAL).state_dict(), base / "pytorch_model.bin")
    (base / "model.safetensors").unlink()
    save_adapter(load_base(base, CAUSAL), tmp_path, WITHOUT_EMBEDDINGS, target_modules=["lm_head"])
    untied = load_base(base, CAUSAL)
    untied.lm_head.weight = torch.nn.Parameter(untied.lm_head.weight.clone())
    assert_merged_like(merged(untied, tmp_path), tmp_path)


def test_the_config_of_an_early_peft(shelf, tmp_path):
    base = shelf.checkpoint("llama")
    save_adapter(load_base(base, CAUSAL), tmp_path, {"safe_serialization": False})
    expected = merged(load_base(base, CAUSAL), tmp_path)
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 4}')
    old = {"enable_lora": None, "merge_weights": False, "bias": "none", "modules_to_save": None}
    edit_json(tmp_path / "adapter_config.json", **old, lora_alpha=6.0, task_type="CAUSAL_LM")
    assert_merged_like(expected, tmp_path, base)


@pytest.fixture(scope="module")
def multimodal(tmp_path_factory):
    """A model that reads images, its adapter, and the two merged."""
    folder = tmp_path_factory.mktemp("multimodal")
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2}
    config = transformers.Gemma3Config(
        text_config=sizes | {"vocab_size": 50, "num_key_value_heads": 1, "head_dim": 8},
        vision_config=sizes | {"image_size": 8, "patch_size": 4},
        mm_tokens_per_image=4,
    )
    kind = "AutoModelForImageTextToText"
    getattr(transformers, kind).from_config(config).save_pretrained(folder / "base")
    model = load_base(folder / "base", kind, added=2)
    saving = {"save_embedding_layers": True}
    lora = {"target_modules": ["q_proj", "patch_embedding"], "modules_to_save": ["lm_head"]}
    lora |= {"alpha_pattern": {"model.language_model.layers.0.self_attn.q_proj": 20}}
    save_adapter(model, folder / "adapter", saving, **lora)
    return folder, merged(load_base(folder / "base", kind, added=2), folder / "adapter")


@pytest.mark.parametrize("of_base", ["language_model.model.", "model.language_model."])
@pytest.mark.parametrize("of_adapter", ["language_model.model.", "model.language_model."])
def test_either_spelling_of_a_multimodal_models_text_weights(
    multimodal, tmp_path, of_base, of_adapter
):
    folder, expected = multimodal
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    for file, prefix in (("base/model", of_base), ("adapter/adapter_model", of_adapter)):
        tensors, respelled = load_file(folder / f"{file}.safetensors"), {}
        assert any("vision_tower" in name for name in tensors)
        for name, tensor in tensors.items():
            start = "base_model.model." if "adapter" in file else ""
            rest = name.partition("language_model.")[2].removeprefix("model.")
            respelled[start + prefix + rest if rest else name] = tensor
        save_file(respelled, tmp_path / f"{file}.safetensors")
    assert_merged_like(expected, tmp_path / "adapter", tmp_path / "base")


def test_a_pattern_for_a_text_only_model_matches_nothing_in_a_multimodal_one(multimodal, tmp_path):
    folder, adapter = multimodal[0], shutil.copytree(multimodal[0] / "adapter", tmp_path / "a")
    edit_json(adapter / "adapter_config.json", alpha_pattern={"model.layers.0.self_attn.q_proj": 9})
    base = load_base(folder / "base", "AutoModelForImageTextToText", added=2)
    assert_merged_like(merged(base, adapter), adapter)


def test_verify_loads_a_multimodal_model_as_it_was_trained(multimodal):
    folder, expected = multimodal
    found = tuned_by_peft(find_checkpoint(Source(folder / "adapter")), None)
    ids = torch.arange(9)[None]
    torch.testing.assert_close(found(ids).logits, expected(ids).logits, rtol=1e-3, atol=1e-3)
