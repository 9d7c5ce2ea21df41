"""What can be checked of exports without Optimum: the choice of files, bad files, fused graphs."""

import fnmatch
import json
import shutil
import sys

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.optimum.source import load_export
from onnxbake.builders.optimum.variants import choose, variants
from tests.support.checkpoints.exports import EOS, POSITIONS, PROMPTS, SMALL, VOCAB, make_fused
from tests.support.checkpoints.tiny import edit_json

MODEL = "onnx/model.onnx"


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    return make_fused(tmp_path_factory.mktemp("fused"))


@pytest.fixture
def export(fused, tmp_path):
    return shutil.copytree(fused, tmp_path / "my expört")


def greedy(path, ids, length):
    """Return `ids` extended to `length` by greedy search on the export itself, without a bundle."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [item.name for item in session.get_inputs()]
    ids, new, cache = list(ids), ids, [np.zeros((1, 1, 0, 16), np.float32)] * 2
    while len(ids) < length:
        feed = [np.array([new]), np.ones((1, len(ids)), np.int64), *cache]
        logits, *cache = session.run(None, dict(zip(names, feed, strict=True)))
        ids += (new := [int(logits[0, -1].argmax())])
    return ids


def edit(folder, change, **saving):
    model = onnx.load(folder / MODEL)
    change(model)
    onnx.save(model, folder / MODEL, **saving)


def node(model, op_type):
    return next(node for node in model.graph.node if node.op_type == op_type)


def with_data(folder):
    edit(folder, lambda _: None, save_as_external_data=True, location="model.onnx_data")
    return folder / "onnx/model.onnx_data"


@pytest.mark.oldest
def test_a_fused_export_from_the_hub(export, tmp_path, monkeypatch, engine):
    """The cache's files are links, and only those of the chosen variant are fetched."""
    with_data(export)
    for unwanted in ("onnx/model_q4.onnx", "onnx/config.json", "model.safetensors"):
        (export / unwanted).write_text("not to be read")
    files = [path.relative_to(export).as_posix() for path in export.rglob("*.*")]
    (snapshot := tmp_path / "commit").joinpath("onnx").mkdir(parents=True)

    def download(_name, revision, allow_patterns, ignore_patterns):
        for file in files:
            allowed, ignored = (
                any(fnmatch.fnmatch(file, pattern) for pattern in patterns)
                for patterns in (allow_patterns, ignore_patterns)
            )
            if allowed and not ignored and not (snapshot / file).exists():
                (snapshot / file).symlink_to(export / file)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: files)
    path = onnxbake.bake(
        "some/model", tmp_path / "b.onnx", variant="default", search=engine, **SMALL
    )
    assert {file.name for file in snapshot.glob("onnx/*")} == {"model.onnx", "model.onnx_data"}
    assert not (snapshot / "model.safetensors").exists()

    bundle = onnxbake.Bundle(path, threads=1)
    for (result,) in bundle.run(PROMPTS, eos_token_id=[-1]):
        expected = greedy(export / MODEL, result.input_ids, POSITIONS)
        assert result.input_ids + result.output_ids == expected
        assert len(set(result.output_ids)) > 2
    beams = {"num_beams": 3, "max_new_tokens": 5, "eos_token_id": [EOS]}
    together = [row[0].output_ids for row in bundle.run(PROMPTS, **beams)]
    assert together == [bundle.run([text], **beams)[0][0].output_ids for text in PROMPTS]
    tensors = onnx.load(path).graph.initializer
    assert sum(sorted(tensor.dims) == [32, VOCAB] for tensor in tensors) == 1


