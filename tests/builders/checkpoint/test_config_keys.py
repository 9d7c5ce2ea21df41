"""Each key of a config that transformers acts on takes effect or is refused."""

import contextlib
import dataclasses
import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers

import onnxbake
from onnxbake.builders.families import (
    bart,
    bert,
    deberta,
    gemma,
    gpt2,
    granite,
    granite4,
    gte,
    lfm2,
    llama,
    modernbert,
    qwen,
    qwen3_5,
    smollm3,
    t5,
)
from tests.support.checkpoints.tiny import DERIVED, POSITIONS, VARIANTS, edit_json
from tests.support.checkpoints.tiny_encoders import WITH_HEADS
from tests.support.checkpoints.tiny_readers import FAMILIES as READERS
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, check, outcomes

BRIEF = {"expose": "max_new_tokens", "search": "loop", "io": "bytes"}
REFUSED = [
    ("llama", {"sliding_window": 4}),
    ("gpt2", {"sliding_window": 4}),
    ("t5", {"sliding_window": 4096}),
    ("gemma3", {"use_bidirectional_attention": True}),
    ("gemma3", {"partial_rotary_factor": 0.5}),
    ("gemma3", {"layer_types": ["full_attention", "chunked_attention"]}),
    ("phi4", {"layer_types": ["full_attention"] * 2}),
    ("llama", {"attention_chunk_size": 4}),
    ("qwen3", {"layer_types": ["sliding_attention"] * 2}),
    ("llama", {"kv_sharing_modes": ["own", "reuse"]}),
    ("llama", {"num_kv_shared_layers": 1}),
    ("llama", {"per_layer_config": {"1": {"rms_norm_eps": 1}}}),
    ("llama", {"partial_rotary_factor": 0.5}),
    ("gpt2", {"is_causal": False}),
    ("bart", {"is_causal": True}),
    ("distilbert", {"is_causal": True}),
    ("gpt2", {"is_encoder_decoder": True}),
    ("t5", {"is_encoder_decoder": False}),
    ("t5", {"tie_encoder_decoder": True}),
    ("gpt2", {"add_cross_attention": True}),
    ("bert", {"is_decoder": True}),
    ("bert", {"position_embedding_type": "relative_key"}),
    ("mpnet", {"relative_attention_num_buckets": 16}),
    ("modernbert", {"is_causal": True}),
    ("modernbert", {"head_dim": 2}),
    ("modernbert", {"rope_theta": 5.0}),
    ("modernbert", {"sliding_window": 2}),
    ("deberta-v2", {"embedding_size": 16}),
    ("deberta-v2", {"attention_head_size": 2}),
    ("deberta-v2", {"conv_groups": 2}),
    ("deberta-v2", {"conv_kernel_size": 2}),
    ("deberta-v2", {"position_buckets": 7}),
    ("gte", {"logn_attention_scale": True}),
    ("nomic_bert", {"moe_every_n_layers": 2}),
    ("nomic_bert", {"rotary_emb_base": 10000}),
    ("granite4", {"layer_types": ["attention", "mamba"]}),
    ("granite4", {"num_local_experts": 4}),
    ("granite4", {"layers_block_type": ["mamba"] * 2}),
    ("bert", {"pruned_heads": {"0": [1]}}),
    ("qwen3", {"quantization_config": {"bits": 4}}),
    ("llama", {"fusion_config": {"patch_embeddings": True}}),
    ("llama", {"text_config": {"vocab_size": 9}}),
    ("llama", {"configuration_files": ["config.4.0.0.json"]}),
]
HONOURED_ELSEWHERE = {
    *("pos_att_type", "pooler_hidden_size"),
    *("rope_parameters", "rope_scaling", "rope_theta", "transformers_weights"),
    *("original_max_position_embeddings", "architectures", "auto_map", "no_rope_layers"),
}
WITHOUT_EFFECT = {
    # Training, and the first values of weights that are then loaded.
    *("attention_dropout", "dropout", "dropout_rate", "activation_dropout", "attn_pdrop"),
    *("embd_pdrop", "resid_pdrop", "encoder_layerdrop", "decoder_layerdrop", "qa_dropout"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "gradient_checkpointing"),
    *("classifier_dropout", "seq_classif_dropout", "embedding_dropout", "mlp_dropout"),
    *("cls_dropout", "pooler_dropout", "router_aux_loss_coef", "output_router_logits"),
    "num_experts_per_tok",  # No family has experts.
    *("initializer_cutoff_factor", "deterministic_flash_attn", "reference_compile"),
    *("initializer_range", "initializer_factor", "init_std", "sinusoidal_pos_embds"),
    # How the same numbers are computed, and what is returned beside them.
    *("use_cache", "dtype", "chunk_size_feed_forward", "reorder_and_upcast_attn", "torchscript"),
    *("return_dict", "output_attentions", "output_hidden_states", "tie_last_hidden_states"),
    *("distributed_config", "base_model_tp_plan", "base_model_pp_plan", "base_model_ep_plan"),
    *("output_cross_attentions", "number_of_conv_states"),
    # Asked of every model, and used only by those that have such a part.
    *("vision_aspect_ratio", "vision_feature_layer", "vision_feature_select_strategy"),
    *("max_position_embeddings", "tie_word_embeddings"),
    # Read before config.json can replace it, and read by the tokenizer, which we load the same way.
    *("default_theta", "model_name"),
    # `generate` has these from the generation config, and is given an attention mask.
    *("pad_token_id", "bos_token_id", "eos_token_id", "sep_token_id"),
}
"""Keys that transformers reads and that change no token, each checked against its source."""

