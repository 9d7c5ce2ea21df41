"""The tasks `rerank` and `text-classification`, against `CrossEncoder` and the pipeline."""

import random
import shutil

import pytest
import torch
import transformers

import onnxbake
from onnxbake import BakeError, InputError
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import LABELS, WITH_HEADS, grid, mixed_texts
from tests.support.running.raw_session import run_raw
from tests.support.sentence_models import cross_encoder

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

TASK = "text-classification"
SAMPLE = ["", *mixed_texts()]
OTHERS = random.Random(0).sample(SAMPLE, len(SAMPLE))


def approx(expected):
    return pytest.approx(expected, rel=1e-4, abs=2e-5)


def changed(shelf, tmp_path, task, file="config.json", **changes):
    folder = shutil.copytree(shelf.encoder("bert", task), tmp_path / "model")
    edit_json(folder / file, **changes)
    return folder


def baked(folder, **options):
    return onnxbake.Bundle(bake_untried(folder, folder.parent / "b.onnx", **options), threads=1)


def predicted(model, queries, texts):
    return model.predict(list(zip(queries, texts, strict=True)), batch_size=1).tolist()


@pytest.mark.parametrize(("family", "options"), grid(WITH_HEADS, [("bert", {})]))
def test_scores_are_those_of_the_cross_encoder(shelf, family, options):
    bundle = shelf.encoder_bundle(family, "rerank", **options)
    model = cross_encoder(str(shelf.encoder(family, "rerank")))
    assert bundle.metadata["task"] == "rerank"
    assert bundle.rerank(OTHERS, SAMPLE) == approx(predicted(model, OTHERS, SAMPLE))
    for model.max_seq_length in (11, 12):  # A pair's room is odd, and even.
        found = bundle.rerank(OTHERS, SAMPLE, max_input_length=model.max_seq_length)
        assert found == approx(predicted(model, OTHERS, SAMPLE))


def test_a_reranker_as_the_library_saves_it(shelf, tmp_path):
    """It has its own activation and length, and cuts texts on the left."""
    folder = changed(shelf, tmp_path, "rerank", "tokenizer_config.json", truncation_side="left")
    model = cross_encoder(str(folder), max_length=15, activation_fn=torch.nn.Identity())
    model.save(str(saved := tmp_path / "saved"), create_model_card=False)
    expected = predicted(cross_encoder(str(saved)), OTHERS, SAMPLE)
    assert baked(saved).rerank(OTHERS, SAMPLE) == approx(expected)
    assert not 0 <= min(expected) <= max(expected) <= 1


def test_one_query_serves_every_text(shelf):
    path, bundle = shelf.encoder_path("bert", "rerank"), shelf.encoder_bundle("bert", "rerank")
    scores = run_raw(path, text_utf8=SAMPLE, query_utf8="the café")["scores"].tolist()
    assert scores == bundle.rerank("the café", SAMPLE)
    assert scores[3] == bundle.rerank("the café", SAMPLE[3])
    assert bundle.rerank("a", []) == []
    for queries in ([], ["a", "b"]):
        with pytest.raises(InputError, match="query must have one row, or as many as text"):
            run_raw(path, text_utf8=["a", "b", "c"], query_utf8=queries)


def assert_as_the_pipeline(bundle, folder, pairs=None, **limit):
    pipeline = transformers.pipeline(TASK, str(folder), device="cpu")
    found = bundle.classify(SAMPLE, pairs, max_input_length=limit.get("max_length"))
    for text, pair, ours in zip(SAMPLE, pairs or [None] * len(SAMPLE), found, strict=True):
        given = {"text": text, "text_pair": pair}
        (ranked,) = pipeline([given], top_k=None, truncation=True, **limit)
        assert ours.scores == approx({each["label"]: each["score"] for each in ranked})
        assert (ours.label, ours.score) == (ranked[0]["label"], approx(ranked[0]["score"]))


@pytest.mark.parametrize(
    ("family", "options"),
    grid([*WITH_HEADS, "bart"], [("bert", {}), ("roberta", {"portable": True})]),
)
@pytest.mark.oldest
def test_labels_are_those_of_the_pipeline(shelf, family, options):
    bundle, folder = shelf.encoder_bundle(family, TASK, **options), shelf.encoder(family, TASK)
    assert (bundle.metadata["task"], bundle.metadata["labels"]) == (TASK, LABELS)
    assert_as_the_pipeline(bundle, folder)
    assert_as_the_pipeline(bundle, folder, OTHERS)
    assert_as_the_pipeline(bundle, folder, OTHERS, max_length=10)


def test_bart_is_only_a_classifier_of_texts_that_end_as_its_head_expects(shelf, tmp_path):
    folder = shutil.copytree(shelf.encoder("bart", TASK), tmp_path / "model")
    for task in ("embed", "token-classification"):
        with pytest.raises(BakeError, match=f"is not supported for the task {task}") as refusal:
            baked(folder, task=task, **({"pooling": "mean"} if task == "embed" else {}))
        assert "Bart" not in str(refusal.value).partition("use a checkpoint")[2]
    edit_json(folder / "config.json", eos_token_id=0)
    with pytest.raises(BakeError, match="reads the token 0, and the tokenizer ends in another"):
        baked(folder)


@pytest.mark.parametrize(
    "problem_type",
    ["multi_label_classification", pytest.param("regression", marks=pytest.mark.slow)],
)
def test_other_problem_types(shelf, tmp_path, problem_type):
    folder = changed(shelf, tmp_path, TASK, problem_type=problem_type)
    assert_as_the_pipeline(baked(folder), folder)


@pytest.mark.parametrize(
    ("task", "changes", "options", "message"),
    [
        (TASK, {}, {"task": "rerank"}, "has 3 labels, and a reranker has one"),
        (TASK, {}, {"task": "token-classification"}, "use a checkpoint of BertForTokenClass"),
        (TASK, {}, {"tokenizer": "extensions"}, "has no --tokenizer extensions"),
        (TASK, {}, {"pooling": "cls"}, "has no use for --pooling"),
        (TASK, {"id2label": {"0": "a", "2": "b"}}, {}, "must name the labels 0, 1 and so on"),
        (TASK, {"id2label": dict.fromkeys("012", "a")}, {}, "gives two labels one name"),
        (TASK, {"id2label": {"0": "a", "1": "b"}}, {}, "wrong shape: classifier.weight"),
        ("rerank", {"sbert_ce_default_activation_function": "os.system"}, {}, "activation os.sys"),
    ],
)
def test_what_cannot_be_baked_is_named(shelf, tmp_path, task, changes, options, message):
    with pytest.raises(BakeError, match=message):
        baked(changed(shelf, tmp_path, task, **changes), **options)
