"""Whatever an adapter holds that cannot take effect stops the bake, with its name and a cure."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import onnxbake
from tests.support.checkpoints.adapters import CAUSAL, load_base, save_adapter
from tests.support.checkpoints.tiny import edit_json

QUERY = "base_model.model.model.layers.0.self_attn.q_proj"
EMBEDDING = "base_model.model.model.embed_tokens"
HEAD = "base_model.model.lm_head"
TOKENS = f"{EMBEDDING}.token_adapter.trainable_tokens_delta"


@pytest.fixture(scope="module")
def sound(shelf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    save_adapter(load_base(shelf.checkpoint("qwen2"), CAUSAL), folder, task_type="CAUSAL_LM")
    return folder


@pytest.fixture
def adapter(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "tuned")


def assert_refused(model, message, tmp_path, **options):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(model, tmp_path / "b.onnx", **options)
    assert not (tmp_path / "b.onnx").exists()


def edit_tensors(adapter, changes):
    """A shape adds a tensor of ones, and None removes a tensor."""
    file = adapter / "adapter_model.safetensors"
    tensors = load_file(file)
    tensors |= {n: torch.ones(it) if isinstance(it, tuple) else it for n, it in changes.items()}
    save_file({name: it for name, it in tensors.items() if it is not None}, file)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "IA3"}, "peft_type=IA3 .* merge it with peft's merge_and_unload"),
        ({"peft_type": "ADALORA"}, "peft_type=ADALORA in adapter_config.json is not supported"),
        ({"peft_type": "PREFIX_TUNING"}, "peft_type=PREFIX_TUNING .* cannot be merged"),
        ({"alora_invocation_tokens": [3]}, "alora_invocation_tokens .* cannot be merged"),
        ({"layer_replication": [[0, 2]]}, "layer_replication .* cannot be merged"),
        ({"peft_type": "XLORA"}, "peft_type=XLORA .* cannot be merged"),
        ({"later": 2, "peft_version": "0.99.0"}, "later in .* or remove the key"),
        ({"target_parameters": ["experts"]}, "target_parameters in adapter_config.json is not"),
        ({"use_qalora": True}, "use_qalora in adapter_config.json is not supported"),
        ({"enable_lora": [True, False]}, "enable_lora in adapter_config.json is not supported"),
        ({"use_later": True, "is_off": False}, "use_later in adapter_config.json is not supported"),
        *(
            ({"init_lora_weights": init}, f"={init} .* path_initial_model_for_weight_conversion")
            for init in ("pissa_niter_4", "loftq", "corda", "lora_ga", "later")
        ),
        ({"task_type": "LATER"}, "task_type=LATER in adapter_config.json is not supported"),
        ({"r": "4"}, "r in adapter_config.json must be of type int, not '4'"),
        ({"r": 8}, "q_proj has the rank 4 instead of 8"),
        ({"alpha_pattern": {"(": 1}}, "alpha_pattern .* must hold valid regular expressions"),
        ({"rank_pattern": {"q_proj": "4"}}, "rank_pattern .* must map names to numbers"),
        ({"target_modules": ["q_proj"]}, "v_proj is not among the target_modules"),
        ({"exclude_modules": ["v_proj"]}, "v_proj is not among the target_modules"),
        ({"layers_to_transform": 0}, r"layers\.1\..* is not among the target_modules"),
        ({"use_dora": True}, "must have a lora_magnitude_vector"),
        ({"lora_bias": True}, "has no lora_B.bias"),
        ({"trainable_token_indices": [1]}, "has no rows for its trainable_token_indices"),
        ({"modules_to_save": ["norm"]}, "lacks norm, of its modules_to_save"),
        ({"task_type": "SEQ_CLS"}, "Qwen2ForSequenceClassification, and neither it nor its base"),
        ({"base_model_name_or_path": None}, "names no base: .* build BASE --adapter .*tuned`"),
        (
            {"base_model_name_or_path": "/content/drive/qwen"},
            "is /content/drive/qwen, a folder that this machine does not have: .* BASE --adapter",
        ),
        ({"base_model_name_or_path": "../absent"}, "leads to no folder from the current one"),
        (
            {"base_model_name_or_path": "/absent/hub/models--Qwen--Qwen2-0.5B/snapshots/0a1b"},
            "onnxbake build Qwen/Qwen2-0.5B --adapter",
        ),
    ],
    ids=lambda value: str(value)[:40] if isinstance(value, dict) else "",
)
def test_a_key_of_the_config(adapter, tmp_path, changes, message):
    edit_json(adapter / "adapter_config.json", **changes)
    assert_refused(adapter, message, tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {f"{QUERY.replace('.0.', '.7.')}.lora_{n}.weight": (4, 4) for n in "AB"},
            "it changes model.layers.7.self_attn.q_proj.weight, which the base does not have",
        ),
        ({f"{QUERY}.lora_E": (4,)}, "q_proj.lora_E, which peft would not load"),
        ({f"{QUERY}.lora_A.default.weight": (4, 32)}, "would not load: save .* save_pretrained"),
        ({"base_model.model.visual.proj.weight": (4, 4)}, "visual.proj.weight, which the base"),
        ({"base_model.model.pooler.weight": (4, 4)}, "unexpected: pooler.weight"),
        ({f"{QUERY}.lora_B.weight": None}, "q_proj lacks its lora_A or its lora_B"),
        ({f"{QUERY}.lora_B.weight": (64, 4)}, r"q_proj is not for a matrix \[32, 32\]"),
        ({f"{QUERY}.lora_A.weight": (4, 32, 3)}, "q_proj is a convolution.* merge_and_unload"),
        ({f"{QUERY}.lora_B.bias": (32,)}, "q_proj has a stray lora_B.bias"),
        ({f"{QUERY}.bias": (31,)}, r"q_proj.bias is \[31\] instead of \[32\]"),
        ({f"{QUERY}.lora_B.weight": (0,)}, "holds no values"),
        ({f"{QUERY}.lora_B.weight": torch.ones(32, 4).char()}, "has a quantized weight"),
        pytest.param(
            {f"{QUERY}.lora_B.weight": torch.full((32, 4), torch.nan)},
            "q_proj.weight holds NaN",
            marks=pytest.mark.slow,
        ),
        (
            {f"{EMBEDDING}.weight": (9, 32), f"{HEAD}.weight": torch.zeros(9, 32)},
            "different values for model.embed_tokens.weight and lm_head.weight",
        ),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_tensor_that_does_not_fit(adapter, tmp_path, changes, message):
    edit_tensors(adapter, changes)
    assert_refused(adapter, message, tmp_path, expose="none", io="bytes")


def test_new_tokens_whose_rows_were_not_saved(adapter, tmp_path):
    edit_tensors(adapter, {TOKENS: (1, 32)})
    edit_json(adapter / "adapter_config.json", trainable_token_indices=[99999])
    assert_refused(adapter, "only some new rows: .* save_embedding_layers=True", tmp_path)


def test_a_resized_head_whose_embeddings_were_not_saved(shelf, tmp_path):
    model = load_base(shelf.checkpoint("llama"), CAUSAL, added=2)
    save_adapter(model, tmp_path, target_modules=["lm_head"])
    assert_refused(tmp_path, "wrong shape: embed_tokens.weight .* was resized", tmp_path)


def test_a_config_with_tokens_whose_rows_were_not_saved(shelf, adapter, tmp_path):
    shutil.copy(shelf.checkpoint("qwen2") / "config.json", adapter)
    edit_json(adapter / "config.json", vocab_size=99999)
    assert_refused(adapter, "has 99999 tokens, .* save_embedding_layers=True", tmp_path)


def test_lora_bias_on_a_layer_without_a_bias(shelf, tmp_path):
    save_adapter(load_base(shelf.checkpoint("llama"), CAUSAL), tmp_path, lora_bias=True)
    assert_refused(tmp_path, "q_proj a bias, .* train without lora_bias", tmp_path)


def test_a_training_run_names_its_last_step(sound, tmp_path):
    for step in (500, 1000):
        shutil.copytree(sound, tmp_path / f"checkpoint-{step}")
    assert_refused(tmp_path, "is a training run, .* such as checkpoint-1000", tmp_path)


def test_an_adapter_without_weights(adapter, tmp_path):
    save_file({}, adapter / "adapter_model.safetensors")
    assert_refused(adapter, "holds no values, .* save the adapter again", tmp_path)
    (adapter / "adapter_model.safetensors").unlink()
    assert_refused(adapter, "has no adapter_model.safetensors or adapter_model.bin", tmp_path)


def test_a_base_that_cannot_be_used(shelf, adapter, sound, tmp_path):
    base = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "base")
    assert_refused(base, "base has no adapter_config.json: give --adapter", tmp_path, adapter=base)
    assert_refused(sound, "has an adapter itself", tmp_path, adapter=adapter)
    assert_refused(adapter, "its own base, .* build BASE --adapter", tmp_path, adapter=adapter)
    assert_refused(adapter, "into an export: drop --variant", tmp_path, variant="q4")
    assert_refused(shelf.checkpoint("gpt2"), "does not fit .*my modèl", tmp_path, adapter=adapter)
    edit_json(base / "config.json", quantization_config={"load_in_4bit": True})
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(base))
    assert_refused(adapter, "is quantized, .* build BASE --adapter .* --precision", tmp_path)


def test_a_config_of_another_model_beside_the_adapter(adapter, tmp_path):
    (adapter / "config.json").write_text(json.dumps({"model_type": "bert"}))
    assert_refused(adapter, "is for a bert, and the base is a qwen2", tmp_path)


def test_a_chat_template_without_its_tokenizer_is_not_passed_over(adapter, tmp_path):
    (adapter / "chat_template.jinja").write_text("{{ messages[0].content }}")
    assert_refused(adapter, "tuned has no tokenizer.json .* --tokenizer-from", tmp_path)
