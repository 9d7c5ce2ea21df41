"""Real checkpoints against transformers. `make test-slow` runs every prompt."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from oracle import Oracle, outcomes
from texts import real_prompts

import onnxbake

PROMPTS = real_prompts()


@pytest.fixture(scope="module", params=["google-t5/t5-small", "google/flan-t5-small"])
def baked(request, tmp_path_factory):
    path = onnxbake.bake(request.param, tmp_path_factory.mktemp("real") / "model.onnx")
    yield request.param, path, onnxbake.Bundle(path, threads=1), Oracle(request.param)
    path.unlink()


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize(
    ("count", "cap"),
    [(5, 20), *(pytest.param(len(PROMPTS), cap, marks=pytest.mark.slow) for cap in (12, 64))],
)
def test_outputs_equal_transformers_alone_and_in_mixed_batches(baked, beams, count, cap):
    _, _, bundle, oracle = baked
    prompts, parameters = PROMPTS[:count], {"num_beams": beams, "max_new_tokens": cap}
    expected = oracle.expected(prompts, **parameters)
    for size in (1, 8):
        batches = [prompts[start : start + size] for start in range(0, count, size)]
        assert [r for b in batches for r in outcomes(bundle.run(b, **parameters))] == expected


def test_the_bundle_is_little_larger_than_the_checkpoint(baked):
    model, path, bundle, _ = baked
    weights = Path(hf_hub_download(model, "model.safetensors"))
    assert path.stat().st_size <= 1.15 * weights.stat().st_size
    assert (bundle.metadata["model"], bundle.metadata["revision"]) == (model, weights.parent.name)
