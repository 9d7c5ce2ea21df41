"""A bundle that an earlier release baked gives the results that it gave then."""

import dataclasses
import functools
import json

import onnxruntime
import pytest

import onnxbake
from tests.support import RELEASED
from tests.support.cases import consumer_cases, encoder_cases, stream_cases
from tests.support.cases.released_cases import FILES, recorded

pytestmark = pytest.mark.oldest

CASES, STREAMS = recorded("cases.json"), recorded("streams.json")
MISREAD = RELEASED / "v0.1.0-int4"


@functools.cache
def opened(name):
    return onnxbake.Bundle(FILES[name], threads=1)


def as_recorded(value):
    """Results as JSON holds them. A float may differ in its last digits on another processor."""
    if dataclasses.is_dataclass(value):
        return as_recorded(dataclasses.asdict(value))
    if isinstance(value, dict):
        return {name: as_recorded(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(as_recorded, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def assert_repeats(bundle, case):
    cases = consumer_cases if case["task"] in consumer_cases.METHODS else encoder_cases
    expected = {name: case[name] for name in ("results", "truncated", "error") if name in case}
    assert as_recorded(cases.outcome(bundle, case["texts"], case["parameters"])) == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_released_bundle_gives_its_recorded_results(case):
    assert_repeats(opened(case["bundle"]), case)


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
@pytest.mark.parametrize("case", STREAMS, ids=lambda case: case["name"])
def test_a_released_bundle_streams_and_converses_as_recorded(case, monkeypatch):
    monkeypatch.chdir(FILES[case["bundle"]].parent)  # A case names the grammar file beside it.
    assert as_recorded(stream_cases.with_outcome(opened(case["bundle"]), case)) == case


def test_a_released_bundle_takes_a_short_bound_and_refuses_counters():
    run = functools.partial(opened("released-0.2-chat.onnx").run, "a", max_new_tokens=3)
    assert run(json_schema={"type": "string", "maxLength": 100})[0][0].output.startswith('"')
    with pytest.raises(onnxbake.InputError, match=r"another version than 1: .* and bake"):
        run(json_schema={"type": "string", "maxLength": 4000})


def test_every_released_bundle_has_cases():
    assert {case["bundle"] for case in CASES} == {name for name in FILES if name.endswith(".onnx")}


def test_the_first_int4_is_right_or_refused():
    (case,) = json.loads((MISREAD / "cases.json").read_text())
    open_bundle = functools.partial(onnxbake.Bundle, MISREAD / case["bundle"], threads=1)
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 29):
        assert_repeats(open_bundle(), case)
    else:
        with pytest.raises(onnxbake.BundleError, match=r"ONNX Runtime 1\.29 or later"):
            open_bundle()
