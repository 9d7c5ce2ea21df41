"""The cases that the other wrappers are held to must agree with Python's calls of one text."""

import dataclasses
import warnings

import pytest

import onnxbake
from tests.support.cases import encoder_cases


def bundle_of(shelf, name):
    task, options = encoder_cases.BUNDLES[name]
    return shelf.encoder_bundle("bert", task, **options)


def flattened(result):
    """Returns the numbers and the strings of a result, in one list."""
    if dataclasses.is_dataclass(result):
        result = dataclasses.asdict(result)
    if isinstance(result, str | int | float):
        return [result]
    parts = result.items() if isinstance(result, dict) else result
    return [leaf for part in parts for leaf in flattened(part)]


@pytest.mark.parametrize("name", encoder_cases.BUNDLES)
def test_each_row_is_what_the_public_method_gives_for_its_text_alone(shelf, name):
    bundle = bundle_of(shelf, name)
    method = getattr(bundle, name.partition("-")[0])
    for title, texts, parameters in encoder_cases.calls(name):
        case = encoder_cases.outcome(bundle, texts, parameters)
        assert ("error" in case) == ("bad" in title), title
        assert case.get("truncated") or title != "cut input"
        for row, result in enumerate(case.get("results", [])):
            others = {key: column[row] for key, column in texts.items() if key != "text"}
            with warnings.catch_warnings(
                record=True, action="always", category=onnxbake.TruncationWarning
            ) as caught:
                alone = method(texts=texts["text"][row], **others, **parameters)
            alone = alone.tolist() if name == "embed" else alone
            assert flattened(result) == pytest.approx(flattened(alone), abs=1e-5), title
            assert bool(caught) == (row in case["truncated"]), title


def test_the_entities_would_show_offsets_that_a_wrapper_did_not_convert(shelf):
    texts = next(texts for title, texts, _ in encoder_cases.calls("entities") if title == "texts")
    rows = zip(texts["text"], bundle_of(shelf, "entities").entities(texts["text"]), strict=True)
    spans = [(text[: entity.start], entity.text) for text, found in rows for entity in found]
    assert any("😀" in before and "😀" in entity for before, entity in spans)
    assert any("😀" in before and {"明", "天"} & set(entity) for before, entity in spans)