def test_a_graph_that_cannot_ignore_padding_refuses_it(export, tmp_path):
    def count_the_padding(model):
        node(model, "Sub").input[0] = "total"
        node(model, "Sub").output[0] = "highest"
        model.graph.node.append(onnx.helper.make_node("Shape", ["lengths"], ["rows"]))
        model.graph.node.append(onnx.helper.make_node("Expand", ["highest", "rows"], ["last"]))

    edit(export, count_the_padding)
    bundle = onnxbake.Bundle(onnxbake.bake(export, tmp_path / "b.onnx", **SMALL), threads=1)
    with pytest.raises(onnxbake.InputError, match=r"unequal length: send one text at a time"):
        bundle.run(PROMPTS)
    for (result,) in bundle.run(["a", "b"], max_length=9, eos_token_id=[-1]):
        assert result.input_ids + result.output_ids == greedy(export / MODEL, result.input_ids, 9)


T5 = ["encoder_model", "decoder_model", "decoder_with_past_model", "decoder_model_merged"]


@pytest.mark.parametrize(
    ("files", "variant", "expected"),
    [
        (T5, None, ["encoder_model", "decoder_model_merged"]),
        (T5[:3], None, T5[:3]),
        (T5[:2], None, T5[:2]),
        ([*T5, *(f"{name}_int8" for name in T5[:2])], "int8", [f"{n}_int8" for n in T5[:2]]),
        (["onnx/model", "onnx/model_q4", "onnx/model_q4f16"], "q4", ["onnx/model_q4"]),
        (["model_q4f16", "bundle", "other/model"], None, ["model_q4f16"]),
        (["decoder_model_merged", "model"], None, ["model"]),
        (["model", "onnx/model"], "onnx/default", ["onnx/model"]),
        (["model_q4", "model_fp16"], None, "several exports: give --variant one of fp16, q4$"),
        (["model", "onnx/model"], "default", "several exports: .* ./default, onnx/default$"),
        (["model", "model_q4"], "q8", "no variant q8: give --variant one of default, q4$"),
        (["encoder_model", "decoder_with_past_model"], None, "no decoder_model file"),
        ([], "q4", "drop --variant"),
    ],
)
def test_the_choice_of_files(files, variant, expected):
    choices = variants(f"{name}.onnx" for name in files)
    if isinstance(expected, str):
        with pytest.raises(onnxbake.BakeError, match=expected):
            choose("source", choices, variant, has_encoder=False)
    else:
        chosen = choose("source", choices, variant, has_encoder=False)
        assert [*filter(None, [chosen.encoder]), *chosen.decoders] == [
            f"{n}.onnx" for n in expected
        ]


def test_a_family_comes_before_an_export_unless_a_variant_is_given(export):
    for file in ("model.safetensors", MODEL):
        (export / file).write_text("damaged")
    for variant, file in [(None, "model.safetensors"), ("default", MODEL)]:
        with pytest.raises(onnxbake.BakeError, match=f"{file} is damaged"):
            onnxbake.bake(export, export / "b.onnx", variant=variant)


def test_an_export_is_not_quantized_again(export):
    with pytest.raises(onnxbake.BakeError, match=r"drop --precision$"):
        onnxbake.bake(export, export / "b.onnx", precision="int8")


def test_an_export_is_not_overwritten(export):
    with pytest.raises(onnxbake.BakeError, match="is a part of the export"):
        onnxbake.bake(export, export / MODEL)


def test_without_optimum_the_error_gives_the_install_command(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "optimum.exporters.onnx", None)
    (export / MODEL).unlink()
    edit_json(export / "config.json", model_type="opt", architectures=["OPTForCausalLM"])
    with pytest.raises(onnxbake.BakeError, match=r'OPTForCausalLM .* `pip install "optimum-onnx'):
        onnxbake.bake(export, export / "b.onnx")


def test_an_export_beside_weights_is_only_suggested_and_a_bundle_is_not_an_export(
    shelf, export, monkeypatch
):
    monkeypatch.setitem(sys.modules, "optimum.exporters.onnx", None)
    shutil.copy(shelf.path(), export / "model_old.onnx")
    shutil.copy(shelf.checkpoint("t5") / "model.safetensors", export)
    edit_json(export / "config.json", model_type="opt", architectures=["OPTForCausalLM"])
    with pytest.raises(onnxbake.BakeError, match=r"its own exports with --variant \(default\)"):
        onnxbake.bake(export, export / "b.onnx")


