"""A bundle that an earlier release baked gives the results that it gave then."""

import dataclasses
import functools
import json
from pathlib import Path

import pytest

import onnxbake

pytestmark = pytest.mark.oldest

FOLDER = Path(__file__).parent / "format_1"
CASES = json.loads((FOLDER / "cases.json").read_text())
METHODS = {"generate": "run", "question-answering": "answer", "tokenize": "tokenize"}


@functools.cache
def opened(name):
    return onnxbake.Bundle(FOLDER / name, threads=1)


def as_recorded(value):
    """Results as JSON holds them. A score may differ in its last digits on another processor."""
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value) | {"score": pytest.approx(value.score, abs=1e-4)}
    return [as_recorded(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_released_bundle_gives_its_recorded_results(case):
    method = getattr(opened(case["bundle"]), METHODS[case["task"]])
    if "error" in case:
        with pytest.raises(onnxbake.InputError) as raised:
            method(**case["texts"], **case["parameters"])
        assert str(raised.value) == case["error"]
    else:
        assert as_recorded(method(**case["texts"], **case["parameters"])) == case["results"]


def test_every_released_bundle_has_cases():
    assert {case["bundle"] for case in CASES} == {path.name for path in FOLDER.glob("*.onnx")}
