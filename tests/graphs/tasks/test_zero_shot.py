"""The task `zero-shot-classification`, against the pipeline of that name."""

import random
import shutil

import numpy as np
import pytest
import transformers

import onnxbake
from onnxbake import BakeError, BundleError, InputError
from onnxbake.builders.verify import verifier_for
from onnxbake.opening.session import open_session
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import WITH_HEADS, grid, mixed_texts
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.running.raw_session import run_raw, run_session

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

TASK = "zero-shot-classification"
LABELS = ["the café", "a", "明天 😀", "{}", " the </s> "]
BRIEF = {"hypothesis_template": "is {}."}


@pytest.fixture
def bundle(shelf):
    return shelf.encoder_bundle("bert", TASK)


def pipeline_of(folder):
    return transformers.pipeline(TASK, str(folder), device="cpu")


def assert_as_the_pipeline(bundle, pipeline, texts, labels, length=None, **parameters):
    found = bundle.classify(texts, labels=labels, max_input_length=length, **parameters)
    for text, ours in zip(texts, found, strict=True):
        expected = pipeline(text, labels, **parameters)
        scores = dict(zip(expected["labels"], expected["scores"], strict=True))
        assert ours.scores == pytest.approx(scores, rel=1e-4, abs=2e-6)
        assert list(ours.scores) == labels and ours.scores[ours.label] == ours.score
        assert ours.score == pytest.approx(expected["scores"][0], rel=1e-4)


def changed(shelf, tmp_path, file="config.json", **changes):
    folder = shutil.copytree(shelf.encoder("bert", TASK), tmp_path / "model")
    edit_json(folder / file, **changes)
    return folder


def baked(folder, **options):
    path = bake_untried(folder, folder.parent / "b.onnx", task=TASK, **options)
    return onnxbake.Bundle(path, threads=1)


@pytest.mark.parametrize(
    ("family", "options"), grid([*WITH_HEADS, "bart"], [("bert", {}), ("bart", {})])
)
def test_scores_are_those_of_the_pipeline(shelf, family, options):
    bundle = shelf.encoder_bundle(family, TASK, **options)
    pipeline, texts = pipeline_of(shelf.encoder(family, TASK)), mixed_texts()
    assert_as_the_pipeline(bundle, pipeline, texts, LABELS[:3])
    assert_as_the_pipeline(bundle, pipeline, texts[:9], LABELS, multi_label=True, **BRIEF)
    assert_as_the_pipeline(bundle, pipeline, texts[:4], ["a"], hypothesis_template="{} é😀")
    pipeline.tokenizer.model_max_length = (
        24  # The longer label has more tokens than the text keeps.
    )
    assert_as_the_pipeline(bundle, pipeline, texts, ["a", "a " * 13], 24, **BRIEF)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "bart"])
def test_on_the_shared_texts_and_a_long_one(shelf, family):
    bundle, pipeline = shelf.encoder_bundle(family, TASK), pipeline_of(shelf.encoder(family, TASK))
    texts = [*filter(None, TEXTS), " ".join(PROSE * 3)]
    for multi_label in (False, True):
        assert_as_the_pipeline(bundle, pipeline, texts, LABELS, multi_label=multi_label)


@pytest.mark.parametrize(
    "precision", ["fp32", *(pytest.param(it, marks=pytest.mark.slow) for it in ("int8", "int4"))]
)
@pytest.mark.parametrize("family", ["bert", "bart"])
def test_a_score_depends_on_neither_the_other_texts_nor_the_other_labels(shelf, family, precision):
    options = {} if precision == "fp32" else {"precision": precision}
    bundle, chance = shelf.encoder_bundle(family, TASK, **options), random.Random(0)
    texts = ["", *chance.sample(mixed_texts(), 19)]
    together = bundle.classify(texts, labels=LABELS, multi_label=True)
    for text, found in zip(texts, together, strict=True):
        label = chance.choice(LABELS)
        assert bundle.classify(text, labels=[label]).score == found.scores[label]
    assert bundle.classify(texts, labels=LABELS)[7] == bundle.classify(texts[7], labels=LABELS)


def test_many_pairs_and_texts_that_are_tokenized_apart(shelf, bundle):
    """A text of 300 kB leaves three rows in a group, and 1,200 pairs need two groups."""
    texts, labels = ["a", "the " * 75_000, "the a", "the café"], [f"a {n}" for n in range(300)]
    outputs = run_raw(shelf.encoder_path("bert", TASK), text_utf8=texts, labels_utf8=labels)
    assert outputs["truncated"].tolist() == [False, True, False, False]
    for row in (1, 3):
        alone = bundle.classify(texts[row], labels=labels)
        assert outputs["scores"][row].tolist() == list(alone.scores.values())
        assert outputs["label"][row] == alone.label


def test_a_text_counts_as_cut_if_it_is_beside_any_label(bundle):
    given = {"max_input_length": 8, "hypothesis_template": "{}"}
    with pytest.warns(onnxbake.TruncationWarning):
        bundle.classify("a a a a", labels=["a", "a a"], **given)
    with np.testing.assert_no_warnings():
        bundle.classify("a a a", labels=["a", "a a"], **given)


