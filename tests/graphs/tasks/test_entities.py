"""The task `token-classification`, against the pipeline with `aggregation_strategy="simple"`."""

import pytest
import transformers

from onnxbake import Entity, InputError, TruncationWarning
from tests.support.raw_session import run_raw
from tests.support.tiny_encoders import WITH_HEADS, grid, mixed_texts

TASK = "token-classification"
SAMPLE = ["", " ", *mixed_texts()]
QUICK = [("bert", {}), ("roberta", {"portable": True})]


def by_pipeline(pipeline, text, stride):
    found = pipeline(text, aggregation_strategy="simple", stride=stride)
    if len(found) > 1 and found[0] is found[1]:  # It lists a first entity of no length twice.
        del found[0]
    return [
        Entity(it["entity_group"], text[start:end], pytest.approx(it["score"], 1e-4), start, end)
        for it in found
        for start, end in [(it["start"], it["end"])]
    ]


@pytest.mark.parametrize(("family", "options"), grid(WITH_HEADS, QUICK))
@pytest.mark.oldest
def test_entities_are_those_of_the_pipeline(shelf, family, options):
    bundle = shelf.encoder_bundle(family, TASK, **options)
    pipeline = transformers.pipeline(TASK, str(shelf.encoder(family, TASK)), device="cpu")
    assert (bundle.metadata["task"], bundle.metadata["labels"]) == (TASK, ["PER", "LOC", "MISC"])
    found = bundle.entities(SAMPLE)
    for text, entities in zip(SAMPLE, found, strict=True):
        assert entities == by_pipeline(pipeline, text, bundle.metadata["overlap"]), text
    longest = max(SAMPLE, key=len)
    assert len(pipeline.tokenizer(longest).input_ids) > 1.5 * bundle.metadata["window"]
    assert found[SAMPLE.index(longest)][-1].end > 0.95 * len(longest)
    assert len({entity.label for entities in found for entity in entities}) > 1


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
