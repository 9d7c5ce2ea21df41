"""What sets families apart: config features, languages, and their own generation settings."""

import shutil

import numpy as np
import pytest
import torch
from transformers.models.t5.modeling_t5 import T5Attention

import onnxbake
from onnxbake.builders.families.t5 import position_buckets
from tests.support.checkpoints.tiny import ODD_ONES, POSITIONS, bake_untried, edit_json
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, check

PROMPTS = [*PROSE[:3], ""]


@pytest.mark.parametrize("variant", ODD_ONES)
def test_config_features_equal_transformers(shelf, variant):
    check(shelf.bundle(variant), shelf.oracle(variant), PROMPTS, num_beams=2)


@pytest.mark.parametrize(
    ("variant", "changes", "message"),
    [
        ("llama", {"rope_scaling": {"rope_type": "dynamic", "factor": 4}}, "rope_type dynamic"),
        ("llama", {"rope_scaling": {"type": "linear"}}, "config.json has no factor"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor=0.5"),
        ("llama", {"num_key_value_heads": 3}, "num_key_value_heads=3"),
        ("llama", {"mlp_bias": True}, "missing: layers.0.mlp.gate_proj.bias"),
        ("llama", {"hidden_size": None}, "config.json has no hidden_size"),
        ("gpt2", {"n_head": 5}, "5 heads for a width of 32"),
        ("gpt2", {"n_layer": 1}, "unexpected: h.1.attn.c_attn.bias"),
        ("bart", {"decoder_layers": 0}, "decoder_layers in config.json must be at least 1"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(shelf, tmp_path, variant, changes, message):
    folder = shutil.copytree(shelf.checkpoint(variant), tmp_path / "checkpoint")
    edit_json(folder / "config.json", **changes)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(folder, tmp_path / "b.onnx")


@pytest.mark.parametrize(
    ("variant", "source", "target", "setting"),
    [
        ("nllb", "fra_Latn", "deu_Latn", "forced_bos_token_id"),
        ("mbart50", "fr_XX", "de_DE", "forced_bos_token_id"),
        ("mbart", "fr_XX", "de_DE", "decoder_start_token_id"),
    ],
)
@pytest.mark.oldest
def test_languages_are_named_as_transformers_documents(shelf, variant, source, target, setting):
    oracle = Oracle(shelf.checkpoint(variant), src_lang=source)
    code, own = oracle.tokenizer.convert_tokens_to_ids([target, source])
    bundle = shelf.bundle(variant, source_lang=source, target_lang=target)
    check(bundle, oracle, PROMPTS, {setting: code}, num_beams=2)
    assert own in bundle.run("a")[0][0].input_ids


def test_keys_without_effect_in_transformers_are_accepted(shelf, tmp_path):
    folder = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "checkpoint")
    idle = {"attention_bias": True, "use_sliding_window": True, "sliding_window": 4}
    edit_json(folder / "config.json", **idle, auto_map={"AutoModel": "code.Model"})
    with pytest.warns(UserWarning, match="own code, which is never run"):
        path = onnxbake.bake(folder, tmp_path / "b.onnx", chat=False, expose="max_new_tokens")
    oracle = Oracle(folder)
    oracle.tokenizer.chat_template = None
    check(onnxbake.Bundle(path), oracle, PROSE[:2])


def test_the_old_key_for_a_forced_bos_applies_and_nllb_asks_for_a_language(shelf, tmp_path):
    folder = shutil.copytree(shelf.checkpoint("nllb"), tmp_path / "checkpoint")
    (folder / "generation_config.json").unlink()
    edit_json(folder / "config.json", force_bos_token_to_be_generated=True)
    with pytest.raises(onnxbake.BakeError, match="not told which language to write: bake with"):
        onnxbake.bake(folder, tmp_path / "b.onnx")
    bundle = onnxbake.Bundle(bake_untried(folder, tmp_path / "b.onnx", expose="max_length"))
    assert bundle.run("a", max_length=2)[0][0].output_ids == [Oracle(folder).tokenizer.bos_token_id]


def test_marian_takes_its_target_language_as_a_prefix(shelf):
    ((result,),) = shelf.bundle("marian", target_lang="fra").run("a", max_new_tokens=1)
    assert result.input_ids == shelf.oracle("marian").input_ids(">>fra<< a")


@pytest.mark.parametrize(
    ("variant", "options", "message"),
    [
        ("nllb", {"target_lang": "de"}, "no --target-lang de: use one of .* such as deu_Latn"),
        ("mbart", {"source_lang": "French"}, "no --source-lang French: .* fr_XX"),
        ("marian", {"source_lang": "fra"}, "no codes for --source-lang"),
        ("marian", {"target_lang": "fra", "prefix": "a"}, "--target-lang sets prefix"),
        ("gpt2", {"defaults": {"decoder_start_token_id": 5}}, "=5 has no meaning"),
        ("qwen2", {"defaults": {"max_length": 20}}, "max_length counts the prompt"),
        ("t5", {"target_lang": "de"}, "no codes for --target-lang"),
        ("t5", {"defaults": {"bad_words_ids": [[999]]}}, "bad_words_ids must hold token ids"),
        ("t5", {"defaults": {"forced_eos_token_id": "x"}}, "forced_eos_token_id must hold"),
        ("t5", {"defaults": {"renormalize_logits": 2}}, "renormalize_logits must be true or"),
    ],
)
def test_bad_languages_and_settings(shelf, tmp_path, variant, options, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(shelf.checkpoint(variant), tmp_path / "b.onnx", **options)


def test_bad_words_renormalizing_and_a_forced_eos(shelf, baked):
    """The bad words are taken from what the model would say, so that each has an effect."""
    oracle, prompts = shelf.oracle("gpt2"), PROSE[:6]
    said = [oracle.generate(text, max_new_tokens=14, min_new_tokens=14)[0][0] for text in prompts]
    words = [
        said[0][1:2],
        said[1][1:3],
        said[2][:3],
        [oracle.input_ids(prompts[3])[-1], said[3][0]],
    ]
    words.append([oracle.tokenizer.eos_token_id])
    settings = {"bad_words_ids": words, "renormalize_logits": True, "forced_eos_token_id": 9}
    bundle = baked("gpt2", defaults=settings)
    check(bundle, oracle, prompts, settings)
    check(bundle, oracle, prompts, settings, num_beams=3, repetition_penalty=1.5, max_new_tokens=6)
    with pytest.raises(onnxbake.InputError, match="suppress_tokens must not hold the forced EOS"):
        bundle.run("a", suppress_tokens=[9])


@pytest.mark.parametrize("variant", ["bart", "nllb"])
def test_input_and_output_end_at_the_last_position(shelf, baked, variant):
    """NLLB gives a typed `<pad>` no position."""
    bundle, oracle, text = baked(variant), shelf.oracle(variant), " <pad>".join(PROSE)
    limits = {"max_input_length": 999, "max_new_tokens": 999, "min_new_tokens": 999}
    ((result,),) = bundle.run(text, **limits)
    assert result.truncated and result.input_ids == oracle.input_ids(text)
    limits = {"max_length": POSITIONS, "min_length": POSITIONS}
    assert result.output_ids == oracle.generate(text, **limits)[0][0]


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize(("count", "reach"), [(32, 128), (8, 12), (64, 256), (32, 512), (16, 64)])
def test_position_buckets_equal_transformers(bidirectional, count, reach):
    offsets = np.arange(-2 * reach, 2 * reach)
    expected = T5Attention._relative_position_bucket(
        torch.tensor(offsets), bidirectional, count, reach
    )
    clipped = np.clip(offsets, -reach, reach)
    assert position_buckets(clipped, count, reach, bidirectional).tolist() == expected.tolist()