def test_labels_as_strings(shelf, bundle):
    session = open_session(shelf.encoder_path("bert", TASK), threads=1)[0]
    given = {"text": np.array(["the a"], object), "labels": np.array(LABELS, object)}
    outputs, expected = run_session(session, given), bundle.classify("the a", labels=iter(LABELS))
    assert outputs["scores"].tolist() == [list(expected.scores.values())]
    assert outputs["label"].tolist() == [expected.label]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"labels": None}, "labels must have at least one text"),
        ({"labels": []}, "labels must have at least one text"),
        ({"labels": "a, b"}, "labels must be a list"),
        ({"labels": ["a", 1]}, "labels must be a str or a list of str, not int"),
        ({"labels": ["a", ""]}, "labels has an empty one"),
        ({"labels": ["a", "b", "a"]}, "labels has one twice"),
        ({"labels": [*map(str, range(513))]}, "labels must be at most 512"),
        ({"labels": ["a", "b " * 300_000]}, "the longest at most 1 MiB"),
        ({"labels": ["a", "a " * 60]}, "labels must leave room for the text"),
        ({"max_input_length": 5}, "labels must leave room for the text"),
        ({"multi_label": 2}, "multi_label must be 0 or 1"),
        ({"text_pair": "a"}, "leave text_pair out"),
        *(
            ({"hypothesis_template": template}, "hypothesis_template must have {} once")
            for template in ("", "a", "{} {}", "{label}", "{0}", "{{}}", "}{", "{} {")
        ),
    ],
)
def test_a_bad_call_is_named_even_without_a_text(bundle, parameters, message):
    for texts in ([], ["a"]):
        with pytest.raises(InputError, match=message):
            bundle.classify(texts, **{"labels": ["a", "b"]} | parameters)


def test_too_many_pairs_are_refused_by_the_graph_and_split_by_the_wrapper(shelf, bundle):
    path, labels = shelf.encoder_path("bert", TASK), [*map(str, range(512))]
    with pytest.raises(InputError, match="rows x labels must be at most 8192: split the batch"):
        run_raw(path, text_utf8=["a"] * 17, labels_utf8=labels)
    found = bundle.classify(["a"] * 17, labels=labels, hypothesis_template="{}")
    assert found == [found[0]] * 17
    with pytest.raises(InputError, match="labels must be valid UTF-8"):
        run_session(open_session(path, threads=1)[0], {"labels_utf8": np.uint8([[0xC3]])})


def test_labels_need_this_task(shelf):
    with pytest.raises(BundleError, match=f"leave them out, or bake with --task {TASK}"):
        shelf.encoder_bundle("bert", "text-classification").classify("a", labels=["a"])


@pytest.mark.slow
def test_the_default_task_of_such_a_checkpoint(shelf, tmp_path):
    path = bake_untried(shelf.encoder("bert", TASK), tmp_path / "b.onnx")
    assert onnxbake.Bundle(path).metadata["task"] == "text-classification"


@pytest.mark.slow
@pytest.mark.parametrize("io", ["bytes", "text"])
def test_entailment_first_and_cutting_on_the_left(shelf, tmp_path, io):
    folder = changed(shelf, tmp_path, label2id={"ENTAILMENT": 0, "b": 1, "c": 2})
    edit_json(folder / "config.json", id2label={str(n): f"LABEL_{n}" for n in range(3)})
    edit_json(folder / "tokenizer_config.json", truncation_side="left")
    texts = [text for text in mixed_texts() if "\0" not in text]
    bundle, pipeline = baked(folder, io=io), pipeline_of(folder)
    assert_as_the_pipeline(bundle, pipeline, texts, LABELS, multi_label=True)


@pytest.mark.slow
def test_baked_defaults_and_entailment_that_only_id2label_names(shelf, tmp_path):
    folder = changed(shelf, tmp_path, label2id={f"LABEL_{n}": n for n in range(3)})
    bundle = baked(folder, expose="none", defaults={"multi_label": 1, **BRIEF})
    expected = shelf.encoder_bundle("bert", TASK).classify(
        "a", None, labels=LABELS, **BRIEF, multi_label=1
    )
    assert bundle.classify("a", labels=LABELS) == expected
    verifier = verifier_for(bundle, str(folder), None, None)
    assert not any(it.differences for it in verifier.compare(verifier.samples))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"id2label": dict(zip("012", "abc", strict=True)), "label2id": {}},
            "has the classes a, b",
        ),
        ({"id2label": {"0": "entailment"}, "label2id": {}}, "needs entailment and another"),
        ({"label2id": {"entailment": 2}}, "must agree on one class for entailment"),
    ],
)
def test_a_model_without_a_class_for_entailment_is_refused(shelf, tmp_path, changes, message):
    with pytest.raises(BakeError, match=message):
        baked(changed(shelf, tmp_path, **changes))