CONFIGS = {"gpt2": gpt2.Config, "distilbert": bert.DistilConfig, "modernbert": modernbert.Config}
CONFIGS |= dict.fromkeys(["t5", "mt5"], t5.Config)
CONFIGS |= dict.fromkeys(["bart", "mbart", "pegasus", "marian", "m2m_100"], bart.Config)
CONFIGS |= dict.fromkeys(["llama", "mistral", "ministral", "phi3"], llama.Config)
CONFIGS |= dict.fromkeys(["qwen2", "qwen3"], qwen.Config)
CONFIGS |= dict.fromkeys(["gemma2", "gemma3_text"], gemma.Config)
CONFIGS |= {"granite": granite.Config, "lfm2": lfm2.Config, "smollm3": smollm3.Config}
CONFIGS |= {"qwen3_5_text": qwen3_5.Config, "granitemoehybrid": granite4.Config}
CONFIGS |= {"deberta-v2": deberta.Config, "gte": gte.Config, "nomic_bert": gte.Config}
CONFIGS |= dict.fromkeys(["bert", "roberta", "xlm-roberta", "mpnet"], bert.Config)


def source(shelf, name):
    if name in WITH_HEADS and name not in READERS:
        return shelf.encoder(name, "text-classification")
    return shelf.reader(name) if name in READERS else shelf.checkpoint(name)


def changed(shelf, tmp_path, name, **changes):
    folder = shutil.copytree(source(shelf, name), tmp_path / "checkpoint")
    edit_json(folder / "config.json", **changes)
    return folder


@contextlib.contextmanager
def keys_read_by_transformers():
    """Collects what code outside the config classes asks a config for, be it there or not."""
    keys, base = set(), transformers.PretrainedConfig
    original = base.__getattribute__

    def recording(config, key):
        caller = sys._getframe(1)
        while caller.f_code.co_name == "__getattribute__":
            caller = caller.f_back
        file, of_class = Path(caller.f_code.co_filename), getattr(type(config), key, None)
        is_data = isinstance(of_class, int | float | None) and not key.startswith("_")
        if is_data and "transformers" in file.parts and "configuration_" not in file.name:
            keys.add(key)
        return original(config, key)

    with mock.patch.object(base, "__getattribute__", recording):
        yield keys


@pytest.mark.parametrize(
    "name", [*VARIANTS, *READERS, *(pytest.param(it, marks=pytest.mark.slow) for it in DERIVED)]
)
@pytest.mark.oldest
def test_transformers_reads_no_key_that_is_unknown_here(shelf, name):
    """This fails when a new version of transformers reads one more. Honour it, or refuse it."""
    folder, ids = source(shelf, name), torch.tensor([[5, 6, 7]])
    with keys_read_by_transformers() as keys:
        if name in READERS:
            model = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
            model(ids)
        else:
            model = Oracle(folder).model
            model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=2, num_beams=2)
    assert_known(keys, model)


