"""`verify` asks transformers about the checkpoint itself, and so sees what a bake has misread."""

import shutil
from pathlib import Path

import pytest
import transformers

import onnxbake
from onnxbake.builders import verify
from onnxbake.builders.verify import verifier_for
from onnxbake.scripts import cli
from tests.graphs.tasks.test_parameters import LISTS, SAMPLING
from tests.support import RELEASED
from tests.support.checkpoints.tiny import edit_json


def differences(bundle, model=None):
    verifier = verifier_for(bundle, model and str(model))
    comparisons = list(verifier.compare(verifier.samples[:3]))
    assert len(comparisons) >= 3
    return [difference for each in comparisons for difference in each.differences]


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("t5", {"defaults": LISTS}),
        ("t5", {"defaults": SAMPLING}),
        ("t5", {"preset": "short", "expose": "none"}),
        ("qwen2", {}),
        ("marian", {"target_lang": "fra"}),
        ("nllb", {"source_lang": "fra_Latn", "target_lang": "deu_Latn"}),
    ],
    ids=str,
)
@pytest.mark.oldest
def test_a_sound_bundle_passes_with_what_the_user_set(shelf, variant, options):
    assert differences(shelf.bundle(variant, **options)) == []


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("generation_config", {"begin_suppress_tokens": list(range(2, 168, 2))}),
        ("generation_config", {"eos_token_id": list(range(1, 168, 2))}),
        ("generation_config", {"max_length": 3}),
        ("generation_config", {"do_sample": True}),
        ("generation_config", {"decoder_start_token_id": 5}),
        ("config", {"sliding_window": 2}),
        ("tokenizer_config", {"model_max_length": 6}),
    ],
    ids=str,
)
def test_a_key_that_the_bake_missed_is_a_difference(shelf, folder, file, changes):
    edit_json(folder / f"{file}.json", **changes)
    assert differences(shelf.bundle(), folder)


def test_an_adapter_that_the_bake_missed_is_a_difference(shelf, tmp_path):
    import peft

    folder = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "checkpoint")
    lora = peft.LoraConfig(target_modules=["v_proj"], lora_alpha=64, init_lora_weights=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    peft.get_peft_model(model, lora).save_pretrained(folder)
    assert differences(shelf.bundle("qwen2"), folder)


@pytest.mark.parametrize(
    ("file", "task"),
    [
        ("format_1/released-portable", "generate"),
        ("v0.2.0/released-0.2-entities", "token-classification"),
        ("v0.2.0/released-0.2-answers", "question-answering"),
    ],
)
def test_a_released_bundle_is_verified_with_a_note(shelf, capsys, monkeypatch, file, task):
    monkeypatch.setattr(cli, "_prepare_process", lambda: None)
    models = {
        "generate": lambda: shelf.checkpoint("gpt2"),
        "token-classification": lambda: shelf.encoder("bert", task),
        "question-answering": lambda: shelf.reader("bert"),
    }
    assert cli.main(["verify", f"{RELEASED / file}.onnx", "--model", str(models[task]())]) == 0
    assert "baked this bundle" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("chosen", "maximum"),
    [
        ({"max_length": None}, {"max_new_tokens": 256}),
        ({"max_new_tokens": None}, {"max_length": 60}),
        ({"min_new_tokens": 50}, {"max_length": 60}),
        ({"min_new_tokens": 70}, {"max_new_tokens": 70}),
    ],
    ids=str,
)
def test_a_length_that_the_user_set_or_dropped(shelf, tmp_path, chosen, maximum):
    folder = shutil.copytree(shelf.checkpoint("gpt2"), tmp_path / "checkpoint")
    edit_json(folder / "generation_config.json", max_length=60)
    path = onnxbake.bake(folder, tmp_path / "b.onnx", defaults=chosen, expose="none", io="bytes")
    bundle = onnxbake.Bundle(path, threads=1)
    baked = bundle.metadata["defaults"]
    assert {key: baked[key] for key in ("max_length", "max_new_tokens") if key in baked} == maximum
    assert differences(bundle) == []


@pytest.fixture
def sources(shelf, tmp_path, monkeypatch):
    """Returns the model, the adapter and the tokenizer that `verify` reads for some metadata."""
    for name in ("work", "bundles"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    bundle, found = shelf.bundle(), []
    monkeypatch.setattr(bundle, "_path", tmp_path / "bundles" / "b.onnx")
    monkeypatch.setattr(verify, "find_checkpoint", lambda *it, **_: found.append(it))
    monkeypatch.setattr(type(verify.task_of(bundle)), "verifier", lambda *_: None)

    def read(name, revision=None, given=None, **parts):
        metadata = dict.fromkeys(["adapter", "base", "tokenizer_from"])
        metadata |= {part: {"model": it, "revision": None} for part, it in parts.items()}
        metadata |= {"task": "generate", "model": name, "revision": revision}
        monkeypatch.setattr(bundle, "_metadata", metadata)
        verifier_for(bundle, **given or {})
        return [it and str(it.model).removeprefix(f"{tmp_path}/") for it in found.pop()]

    return read


def test_a_folder_is_looked_for_here_and_beside_the_bundle_and_never_on_the_hub(sources):
    with pytest.raises(onnxbake.InputError, match=r"the folder gpt2, .* with --model$"):
        sources("gpt2")
    assert sources("gpt2", "a-commit")[0] == "gpt2"
    for place in ("bundles", "work"):
        Path("..", place, "gpt2").mkdir()
        assert sources("gpt2")[0] == f"{place}/gpt2"
    assert sources("bundles")[0] == "bundles"


def test_a_released_bundles_path_is_tried_first(sources, tmp_path):
    for folder in (tmp_path / "gpt2", Path("gpt2")):
        folder.mkdir()
    assert sources(str(tmp_path / "gpt2"))[0] == "gpt2"
    assert sources("/gone/gpt2")[0] == sources(r"C:\gone\gpt2")[0] == "work/gpt2"


def test_each_part_of_a_fine_tune_has_its_flag(sources):
    parts = {"base": "big", "adapter": "tuned"}
    Path("big").mkdir()
    with pytest.raises(onnxbake.InputError, match=r"folder tuned, .* --adapter$"):
        sources("big", **parts)
    with pytest.raises(onnxbake.InputError, match=r"folder tuned, .* --model$"):
        sources("tuned", **parts)
    with pytest.raises(onnxbake.InputError, match=r"folder words, .* --tokenizer-from$"):
        sources("big", tokenizer_from="words")
    assert sources("big", given={"adapter": "x"}, **parts) == ["work/big", "x", None]
    assert sources("tuned", given={"model": "x"}, **parts) == ["x", None, None]
    Path("tuned").mkdir()
    assert sources("tuned", **parts) == ["work/big", "work/tuned", None]
    Path("big").rmdir()  # The adapter's own config then says where its base is.
    assert sources("tuned", **parts) == ["work/tuned", None, None]
