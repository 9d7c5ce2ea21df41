"""What `bake` writes, and how it fails."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file

import onnxbake
from onnxbake.graphs.parameters import Parameter
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.inputs.texts import TEXTS

OUTPUTS = ["output_ids", "scores", "finish_reason", "input_ids", "truncated"]


def test_the_file_is_valid_and_describes_itself(shelf):
    model = onnx.load(shelf.path())
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 10
    assert {o.domain: o.version for o in model.opset_import} == {"": 21, "com.microsoft": 1}

    values = [*model.graph.input, *model.graph.output]
    sizes = [size.dim_param for value in values for size in value.type.tensor_type.shape.dim]
    assert all(value.doc_string for value in values)
    assert all(sizes) and len(set(sizes)) == len(sizes)

    _checksum, entry = model.metadata_props
    metadata = json.loads(entry.value)
    expected = {"format": 1, "task": "generate", "engine": "contrib", "precision": "fp32"}
    assert entry.key == "onnxbake" and expected.items() <= metadata.items()
    assert {"model", "revision", "defaults", "limits", "versions"} <= set(metadata)


@pytest.mark.parametrize(("variant", "copies"), [("t5", 1), ("v1.1", 2)])
def test_a_tied_matrix_is_stored_once_and_in_bytes_for_the_shortlist(shelf, variant, copies):
    tensors = onnx.load(shelf.path(variant)).graph.initializer
    types = sorted(tensor.data_type for tensor in tensors if sorted(tensor.dims) == [32, 168])
    assert types == [onnx.TensorProto.FLOAT] * copies + [onnx.TensorProto.INT8]


@pytest.mark.parametrize(("io", "suffix"), [("text", ""), ("bytes", "_utf8")])
def test_io_and_expose_choose_the_signature(shelf, io, suffix):
    options = {"io": io, "expose": "max_length,num_beams,top_p"}
    graph = onnx.load(shelf.path(**options)).graph
    assert [v.name for v in graph.input] == [f"text{suffix}", "max_length", "num_beams", "top_p"]
    assert [v.name for v in graph.output] == [f"output{suffix}", *OUTPUTS]
    found = shelf.bundle(**options).run(TEXTS, max_length=9, num_beams=2)
    assert found == shelf.bundle().run(TEXTS, max_length=9, num_beams=2)


def test_a_later_parameter_is_an_input_only_by_name(shelf, tmp_path, monkeypatch):
    released = shelf.bundle().parameters
    monkeypatch.setitem(PARAMETERS, "later", Parameter("later", "integer", 0, "A new one."))
    for expose, expected in {"all": released, "all,later": [*released, "later"]}.items():
        path = bake_untried(shelf.checkpoint("t5"), tmp_path / "b.onnx", expose=expose)
        assert [value.name for value in onnx.load(path).graph.input[2:]] == expected


@pytest.mark.parametrize("texts", [[], [""], TEXTS[100:130]], ids=len)
@pytest.mark.oldest
def test_raw_outputs_and_their_twins(shelf, engine, texts):
    session = onnxruntime.InferenceSession(shelf.path(search=engine))
    inputs = session.get_inputs()
    feeds = {item.name: onnxbake.tensors.empty(item.type, len(item.shape)) for item in inputs}
    feeds |= {"num_beams": np.array([3]), "num_return_sequences": np.array([2])}
    feeds |= {"text": np.array(texts, object), "max_new_tokens": np.array([9])}
    output, as_bytes, ids, scores, reasons, input_ids, truncated = session.run(None, feeds)

    rows = shelf.bundle().run(texts, num_beams=3, num_return_sequences=2, max_new_tokens=9)
    results = [result for row in rows for result in row]
    assert output.shape == scores.shape == reasons.shape == ids.shape[:2] == (len(texts), 2)
    assert truncated.shape == input_ids.shape[:1] == (len(texts),)
    assert output.ravel().tolist() == [result.output for result in results]
    assert as_bytes.tobytes() == b"".join(
        result.output.encode().ljust(as_bytes.shape[2], b"\xff") for result in results
    )
    assert ids.shape[2] == max((len(result.output_ids) for result in results), default=0)
    assert ids.ravel().tolist() == [
        token for result in results for token in (result.output_ids + [-1] * 9)[: ids.shape[2]]
    ]


def change_weights(folder):
    weights = load_file(folder / "model.safetensors")
    weights["extra.weight"] = weights.pop("decoder.final_layer_norm.weight")
    weights["encoder.final_layer_norm.weight"] = np.ones(5, np.float32)
    save_file(weights, folder / "model.safetensors")


def without(file):
    return lambda folder: (folder / file).unlink()


def writing(file, content):
    return lambda folder: (folder / file).write_text(content)


def editing(file, **changes):
    return lambda folder: edit_json(folder / f"{file}.json", **changes)


LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 242043056\n"
BROKEN = [
    (without("config.json"), "has no config.json: copy or download"),
    (
        without("model.safetensors"),
        "has no model.safetensors or pytorch_model.bin: copy or download",
    ),
    (without("spiece.model"), "has no tokenizer.json or "),
    (writing("config.json", "{"), "config.json is not valid JSON"),
    (writing("model.safetensors", LFS_POINTER), "Git LFS pointer: run `git lfs pull`"),
    (writing("spiece.model", LFS_POINTER), "spiece.model is a Git LFS pointer"),
    (writing("model.safetensors", "cut short"), "model.safetensors is damaged"),
    (lambda f: (f / "spiece.model").rename(f / "my.model"), "spiece.model|cannot load"),
    (writing("spiece.model", ""), "spiece.model is empty"),
    (editing("config", relative_attention_max_distance=16), "relative_attention_max_distance"),
    (editing("config", architectures="T5Model"), "architecture T5Model"),
    (editing("tokenizer_config", model_max_length="x"), "model_max_length"),
    (writing("tokenizer.json", "{}"), "cannot load the tokenizer"),
    (change_weights, "missing: decoder.final_layer_norm.weight; unexpected: extra.weight; wrong"),
    (editing("config", tie_word_embeddings=False), "missing: lm_head.weight"),
    (editing("config", model_type="vit", architectures=["ViTModel"]), "architecture ViTModel"),
    (editing("config", architectures=["T5EncoderModel"]), "architecture T5EncoderModel"),
    (editing("config", dense_act_fn="mish"), "the activation mish"),
    (editing("config", d_model="wide"), "d_model"),
    (editing("config", auto_map={"AutoModel": "code.Model"}, model_type="own"), "auto_map"),
    (editing("generation_config", typical_p=0.5), "typical_p=0.5 .* --set typical_p=none"),
    (
        editing("generation_config", new_trick=3, transformers_version="99.0"),
        "new_trick=3 is not supported",
    ),
    (editing("generation_config", num_beams=100), "num_beams must be from 1 to 64, not 100"),
    (editing("tokenizer_config", split_special_tokens=True), "split_special_tokens"),
]
BAD_OPTIONS = [
    ({"preset": "long"}, "no preset long: choose from short"),
    ({"expose": "beams"}, "cannot expose 'beams'"),
    ({"io": "words"}, "no --io words"),
    ({"revision": "main"}, "drop --revision"),
    ({"defaults": {"beams": 2}}, "beams cannot be set"),
    ({"defaults": {"beams": None}}, "beams cannot be set"),
    ({"defaults": {"top_p": 2}}, "top_p must be from 0 to 1"),
    ({"defaults": {"num_beams": 1.5}}, "num_beams must be from 1 to 64"),
    ({"defaults": {"eos_token_id": [1, 999]}}, "eos_token_id must be token ids from 0 to 167"),
    ({"defaults": {"stop": "a" * 300}}, "stop must be at most 64 strings"),
    ({"defaults": {"early_stopping": "soon"}}, "early_stopping must be"),
    ({"defaults": {"bos_token_id": 999}}, "bos_token_id=999 has no meaning"),
    ({"prefix": "a\udcff"}, "prefix must be text in valid UTF-8"),
    ({"defaults": {"stop": "a\udcff"}}, "stop must be"),
    ({"defaults": {"min_length": 30, "max_length": 10}}, "minimum length that is set is above"),
    ({"defaults": {"max_length": 1}}, "max_length must be at least 2"),
    ({"defaults": {"max_new_tokens": 5000}}, "--search loop"),
    ({"defaults": {"num_beams": 2, "stop": "."}}, "stop needs num_beams to be 1"),
    ({"defaults": {"num_return_sequences": 2}, "expose": "none"}, "at most num_beams"),
]


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [(d, {}, m) for d, m in BROKEN] + [(lambda _: None, o, m) for o, m in BAD_OPTIONS],
    ids=[message for _, message in BROKEN + BAD_OPTIONS],
)
def test_a_failure_is_one_line_and_keeps_the_old_file(folder, tmp_path, damage, options, message):
    output = tmp_path / "out" / "model.onnx"
    output.parent.mkdir()
    output.write_text("precious")
    damage(folder)
    with pytest.raises(onnxbake.BakeError, match=message) as caught:
        onnxbake.bake(folder, output, **options)
    assert "\n" not in str(caught.value)
    assert [(path, path.read_text()) for path in output.parent.iterdir()] == [(output, "precious")]


def test_bad_paths(folder, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for model, output, message in [
        (folder, tmp_path / "pipe", "is a device or a pipe"),
        (folder, f"{tmp_path}/new/", "is a folder: name the file"),
        (folder, folder / "model.safetensors", "named like a file of another kind"),
        (folder, tmp_path / "b.ort", "end it in .onnx"),
        (folder, tmp_path / "nowhere" / "b.onnx", "cannot write .*: choose a folder that exists"),
        (folder, tmp_path, "is a folder: name the file"),
        (folder / "config.json", tmp_path / "b.onnx", "is a file: give the folder"),
        (tmp_path / "no such folder", tmp_path / "b.onnx", "is no folder and no hub id"),
    ]:
        with pytest.raises(onnxbake.BakeError, match=message):
            onnxbake.bake(model, output)


def test_a_token_without_an_embedding_is_named(folder, tmp_path):
    edit_json(folder / "tokenizer_config.json", extra_ids=20)
    bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx", expose="none"))
    with pytest.raises(onnxbake.InputError, match="a token that the model has no embedding for"):
        bundle.run("<extra_id_0> <extra_id_19>")


@pytest.mark.oldest
def test_a_stock_session_loads_without_warnings(shelf, capfd):
    paths = [
        shelf.path(),
        shelf.path("llama", search="loop"),
        shelf.path(io="text", expose="max_length,num_beams,top_p"),
    ]
    capfd.readouterr()
    for path in paths:
        onnxruntime.InferenceSession(path)
    assert capfd.readouterr().err == ""


def test_a_sampling_default_that_cannot_apply_is_pointed_out(folder, tmp_path):
    with pytest.warns(UserWarning, match="top_p applies only when sampling"):
        onnxbake.bake(folder, tmp_path / "b.onnx", defaults={"top_p": 0.5})


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_keeps_the_old_file(folder, tmp_path, sent):
    output = tmp_path / "model.onnx"
    output.write_text("precious")
    command = [sys.executable, "-m", "onnxbake.scripts.cli", "build", folder, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        next(line for line in build.stderr if line.startswith("Building"))
        build.send_signal(sent)
        assert build.stderr.read() == "onnxbake: interrupted\n"
    assert build.returncode == 130
    assert set(tmp_path.iterdir()) == {folder, output} and output.read_text() == "precious"
