"""A checkpoint that cannot be baked is refused under its true name, with a cure that works."""

import json
import shutil
import sys

import pytest

import onnxbake
from onnxbake.builders.bake import checkpoint_to_bake, task_to_bake
from onnxbake.builders.optimum.architectures import EXPORTABLE
from onnxbake.builders.options import Options
from tests.support.checkpoints.adapters import load_base
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import write_modules
from tests.support.settings import defaults_of

SMALL = {"expose": "none", "io": "bytes"}


def refusal(folder, **options):
    with pytest.raises(onnxbake.BakeError) as caught:
        onnxbake.bake(folder, folder / "b.onnx", **options)
    return str(caught.value).replace(str(folder), "")


def default_task(folder):
    return task_to_bake(checkpoint_to_bake(Options(folder, "unused.onnx")), None).name


def saved_as(source, folder, kind):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    write_modules(folder, {"pooling_mode_mean_tokens": True})
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"model_type": kind}))
    return folder


def test_a_decoder_that_was_saved_as_a_reranker_is_no_generator(shelf, tmp_path):
    folder = saved_as(shelf.checkpoint("qwen2"), tmp_path, "CrossEncoder")
    assert default_task(folder) == "rerank"
    assert refusal(folder, task="embed").endswith("drop --task")


@pytest.mark.parametrize("options", [{}, {"task": "embed"}])
@pytest.mark.parametrize("kind", ["SparseEncoder", "ColBERT"])
def test_another_kind_of_embedder_is_named(shelf, tmp_path, kind, options):
    message = refusal(saved_as(shelf.encoder("bert", "embed"), tmp_path, kind), **options)
    assert f"saved as a {kind}" in message and "--" not in message


def test_a_decoder_that_was_saved_as_an_embedder_embeds(shelf, tmp_path):
    folder = saved_as(shelf.checkpoint("qwen2"), tmp_path, "SentenceTransformer")
    assert default_task(folder) == "embed"
    assert refusal(folder, task="rerank").endswith("drop --task")


@pytest.mark.parametrize(
    ("library", "file"), [("SetFit", "config_setfit.json"), ("Model2Vec", "pipeline.skops")]
)
def test_a_classifier_on_an_embedder_embeds_only_on_request(shelf, tmp_path, library, file):
    folder = shutil.copytree(shelf.encoder("bert", "embed"), tmp_path / "setfit")
    (folder / file).write_text("{}")
    assert f"{library} classifier" in (message := refusal(folder)) and "--task embed" in message
    assert bake_untried(folder, tmp_path / "b.onnx", task="embed", **SMALL).exists()


@pytest.mark.filterwarnings("ignore:.* is assumed")
def test_a_masked_language_model_embeds_as_advised(shelf, tmp_path):
    shutil.copytree(source := shelf.encoder("bert", "text-classification"), tmp_path / "model")
    load_base(source, "AutoModelForMaskedLM").save_pretrained(tmp_path / "model")
    assert refusal(tmp_path / "model").endswith("bake it with --task embed")
    assert bake_untried(tmp_path / "model", tmp_path / "b.onnx", task="embed", **SMALL).exists()


def test_a_classifier_picks_its_task_as_advised(shelf, tmp_path):
    folder = shutil.copytree(shelf.encoder("bert", "text-classification"), tmp_path / "model")
    assert "drop --task" in refusal(folder, task="generate")
    assert default_task(folder) == "text-classification"


def test_a_model_whose_template_cannot_be_baked_embeds_without_it(shelf, tmp_path):
    folder = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content | upper }}")
    options = {"task": "embed", "pooling": "lasttoken", **SMALL}
    assert "bake with --no-chat" in refusal(folder, **options)
    assert bake_untried(folder, tmp_path / "b.onnx", chat=False, **options).exists()


@pytest.mark.parametrize("options", [{}, {"precision": "int8"}])
@pytest.mark.parametrize(
    ("model_type", "name", "more", "cause"),
    [
        (
            "speech_to_text",
            "Speech2TextForConditionalGeneration",
            {"input_feat_per_channel": 80},
            "reads speech",
        ),
        ("llava", "LlavaForConditionalGeneration", {"vision_config": {}}, "reads images"),
        ("trocr", "VisionEncoderDecoderModel", {"encoder": {"image_size": 9}}, "reads images"),
        ("mamba", "MambaForCausalLM", {}, "and Optimum no export"),
        ("deberta", "DebertaForMaskedLM", {}, "not supported for the task generate"),
        ("bert", "HF_ColBERT", {}, "not supported for the task generate"),
        ("phi3", "Phi3ForSequenceClassification", {"num_labels": 1}, "for the task rerank"),
    ],
)
def test_no_step_is_advised_that_cannot_work(
    tmp_path, monkeypatch, model_type, name, more, cause, options
):
    monkeypatch.setitem(sys.modules, "optimum", None)
    config = {"model_type": model_type, "architectures": [name], **more}
    (tmp_path / "config.json").write_text(json.dumps(config))
    message = refusal(tmp_path, **options)
    assert name in message and cause in message
    assert "pip" not in message and "--" not in message


@pytest.mark.optimum
def test_optimum_has_each_architecture_for_which_it_is_advised():
    import optimum.exporters.onnx.model_configs  # noqa: F401  It registers the types.
    import transformers
    from optimum.exporters.tasks import TasksManager

    for model_type, name in EXPORTABLE.items():
        tasks = TasksManager.get_supported_tasks_for_model_type(
            model_type, "onnx", library_name="transformers"
        )
        assert any(task.endswith("-generation-with-past") for task in tasks)
        assert getattr(transformers, name).config_class.model_type == model_type


def test_sampling_with_beams_is_refused_and_either_cure_works(folder):
    edit_json(folder / "generation_config.json", do_sample=True, num_beams=3)
    assert "--set num_beams=1 to sample, or --set do_sample=0" in refusal(folder)
    for chosen, expected in [
        ({"num_beams": 1}, (1, 1)),
        ({"do_sample": 0}, (0, 3)),
        ({"num_beams": 2}, (0, 2)),
    ]:
        baked = defaults_of(folder, defaults=chosen)
        assert (baked["do_sample"], baked["num_beams"]) == expected


def test_a_multilingual_model_bakes_without_a_target_as_advised(shelf, tmp_path):
    folder = shelf.checkpoint("nllb")
    with pytest.raises(onnxbake.BakeError, match="--set forced_bos_token_id=none"):
        defaults_of(folder)
    assert defaults_of(folder, defaults={"forced_bos_token_id": None})["forced_bos_token_id"] == -1
