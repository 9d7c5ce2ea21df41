"""Which base an adapter gets from the hub. Local folders stand in for the hub's snapshots."""

import json
import shutil

import huggingface_hub
import pytest

import onnxbake
from onnxbake.builders.checkpoint.sources import Source, describe_sources, find_checkpoint


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def snapshot_download(model, revision=None, **_):
        folder = tmp_path / model / (revision or "main")
        if not folder.is_dir():
            raise OSError("not found")
        return folder

    def list_repo_files(model, revision):
        return [path.name for path in snapshot_download(model, revision).iterdir()]

    def write(model, revision="main", adapter=None, config=None):
        folder = tmp_path / model / revision
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if adapter is not None:
            settings = {"peft_type": "LORA", "base_model_name_or_path": "me/base"} | adapter
            (folder / "adapter_config.json").write_text(json.dumps(settings))
        if config is not None:
            (folder / "config.json").write_text(json.dumps(config))
            (folder / "model.safetensors").touch()

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_repo_files)
    write("me/base", config={})
    write("me/base", "v1", config={})
    return write


def base_for(*sources):
    return tuple(describe_sources(find_checkpoint(*sources))["base"].values())


def test_the_base_is_read_at_the_adapters_revision_unless_another_is_named(publish):
    publish("me/tuned", "v2", adapter={"revision": "v1"})
    tuned = Source("me/tuned", "v2")
    assert base_for(tuned) == ("me/base", "v1")
    assert base_for(Source("me/base"), tuned) == ("me/base", "v1")
    assert base_for(Source("me/base", "main"), tuned) == ("me/base", "main")
    publish("me/other", config={})
    assert base_for(Source("me/other"), tuned) == ("me/other", "main")


def test_weights_beside_an_adapter_on_the_hub_are_its_base_only_on_request(publish):
    publish("me/tuned", adapter={}, config={})
    assert base_for(Source("me/tuned")) == ("me/base", "main")
    assert base_for(Source("me/tuned"), Source("me/tuned")) == ("me/tuned", "main")


def test_a_base_that_the_hub_lacks_or_has_quantized(publish):
    publish("me/tuned", adapter={"base_model_name_or_path": "outputs/base"})
    with pytest.raises(onnxbake.BakeError, match=r"outputs/base .* build BASE --adapter me/tuned"):
        base_for(Source("me/tuned"))
    publish("me/base-unsloth-bnb-4bit", config={"quantization_config": {"load_in_4bit": True}})
    publish("me/tuned", adapter={"base_model_name_or_path": "me/base-unsloth-bnb-4bit"})
    with pytest.raises(
        onnxbake.BakeError, match=r"is quantized.* build me/base --adapter me/tuned"
    ):
        base_for(Source("me/tuned"))
