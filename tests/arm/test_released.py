"""A released bundle gives its recorded results, or the wrapper refuses it."""

import json

import pytest

import onnxbake
from tests.arm.machine import on_main_machines
from tests.released.test_bundles import CASES, MISREAD, STREAMS, as_recorded, assert_repeats
from tests.support.cases import stream_cases
from tests.support.cases.released_cases import FILES

pytestmark = pytest.mark.usefixtures("emulated")

PATHS = FILES | {path.name: path for path in MISREAD.glob("*.onnx")}
ALL_CASES = [*CASES, *json.loads((MISREAD / "cases.json").read_text())]
NAMES = sorted({case["bundle"] for case in ALL_CASES})
QUANTIZED = [name for name in NAMES if name.endswith(("int4.onnx", "int8.onnx"))]


def assert_all_repeat(machine, name):
    for case in ALL_CASES:
        if case["bundle"] == name:
            assert_repeats(machine.bundle(PATHS[name]), case)


@pytest.mark.parametrize(
    "name", [pytest.param(it, marks=[pytest.mark.slow] * ("0.1" in it)) for it in QUANTIZED]
)
def test_a_quantized_bundle_gives_its_recorded_results_or_is_refused(machine, name):
    if "int4" in name and machine.version == "1.28.0":
        with pytest.raises(onnxbake.BundleError, match=r"on arm64: use ONNX Runtime 1\.29"):
            machine.bundle(PATHS[name])
    else:
        assert_all_repeat(machine, name)


@on_main_machines
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name not in QUANTIZED])
def test_a_bundle_at_fp32_gives_its_recorded_results(machine, name):
    assert_all_repeat(machine, name)


@on_main_machines
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_released_bundles_stream_and_converse_as_recorded(machine, monkeypatch):
    assert STREAMS
    for case in STREAMS:
        path = FILES[case["bundle"]]
        monkeypatch.chdir(path.parent)  # A case names the grammar file beside it.
        assert as_recorded(stream_cases.with_outcome(machine.bundle(path), case)) == case
