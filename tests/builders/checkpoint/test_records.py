"""What a training tool writes for its own records stops no bake, and changes nothing."""

import shutil

import pytest

import onnxbake
from onnxbake.builders.checkpoint.adapters.settings import PeftSettings
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.newer_config import load_config
from tests.builders.test_verify import differences
from tests.support.checkpoints.adapters import CAUSAL, load_base, save_adapter
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.settings import defaults_of

NAMED = {"unsloth_version": "2026.3.4", "unsloth_fixed": True, "trained_with": "axolotl"}
"""These are known as records by their names."""

RECORDS = {
    "adapter_config.json": {
        "unsloth_training_method": "qlora",
        "use_gradient_checkpointing": "unsloth",
        "lora_dtype": "bfloat16",
        "lorap_emb_lr": 1e-6,
        "max_seq_length": 2048,
        "revision": "unsloth",
        "random_state": 3407,
    },
    "config.json": {"use_cache": False, "_name_or_path": "/content/base", "hidden_dtype": "bf16"},
    "generation_config.json": {
        "default_system": "Be kind.",
        "skip_special_tokens": True,
        "chat_format": "chatml",
        "attn_implementation": "flash_attention_2",
        "presence_penalty": 1.5,
    },
    "tokenizer_config.json": {"padding_side": "left", "split_special_tokens": False, "stride": 0},
}


@pytest.mark.filterwarnings("ignore:Unexpected keyword arguments")
def test_records_in_every_file_are_passed_over(shelf, tmp_path):
    base, adapter = shelf.checkpoint("qwen2"), tmp_path / "adapter"
    shutil.copytree(base, adapter, ignore=shutil.ignore_patterns("model.safetensors"))
    save_adapter(load_base(base, CAUSAL), adapter)
    expected = defaults_of(adapter)
    for file, records in RECORDS.items():
        edit_json(adapter / file, **records, **NAMED)
    assert defaults_of(adapter) == expected
    assert defaults_of(adapter, defaults={"chat_format": None}) == expected
    assert "revision" not in PeftSettings.read(Checkpoint.find(str(adapter))).values
    small = {"expose": "none", "io": "bytes", "defaults": {"max_new_tokens": 6}}
    assert differences(onnxbake.Bundle(bake_untried(adapter, tmp_path / "b.onnx", **small))) == []


def test_a_later_library_may_act_on_any_key_but_a_named_record(folder):
    edit_json(folder / "generation_config.json", transformers_version="99.0.0", **NAMED)
    assert defaults_of(folder)
    edit_json(folder / "generation_config.json", top_z=0.5)
    with pytest.raises(onnxbake.BakeError, match=r"top_z=0\.5 is not supported"):
        defaults_of(folder)
    assert defaults_of(folder, defaults={"top_z": None})


@pytest.mark.oldest
@pytest.mark.parametrize("key", ["top_h", "dola_layers", "speculation_type", "max_time"])
def test_a_setting_of_any_version_is_refused_under_every_version(folder, key):
    edit_json(folder / "generation_config.json", **{key: 2})
    with pytest.raises(onnxbake.BakeError, match=f"{key}=2 is not supported"):
        defaults_of(folder)


@pytest.mark.optimum
def test_a_record_in_a_config_of_transformers_5_is_passed_over(folder):
    edit_json(folder / "config.json", transformers_version="5.2.0", **NAMED)
    assert load_config(Checkpoint.find(str(folder))).model_type == "t5"
