"""A bundle ships to other people, so it holds no path of the machine that baked it."""

import json
import shutil

import pytest

import onnxbake
from tests.support.checkpoints.adapters import CAUSAL, load_base, save_adapter
from tests.support.checkpoints.exports import SMALL, export, make_model
from tests.support.checkpoints.tiny import bake_untried

PRIVATE = "private-folder"
PARTS = ("base", "adapter", "tokenizer_from")


@pytest.fixture
def home(tmp_path):
    (tmp_path / PRIVATE).mkdir()
    return tmp_path / PRIVATE


def assert_no_path_in(path):
    content = path.read_bytes()
    for name in (PRIVATE, "pytest-of-", "site-packages"):
        assert name.encode() not in content


def test_a_fine_tune_with_a_schema_file_records_only_names(shelf, home):
    base, words = (shutil.copytree(shelf.checkpoint("gpt2"), home / it) for it in ("big", "words"))
    save_adapter(load_base(base, CAUSAL), home / "tuned")
    (home / "schema.json").write_text(json.dumps({"type": "boolean"}))
    options = {"features": "grammar", "defaults": {"json_schema": str(home / "schema.json")}}
    path = bake_untried(home / "tuned", home / "b.onnx", tokenizer_from=words, **options)
    assert_no_path_in(path)
    metadata = onnxbake.Bundle(path).metadata
    assert metadata["model"] == "tuned"
    assert [metadata[part]["model"] for part in PARTS] == ["big", "tuned", "words"]


@pytest.mark.parametrize("task", ["embed", "text-classification"])
def test_an_encoder(shelf, task):
    assert_no_path_in(shelf.encoder_path("bert", task))


@pytest.mark.optimum
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_exported", [False, True])
def test_an_export_of_optimum(home, is_exported):
    model = make_model(home / "own", "opt")
    source = export(model, home / "export") if is_exported else model
    assert_no_path_in(bake_untried(source, home / "b.onnx", **SMALL))
