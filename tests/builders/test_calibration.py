"""Measuring a model's inputs at bake time."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import onnxbake
from onnxbake.builders.bake import checkpoint_to_bake
from onnxbake.builders.calibration import segments
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.model import load_transformer


def layers_of(folder, precision):
    options = Options(folder, "unused.onnx")
    return load_transformer(checkpoint_to_bake(options), options, precision)[1]


def test_segments_change_no_measurement(shelf, monkeypatch):
    whole = layers_of(shelf.checkpoint("t5"), "int8").matmuls.measured
    monkeypatch.setattr(segments, "_SEGMENT_BYTES", 2**14)
    in_parts = layers_of(shelf.checkpoint("t5"), "int8").matmuls.measured
    assert len(whole) == 2 * 4 + 2 * 7
    for name, (moments, _) in whole.items():
        np.testing.assert_allclose(in_parts[name].moments, moments, rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_calibrated_bake_is_repeatable(shelf, tmp_path):
    again = onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "again.onnx", precision="int8")
    assert again.read_bytes() == shelf.path(precision="int8").read_bytes()


def test_a_model_with_very_uneven_norms_keeps_its_residual_stream(folder):
    """Its first channel is huge, and every norm scales that one down."""
    assert layers_of(folder, "int8").precision.rotates_residual
    weights = load_file(folder / "model.safetensors")
    weights["shared.weight"][:, 0] = 1e3
    for name in weights:
        if name.endswith("layer_norm.weight"):
            weights[name][0] = 1e-3
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert layers_of(folder, "int8").matmuls.measured is None
    layers = layers_of(folder, "int4")
    assert layers.matmuls.measured and not layers.precision.rotates_residual
