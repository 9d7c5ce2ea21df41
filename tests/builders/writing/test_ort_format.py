"""A bundle converts to the .ort format, which reduced builds of ONNX Runtime need."""

import shutil
import subprocess
import sys

import pytest

import onnxbake
from onnxbake.opening import known_faults
from tests.support.inputs.texts import PROSE


def test_a_converted_bundle_lists_its_operators_and_gives_the_same_text(
    shelf, tmp_path, monkeypatch
):
    source = shutil.copy(shelf.path(), tmp_path / "tiny.onnx")
    converter = [sys.executable, "-m", "onnxruntime.tools.convert_onnx_models_to_ort"]
    subprocess.run([*converter, source, "--optimization_style", "Fixed"], check=True)
    source.unlink()

    required = (tmp_path / "tiny.required_operators.config").read_text()
    assert "BeamSearch" in required and "MultiHeadAttention" in required
    original, converted = shelf.bundle(), onnxbake.Bundle(tmp_path / "tiny.ort", threads=1)
    assert converted.metadata == original.metadata
    texts = [*PROSE[:3], "😀 明\0"]
    for search in ({}, {"num_beams": 3}, {"top_p": 0.9, "seed": 1}):
        expected = original.generate(texts, max_new_tokens=12, **search)
        assert any(expected) and converted.generate(texts, max_new_tokens=12, **search) == expected

    row = {"when": {"precision": ["fp32"]}, "fault": "is wrong", "cure": "use another"}
    monkeypatch.setattr(known_faults, "_table", lambda: [row])
    with pytest.raises(onnxbake.BundleError, match=r"tiny\.ort, baked at fp32 .* is wrong"):
        onnxbake.Bundle(tmp_path / "tiny.ort", threads=1)
