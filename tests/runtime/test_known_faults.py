"""Each row of the table refuses its bundles before ONNX Runtime loads them, and no others."""

import platform

import onnxruntime
import pytest

import onnxbake
from onnxbake.opening import known_faults

MACHINES = {"x86": "AMD64", "arm64": "aarch64", "other": "riscv64"}
ROW = {"fault": "crashes", "cure": "use another"}


@pytest.mark.parametrize(
    "row", [row for row in known_faults._table() if "runtime" in row["when"]], ids=str
)
def test_each_row_applies_on_its_runtimes_only(row, monkeypatch):
    facts = {key: values[0] for key, values in row["when"].items()}
    metadata = facts | {"versions": {"onnxbake": f"{facts.get('baked_by', '0.3')}.1"}}
    monkeypatch.setattr(known_faults, "_table", lambda: [row])
    monkeypatch.setattr(platform, "machine", lambda: MACHINES[facts.get("processor", "other")])
    for version in row["when"]["runtime"]:
        monkeypatch.setattr(onnxruntime, "__version__", f"{version}.2")
        with pytest.raises(onnxbake.BundleError, match=rf"ONNX Runtime {version}\.2 on"):
            known_faults.refuse_known_faults("a.onnx", metadata)
    monkeypatch.setattr(onnxruntime, "__version__", "9.0.0")
    known_faults.refuse_known_faults("a.onnx", metadata)


def test_the_first_row_that_applies_is_raised_before_loading(shelf, monkeypatch):
    path, version = shelf.path(), shelf.bundle().metadata["versions"]["onnxbake"]
    others = (
        {"processor": ["x86"]},
        {"prepacking": [False]},
        {"optimizations": [False]},
        {"no": [1]},
    )
    table = [{"when": {"precision": ["fp32"], **when}} for when in others]
    table += [ROW | {"when": {"precision": ["int8", "fp32"], "processor": ["arm64"]}}, {"when": {}}]
    monkeypatch.setattr(known_faults, "_table", lambda: table)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: pytest.fail("it was loaded"))
    with pytest.raises(onnxbake.BundleError) as caught:
        onnxbake.Bundle(path)
    assert str(caught.value) == (
        f"{path}, baked at fp32 by onnxbake {version}, crashes on ONNX Runtime"
        f" {onnxruntime.__version__} on arm64: use another"
    )
