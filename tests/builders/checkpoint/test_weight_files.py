"""Checkpoints as they come: shards, half precision, PyTorch's files, and old names and settings."""

import json
import shutil
import zipfile

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.utils.serialization import config as serialization_config

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import open_weights
from tests.support.checkpoints.tiny import edit_json
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, outcomes

BEAMS = {"num_beams": 2, "max_length": 9}


def copy(shelf, variant, tmp_path):
    folder = shutil.copytree(shelf.checkpoint(variant), tmp_path / "My Módels" / "要約 v2")
    weights = load_file(folder / "model.safetensors")
    weights = {name: tensor.clone() for name, tensor in weights.items()}
    (folder / "model.safetensors").unlink()
    return folder, weights


def run(folder, defaults=None, **parameters):
    bundle = onnxbake.Bundle(onnxbake.bake(folder, folder / "a búndle.onnx", defaults=defaults))
    return outcomes(bundle.run(PROSE[:4], **parameters))


def read(folder):
    stored = open_weights(Checkpoint.find(str(folder)))
    return {name: tensor.read().tolist() for name, tensor in stored.items()}


def test_sharded_bfloat16_weights(shelf, tmp_path):
    folder, _ = copy(shelf, "t5", tmp_path)
    model = type(shelf.oracle().model).from_pretrained(shelf.checkpoint("t5"), dtype=torch.bfloat16)
    model.save_pretrained(folder, max_shard_size="30KB")
    assert run(folder, **BEAMS) == Oracle(folder).expected(PROSE[:4], **BEAMS)


def test_pegasus_in_an_old_float16_pickle_with_its_settings_in_config_json(shelf, tmp_path):
    folder, _ = copy(shelf, "pegasus", tmp_path)
    weights = {name: x.half() for name, x in shelf.oracle("pegasus").model.state_dict().items()}
    torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    (folder / "generation_config.json").unlink()
    edit_json(folder / "config.json", **BEAMS, length_penalty=0.6, normalize_before=True)
    found = run(folder)
    save_file(weights, folder / "model.safetensors")  # transformers cannot read that format.
    assert found == Oracle(folder).expected(PROSE[:4]) and all(text for ((_, text, _),) in found)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_gives_the_values_that_torch_saved(tmp_path, zipped):
    base = torch.randn(6, 8)
    tensors = {"whole": base, "view": base[2:5, 1::3].T, "one": base[1, 2], "none": base[:0]}
    tensors |= {str(t): base.to(t) for t in (torch.half, torch.bfloat16, torch.double, torch.long)}
    tensors["parameter"] = torch.nn.Parameter(base * 2)
    tensors |= {"negated": base._neg_view(), "noted": base + 1, "repeated": base[0].expand(3, 8)}
    tensors["noted"].note = tensors["parameter"].note = "an attribute"
    tensors |= {"float8": base.to(torch.float8_e4m3fn)} if zipped else {}
    tensors["like a zip"] = torch.tensor(list(b"PK\5\6" + bytes(18)), dtype=torch.uint8)
    path = tmp_path / "pytorch_model.bin"
    torch.save(tensors, path, _use_new_zipfile_serialization=zipped)
    assert read(tmp_path) == {name: tensor.float().tolist() for name, tensor in tensors.items()}
    whole = path.read_bytes()
    for length in (1, 30, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:length])
        with pytest.raises(onnxbake.BakeError, match="is damaged"):
            read(tmp_path)


def test_a_pickle_without_checksums_or_from_a_big_endian_machine(tmp_path):
    values = torch.arange(12.0).reshape(3, 4) + 1
    tensors = {str(t): values.to(t) for t in (torch.float, torch.half, torch.bfloat16)}
    path = tmp_path / "pytorch_model.bin"
    with serialization_config.patch({"save.compute_crc32": False}):
        torch.save(tensors, path)
    assert read(tmp_path) == dict.fromkeys(tensors, values.tolist())

    torch.save(tensors, path)
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in records.items():
            archive.writestr(name, b"big" if name.endswith("byteorder") else content)
    swapped = {name: tensor.float().tolist() for name, tensor in torch.load(path).items()}
    assert read(tmp_path) == swapped and values.tolist() not in swapped.values()


