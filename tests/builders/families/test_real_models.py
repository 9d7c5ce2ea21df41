"""Real checkpoints against transformers, on both engines. `make test-slow` runs them all."""

import re
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import onnxbake
from benchmarks.data.article import ARTICLE
from tests.support import DATA
from tests.support.inputs.texts import PROSE, TEXTS, real_prompts
from tests.support.oracle import Oracle, outcomes
from tests.support.running.raw_session import in_one_batch

T5, FLAN, GPT2 = "google-t5/t5-small", "google/flan-t5-small", "distilbert/distilgpt2"
BART, SMOL = "facebook/bart-large-cnn", "HuggingFaceTB/SmolLM2-135M-Instruct"
GRANITE = "ibm-granite/granite-4.0-350m"

TASKS = real_prompts()
SPEECH = (DATA / "article.txt").read_text()
_PASSAGES = [*ARTICLE.split("\n\n"), *re.split(r"\n+", SPEECH.strip()), ARTICLE, ARTICLE * 3]
ARTICLES = [*_PASSAGES, *(" ".join(PROSE[n : n + 4]) for n in range(0, 44, 4))]
OPENINGS = [*(" ".join(text.split()[:6]) for text in PROSE[:17]), "", TEXTS[110], SPEECH[:600]]
QUESTIONS = [
    *(f"Explain this: {text}" for text in PROSE[:16]),
    "Hi",
    "",
    "明天会下雨吗？😀",
    SPEECH,
]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("model", "prompts", "searches"),
    [
        (T5, TASKS[:5], [(1, 20), (4, 20)]),
        (GPT2, OPENINGS[:3], [(1, 12), (3, 12)]),
        slow(T5, TASKS, [(1, 12), (1, 64), (4, 12), (4, 64)]),
        slow(FLAN, TASKS, [(1, 12), (1, 64), (4, 12), (4, 64)]),
        slow(GPT2, OPENINGS, [(1, 32), (4, 16)]),
        slow(SMOL, QUESTIONS, [(1, 32), (3, 12)]),
        slow(GRANITE, QUESTIONS[12:], [(1, 16), (3, 8)]),
        slow(BART, ARTICLES, [()]),
    ],
    ids=lambda value: value.split("/")[1] if isinstance(value, str) else len(value),
)
@in_one_batch
def test_outputs_equal_transformers_alone_and_in_mixed_batches(model, prompts, searches, tmp_path):
    """Each search is its beams and its new tokens, or the checkpoint's own defaults."""
    oracle, path = Oracle(model), tmp_path / "model.onnx"
    weights = Path(hf_hub_download(model, "model.safetensors"))
    for engine in ("contrib", "loop"):
        bundle = onnxbake.Bundle(onnxbake.bake(model, path, search=engine), threads=1)
        assert (bundle.metadata["model"], bundle.metadata["revision"]) == (
            model,
            weights.parent.name,
        )
        int8_head_bytes = oracle.model.lm_head.weight.numel()
        assert path.stat().st_size <= 1.05 * 4 * oracle.model.num_parameters() + int8_head_bytes
        path.unlink()
        for search in searches:
            parameters = dict(zip(("num_beams", "max_new_tokens"), search, strict=False))
            found = [row for batch in batches(prompts) for row in bundle.run(batch, **parameters)]
            assert outcomes(found) == oracle.expected(prompts, **parameters)


def batches(prompts):
    """One text alone, then up to seven together, in turns."""
    for start in range(0, len(prompts), 8):
        yield from (prompts[start : start + 1], prompts[start + 1 : start + 8])
