"""The task `token-classification`, against the pipeline with each `aggregation_strategy`."""

import functools
import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
import transformers

import onnxbake
from onnxbake import BakeError, InputError, TruncationWarning
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.entities.oracle import pipeline_entities, whole_entities
from onnxbake.builders.verify import verifier_for
from tests.support.cases.encoder_cases import BUNDLES
from tests.support.cases.released_cases import FILES
from tests.support.checkpoints.tiny_encoders import WITH_HEADS, grid, mixed_texts
from tests.support.inputs.spans import CLUSTERS, GLUED
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_session import run_raw

TASK = "token-classification"
SAMPLE = ["", " ", *mixed_texts(), *GLUED, " ".join(CLUSTERS), "".join(CLUSTERS)]
OTHERS = [options for name, (_, options) in BUNDLES.items() if name.startswith("entities-")]
"""The options of the aggregations other than the default."""

each_bundle = pytest.mark.parametrize(
    ("family", "options"),
    [
        *grid(WITH_HEADS, quick=[("bert", {}), ("roberta", {"portable": True})]),
        *(("bert", options) for options in OTHERS),
        *(
            pytest.param(family, options, marks=pytest.mark.slow)
            for family in ("distilbert", "roberta", "xlm-roberta")
            for options in OTHERS
        ),
    ],
    ids=str,
)


@functools.cache
def pipeline_of(shelf, family):
    return transformers.pipeline(TASK, str(shelf.encoder(family, TASK)), device="cpu")


def approximately(entities):
    return [replace(it, score=pytest.approx(it.score, 1e-4)) for it in entities]


def plain_words(tokenizer):
    """Words of letters, but for those before which the tokenizer has a lone token for the space."""
    words = sorted(set(re.findall("[A-Za-z]+", " ".join(PROSE))))
    return [word for word in words if tokenizer.tokenize(f" {word}")[0] not in ("▁", "Ġ")]


@each_bundle
@pytest.mark.oldest
def test_plain_words_get_the_entities_of_the_pipeline(shelf, family, options):
    bundle, pipeline = shelf.encoder_bundle(family, TASK, **options), pipeline_of(shelf, family)
    aggregation, chance = options.get("aggregation", "first"), random.Random(0)
    assert bundle.metadata["aggregation"] == aggregation
    words, compared = plain_words(pipeline.tokenizer), 0
    for count in (1, 3, *[5] * 6, 40, 60, 90):
        text = " ".join(chance.choices(words, k=count))
        expected = pipeline_entities(pipeline, text, aggregation, bundle.metadata["overlap"])
        found = bundle.entities(text)
        if aggregation != "simple":
            whole = [it for it in expected if is_in_whole_words(it, text)]
            assert all(is_in_whole_words(it, text) for it in found)
            # Only at the edge of a window does the pipeline give a piece of a word.
            assert whole == expected or count > 5
            others = [it for it in found if it not in approximately(whole)]
            assert len(others) <= len(expected) - len(whole)
            found, expected = [it for it in found if it not in others], whole
        assert found == approximately(expected), text
        compared += len(found)
    assert compared > 8


def is_in_whole_words(entity, text):
    return all(" " in f" {text} "[offset : offset + 2] for offset in (entity.start, entity.end))


@each_bundle
@pytest.mark.oldest
def test_any_text_gets_the_pipelines_entities_in_whole_words(shelf, family, options):
    bundle, pipeline = shelf.encoder_bundle(family, TASK, **options), pipeline_of(shelf, family)
    assert (bundle.metadata["task"], bundle.metadata["labels"]) == (TASK, ["PER", "LOC", "MISC"])
    settings = options.get("aggregation", "first"), bundle.metadata["overlap"]
    found = bundle.entities(SAMPLE)
    for text, entities in zip(SAMPLE, found, strict=True):
        assert entities == approximately(whole_entities(pipeline, text, *settings)), text
        assert all(first.end <= second.start for first, second in pairwise(entities))
    longest = max(SAMPLE, key=len)
    assert len(pipeline.tokenizer(longest).input_ids) > 1.5 * bundle.metadata["window"]
    assert found[SAMPLE.index(longest)][-1].end > 0.95 * len(longest)
    assert len({entity.label for entities in found for entity in entities}) > 1


@each_bundle
def test_an_entity_never_cuts_a_character(shelf, family, options):
    rows = shelf.encoder_bundle(family, TASK, **options).entities(CLUSTERS)
    found = [(it.text, text) for text, row in zip(CLUSTERS, rows, strict=True) for it in row]
    assert len(found) > 2
    assert all(entity == text for entity, text in found)


def test_verify_knows_the_aggregation_of_new_and_released_bundles(shelf):
    released = onnxbake.Bundle(FILES["released-0.2-entities.onnx"], threads=1)
    bundles = [released, *(shelf.encoder_bundle("bert", TASK, **it) for it in [{}, *OTHERS])]
    texts = [PROSE[0], *GLUED, "Nobody expected.\u0301"]  # The release cuts that accent off.
    assert len({str(bundle.entities(texts)) for bundle in bundles}) == len(bundles)
    for bundle in bundles:
        verifier = verifier_for(bundle, str(shelf.encoder("bert", TASK)))
        differing = [it.text for it in verifier.compare(list(map(Sample, texts))) if it.differences]
        assert differing == (texts[-1:] if bundle is released else [])


@pytest.mark.parametrize(
    ("task", "aggregation", "message"),
    [
        (TASK, "none", "no --aggregation none: use first or max or average or simple"),
        ("rerank", "first", "has no use for --aggregation"),
    ],
)
def test_a_wrong_aggregation_is_refused_by_name(shelf, tmp_path, task, aggregation, message):
    with pytest.raises(BakeError, match=message):
        onnxbake.bake(shelf.encoder("bert", task), tmp_path / "b.onnx", aggregation=aggregation)


def test_a_text_is_cut_only_on_request(shelf):
    bundle, text = shelf.encoder_bundle("bert", TASK), "a b c d " * 40
    with pytest.warns(TruncationWarning):
        cut = bundle.entities(text, max_input_length=10)
    assert cut == bundle.entities(text[:15])
    assert cut != []
    assert run_raw(shelf.encoder_path("bert", TASK), text_utf8=text)["truncated"].tolist() == [
        False
    ]


def test_no_texts(shelf):
    assert shelf.encoder_bundle("bert", TASK).entities([]) == []


def test_too_many_windows_are_refused(shelf):
    with pytest.raises(InputError, match="must fit into 8192 windows of 48 tokens"):
        shelf.encoder_bundle("bert", TASK).entities("a " * 300_000)
