"""The benchmark of the interfaces compares calls that do the same work, and judges them rightly."""

import pytest

import onnxbake
from benchmarks.interfaces.cases import METHODS, Case, Pair
from benchmarks.interfaces.raw import Raw
from benchmarks.interfaces.report import is_within_limit
from tests.support import ROOT

RELEASED = ROOT / "tests" / "released" / "v0.2.0"
TEXTS = ["the café 😀 in the town", "a"]


@pytest.mark.parametrize(
    ("raw", "wrapped", "is_within"),
    [(0.2, 0.29, True), (0.2, 0.31, False), (10, 10.9, True), (10, 11.1, False)],
)
def test_the_limit_is_a_share_or_a_time_and_one_slow_call_does_not_count(raw, wrapped, is_within):
    pair = Pair("Python", Case("", "embed", ""), [raw, raw, 500], [wrapped, wrapped, 900])
    assert is_within_limit(pair) == is_within


def test_a_raw_call_gives_what_the_wrapper_does():
    path = RELEASED / "released-0.2-classify.onnx"
    labels, scores = Raw(str(path), {}, METHODS["classify"].outputs).call({"text": TEXTS})
    expected = [(it.label, it.score) for it in onnxbake.Bundle(path).classify(TEXTS)]
    assert [*zip(labels, scores.max(1).tolist(), strict=True)] == expected


def test_a_raw_stream_gives_what_the_wrapper_does():
    path = RELEASED / "released-0.2-chat.onnx"
    parameters = {"min_new_tokens": 5, "max_new_tokens": 5, "chunk_tokens": 1}
    pieces = [*Raw(str(path), parameters, METHODS["stream"].outputs).stream({"text": ["a"]})]
    assert len(pieces) == 5
    assert [*filter(None, pieces)] == [*onnxbake.Bundle(path).stream("a", **parameters)]
