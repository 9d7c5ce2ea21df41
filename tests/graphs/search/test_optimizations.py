"""The shortlist and speculation change no token. Other tests on one text exercise both too."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import onnxbake
from onnxbake.graphs.core.functions import top_k_of_many
from tests.support.oracle import check, outcomes, repeating
from tests.support.texts import PROSE
from tests.support.traced import traced


def steps_taken(path, text, parameters, tmp_path, monkeypatch):
    """Return how often the decoder ran, as counted by ONNX Runtime's profiler."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)
    bundle = onnxbake.Bundle(path, threads=1)
    bundle.run(text, **parameters)
    events = json.loads(Path(bundle._session.end_profiling()).read_text())
    monkeypatch.undo()
    return max(Counter(it["name"] for it in events if "/decoder/" in it["name"]).values())


@pytest.mark.parametrize("variant", ["t5", "bart", "llama"])
@pytest.mark.parametrize(
    "processors",
    [
        {},
        {"no_repeat_ngram_size": 5},
        {"repetition_penalty": 1.4},
        {"max_new_tokens": 23, "min_new_tokens": 23},
        {"min_new_tokens": 17, "eos_token_id": [21]},
    ],
    ids=str,
)
def test_drafted_tokens_obey_every_logits_processor(shelf, variant, processors):
    bundle, oracle = shelf.bundle(variant, search="loop"), shelf.oracle(variant)
    parameters = repeating(oracle) | processors
    for text in PROSE[:2]:
        assert outcomes(bundle.run([text], **parameters)) == oracle.expected([text], **parameters)


@pytest.mark.slow
def test_a_drafted_padding_token_shifts_no_position(shelf):
    bundle, oracle = shelf.bundle("nllb", search="loop"), shelf.oracle("nllb")
    parameters = repeating(oracle, 2)
    parameters["suppress_tokens"].remove(oracle.tokenizer.pad_token_id)
    texts = [text[:length] for text in PROSE[:25] for length in (9, 20, 40)]
    alone = [bundle.run(text, **parameters)[0] for text in texts]
    assert any(oracle.tokenizer.pad_token_id in result.output_ids for (result,) in alone)
    assert alone == bundle.run(texts, **parameters)


def test_a_stop_string_inside_a_draft_ends_the_row(shelf):
    bundle, parameters = shelf.bundle(search="loop"), repeating(shelf.oracle(), 2)
    whole = bundle.generate(PROSE[0], **parameters)
    for length in range(len(whole) // 2, len(whole) // 2 + 8):
        stop = {"stop": [whole[:length]]}
        undrafted, _ = bundle.run([PROSE[0]] * 2, **parameters, **stop)
        assert bundle.run([PROSE[0]], **parameters, **stop) == [undrafted]
        assert len(undrafted[0].output_ids) < 40


def test_speculation_saves_steps_unless_it_is_off(shelf, tmp_path, monkeypatch):
    call = PROSE[0], repeating(shelf.oracle(), 2), tmp_path, monkeypatch
    assert steps_taken(shelf.path(search="loop"), *call) < 25
    assert steps_taken(shelf.path(search="loop", shortlist=False, speculation=False), *call) == 40


def test_a_bundle_without_shortlist_or_speculation_equals_transformers(shelf, oracle):
    bundle = shelf.bundle(search="loop", shortlist=False, speculation=False)
    assert (bundle.metadata["shortlist"], bundle.metadata["speculation"]) == (False, False)
    check(bundle, oracle, PROSE[:3])


@pytest.mark.parametrize("count", [150, 400])
def test_banning_the_best_tokens_does_not_empty_the_shortlist(shelf, baked, count):
    oracle = shelf.oracle("gpt2")
    logits = oracle.model(torch.tensor([oracle.input_ids(PROSE[0])])).logits[0, -1]
    check(baked("gpt2"), oracle, PROSE[:3], suppress_tokens=logits.topk(count).indices.tolist())


@pytest.mark.oldest
@pytest.mark.parametrize("width", [1, 6, 97, 1024, 50257])
def test_top_k_of_many_finds_the_largest_values(width):
    run = traced(lambda x, k: top_k_of_many(x, k, width), ("FLOAT", 2), ("INT64", 0))
    x = np.random.default_rng(width).permuted(np.tile(np.arange(width, dtype="f"), (3, 1)), axis=1)
    x[0].sort()  # So that the largest share their chunks.
    for k in {min(k, width) for k in (1, 5, 40, 2000)}:
        values, indices = run(x, np.array(k))
        np.testing.assert_array_equal(indices, np.argsort(-x)[:, :k])
        np.testing.assert_array_equal(values, -np.sort(-x)[:, :k])