def test_longrope_ends_where_its_frequencies_would_change(export):
    rope = {"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 24}
    config = json.loads((export / "config.json").read_text()) | rope
    checkpoint = Checkpoint.find(str(export))
    files = choose("", variants(checkpoint.onnx_files()), None, has_encoder=False)
    assert load_export(checkpoint, files, config, portable=False)[0].max_positions == 24


def editing(change):
    return lambda folder: edit(folder, change)


def renaming(old, new):
    def change(model):
        for value in [*model.graph.input, *model.graph.output]:
            value.name = new if value.name == old else value.name
        for names in (names for each in model.graph.node for names in (each.input, each.output)):
            names[:] = [new if name == old else name for name in names]

    return editing(change)


def data_at(location):
    def spoil(folder):
        moved = with_data(folder).rename(folder.parent / "other.bin")
        model = onnx.load(folder / MODEL, load_external_data=False)
        for tensor in model.graph.initializer:
            for entry in tensor.external_data:
                entry.value = location.format(moved) if entry.key == "location" else entry.value
        (folder / MODEL).write_bytes(model.SerializeToString())

    return spoil


def data_behind_a_link(folder):
    data = with_data(folder)
    data.symlink_to(data.rename(folder.parent / "other.bin"))


def cut(path):
    path.write_bytes(path.read_bytes()[:-5000])


def drop_a_weight_at_opset_21(model):
    model.opset_import[0].version = 21
    model.graph.initializer.pop()


def fix_the_batch(model):
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_value = 1


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
BAD_EXPORTS = [
    (lambda f: (f / MODEL).write_text(POINTER), "model.onnx is a Git LFS pointer"),
    (lambda f: (f / MODEL).write_text("<html>Not found</html>"), "model.onnx is damaged"),
    (lambda f: cut(f / MODEL), r"model.onnx is damaged \(it is cut short\)"),
    (lambda f: with_data(f).unlink(), "has no onnx/model.onnx_data"),
    (lambda f: with_data(f).write_text(POINTER), "model.onnx_data is a Git LFS pointer"),
    (lambda f: cut(with_data(f)), "model.onnx_data is cut short"),
    (data_at("../../other.bin"), "outside its folder"),
    (data_at("{}"), "outside its folder"),
    (data_behind_a_link, "outside its folder"),
    (editing(lambda m: m.graph.initializer.pop()), "cannot be converted from opset 14 to 21"),
    (editing(drop_a_weight_at_opset_21), r"damaged \(nothing computes sin\)"),
    (editing(lambda m: m.ClearField("opset_import")), "damaged .it names no opset"),
    (editing(lambda m: setattr(node(m, "Sub"), "domain", "mine")), "mine.Sub, which a stock"),
    (editing(fix_the_batch), r"past_key_values.0.key in onnx/model.onnx has the shape \[1,"),
    (renaming("input_ids", "inputs_embeds"), "has the unknown input inputs_embeds"),
    (renaming("logits", "last_hidden_state"), "has no output logits"),
    (renaming("present.0.key", "other"), "has no output present.0.key"),
    (lambda f: edit_json(f / "config.json", is_encoder_decoder=True), "without --monolith"),
    (lambda f: edit_json(f / "config.json", architectures=["XForMaskedLM"]), "XForMaskedLM"),
    (lambda f: edit_json(f / "config.json", max_position_embeddings="x"), "max_position_emb"),
]


@pytest.mark.parametrize(("spoil", "message"), BAD_EXPORTS, ids=[case[1] for case in BAD_EXPORTS])
def test_a_bad_export_is_refused_in_one_line(export, tmp_path, spoil, message):
    spoil(export)
    with pytest.raises(onnxbake.BakeError, match=message) as caught:
        onnxbake.bake(export, tmp_path / "b.onnx")
    assert "\n" not in str(caught.value)