@pytest.mark.parametrize("family", WITH_HEADS)
@pytest.mark.oldest
def test_a_classifier_reads_no_key_that_is_unknown_here(shelf, family):
    folder = shelf.encoder(family, "text-classification")
    with keys_read_by_transformers() as keys:
        for kind in ("Token", "Sequence"):
            model = getattr(transformers, f"AutoModelFor{kind}Classification").from_pretrained(
                folder
            )
            model(torch.tensor([[5, 6, 7]]))
    assert_known(keys, model)


def assert_known(keys, model):
    ours = CONFIGS[model.config.model_type]
    aliases = getattr(ours, "attribute_map", {})
    types = {name: variant.model_type for name, variant in DERIVED.items()}
    own = (changes for name, changes in REFUSED if types.get(name, name) == model.config.model_type)
    refused = {key for changes in own for key in changes}
    assert {alias for alias, _ in model.config.attribute_map.items() - aliases.items()} <= refused
    known = {*(field.name for field in dataclasses.fields(ours)), *aliases}
    known |= {key for _, changes in REFUSED for key in changes}
    assert "vocab_size" in keys
    unknown = keys - known - HONOURED_ELSEWHERE - WITHOUT_EFFECT
    assert not unknown, " ".join(sorted(unknown))


@pytest.mark.parametrize(("name", "changes"), REFUSED, ids=str)
def test_a_key_that_is_not_implemented_is_refused_by_name(shelf, tmp_path, name, changes):
    with pytest.raises(onnxbake.BakeError, match=next(iter(changes))):
        onnxbake.bake(changed(shelf, tmp_path, name, **changes), tmp_path / "b.onnx")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("gpt2", {"num_attention_heads": 2, "sliding_window": POSITIONS}),
        ("bart", {"num_attention_heads": 2, "share_encoder_decoder_embeddings": False}),
        ("mt5", {"scale_decoder_outputs": True, "num_layers": 1, "num_hidden_layers": 3}),
        ("llama", {"original_max_position_embeddings": 8, "use_sliding_window": True}),
    ],
    ids=str,
)
def test_aliases_and_stray_keys_act_as_in_transformers(shelf, tmp_path, name, changes):
    folder = changed(shelf, tmp_path, name, **changes)
    beams = {"num_beams": 2}  # Their scores show a change that leaves the tokens alone.
    path = onnxbake.bake(folder, tmp_path / "b.onnx", defaults=beams, **BRIEF)
    check(onnxbake.Bundle(path), Oracle(folder), PROSE[:4], beams)


def test_without_its_own_file_every_generation_setting_comes_from_config_json(shelf, tmp_path):
    ignored = {"seed": 1, "max_input_length": 4, "stop": "e"}
    folder = changed(shelf, tmp_path, "t5", **ignored, max_new_tokens=9, stop_strings=["t"])
    (folder / "generation_config.json").unlink()
    bundle, oracle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx")), Oracle(folder)
    assert "seed" not in bundle.metadata["defaults"]
    for text, (result,) in zip(PROSE[:4], bundle.run(PROSE[:4]), strict=True):
        ids = torch.tensor([oracle.input_ids(text)])
        assert (
            result.output_ids
            == oracle.model.generate(ids, tokenizer=oracle.tokenizer)[0, 1:].tolist()
        )

    edit_json(folder / "config.json", max_time=1.5)
    with pytest.raises(onnxbake.BakeError, match=r"max_time=1\.5 is not supported"):
        onnxbake.bake(folder, tmp_path / "b.onnx")


def test_with_its_own_file_no_generation_setting_comes_from_config_json(shelf, tmp_path):
    folder = changed(shelf, tmp_path, "bart", num_beams=3, decoder_start_token_id=7)
    own = {"bos_token_id": 0, "eos_token_id": 2, "max_length": 9, "max_input_length": 3}
    own["force_bos_token_to_be_generated"] = True
    (folder / "generation_config.json").write_text(json.dumps(own))
    with pytest.warns(UserWarning, match="max_input_length in generation_config.json is left out"):
        bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx", **BRIEF))
    assert outcomes(bundle.run(PROSE[:4])) == Oracle(folder).expected(PROSE[:4])


@pytest.mark.parametrize("setting", [{"cache_implementation": "quantized"}, {"is_assistant": True}])
def test_a_way_of_working_that_changes_tokens_is_refused(folder, tmp_path, setting):
    edit_json(folder / "generation_config.json", **setting)
    with pytest.raises(onnxbake.BakeError, match=f"{next(iter(setting))}=.* is not supported"):
        onnxbake.bake(folder, tmp_path / "b.onnx")