def test_gpt2_in_sharded_pickles_with_no_prefix_and_its_masks(shelf, tmp_path):
    folder, weights = copy(shelf, "gpt2", tmp_path)
    weights = {name.removeprefix("transformer."): tensor for name, tensor in weights.items()}
    weights["h.0.attn.bias"] = torch.ones(1, 1, 4, 4, dtype=torch.uint8)
    files = {name: f"pytorch_model-0000{n % 2 + 1}-of-00002.bin" for n, name in enumerate(weights)}
    for file in set(files.values()):
        torch.save({n: x.bfloat16() for n, x in weights.items() if files[n] == file}, folder / file)
    index = {"metadata": {}, "weight_map": files}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert run(folder, max_new_tokens=9) == Oracle(folder).expected(PROSE[:4], max_new_tokens=9)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_runs_no_code(shelf, tmp_path, zipped):
    folder, weights = copy(shelf, "t5", tmp_path)
    for content in ({**weights, "trap": Trap(tmp_path / "sprung")}, [1], {"model": weights}):
        torch.save(content, folder / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
        with pytest.raises(onnxbake.BakeError, match="is damaged, or holds more than tensors"):
            run(folder)
    assert not (tmp_path / "sprung").exists()


def test_integer_weights_and_a_missing_shard_are_named(shelf, tmp_path):
    folder, weights = copy(shelf, "t5", tmp_path)
    index = {"weight_map": dict.fromkeys(weights, "part.safetensors")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(onnxbake.BakeError, match=r"has no part\.safetensors"):
        run(folder)
    save_file(
        weights | {"shared.weight": weights["shared.weight"].char()}, folder / "part.safetensors"
    )
    with pytest.raises(onnxbake.BakeError, match=r"quantized weights, shared.weight \(I8\)"):
        run(folder)


@pytest.mark.parametrize(
    ("name", "value", "precision"),
    [
        ("decoder.final_layer_norm.weight", torch.nan, "fp32"),
        ("shared.weight", torch.inf, "int8"),
        ("encoder.block.1.layer.0.SelfAttention.k.weight", -torch.inf, "int4"),
    ],
)
def test_a_weight_that_is_not_finite_is_named(shelf, tmp_path, name, value, precision):
    folder, weights = copy(shelf, "t5", tmp_path)
    weights[name].view(-1)[7] = value
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(onnxbake.BakeError, match=f"the weight {name} holds NaN or infinity"):
        onnxbake.bake(folder, tmp_path / "b.onnx", precision=precision, expose="none")
    assert not (tmp_path / "b.onnx").exists()


def test_two_names_for_one_weight_are_refused(shelf, tmp_path):
    folder, weights = copy(shelf, "gpt2", tmp_path)
    save_file(weights | {"ln_f.bias": torch.zeros(32)}, folder / "model.safetensors")
    with pytest.raises(onnxbake.BakeError, match=r"both ln_f\.bias and transformer\.ln_f\.bias"):
        run(folder)


def test_config_json_may_name_the_weight_file(shelf, tmp_path):
    folder, weights = copy(shelf, "t5", tmp_path)
    save_file(weights, folder / "tuned.safetensors", {"format": "pt"})
    save_file({name: -x for name, x in weights.items()}, folder / "model.safetensors")
    edit_json(folder / "config.json", transformers_weights="tuned.safetensors")
    assert run(folder, **BEAMS) == Oracle(folder).expected(PROSE[:4], **BEAMS)
    edit_json(folder / "config.json", transformers_weights="../tuned.safetensors")
    with pytest.raises(onnxbake.BakeError, match="name a safetensors file or index inside"):
        run(folder)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("adapter_config.json", "adapter_config.json has no peft_type"),
        ("shard-00001-model-00001-of-00001.safetensors", "part of a distributed checkpoint"),
    ],
)
@pytest.mark.parametrize("task", ["generate", "question-answering"])
def test_a_file_that_makes_transformers_load_another_model(shelf, tmp_path, task, file, message):
    source = shelf.checkpoint("t5") if task == "generate" else shelf.reader("bert")
    folder = shutil.copytree(source, tmp_path / "checkpoint")
    (folder / file).write_text("{}")
    for given in (None, task):
        with pytest.raises(onnxbake.BakeError, match=message):
            onnxbake.bake(folder, tmp_path / "b.onnx", task=given)


@pytest.mark.parametrize("variant", ["bart", "nllb"])
def test_a_logits_bias_may_ban_tokens_where_transformers_has_one(shelf, tmp_path, variant):
    folder, weights = copy(shelf, variant, tmp_path)
    bias = torch.zeros(1, shelf.oracle(variant).model.config.vocab_size)
    bias[0, 5::2] = -torch.inf
    save_file(weights | {"final_logits_bias": bias}, folder / "model.safetensors", {"format": "pt"})
    no_language = {"forced_bos_token_id": None} if variant == "nllb" else None
    assert run(folder, no_language, **BEAMS) == Oracle(folder).expected(PROSE[:4], **BEAMS)
