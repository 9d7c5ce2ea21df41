"""The shortlist and speculation change no token. Other tests on one text exercise both too."""

import random

import numpy as np
import pytest
import torch

from onnxbake.graphs.core.functions import top_k_of_many
from tests.support.inputs.texts import PROSE
from tests.support.oracle import check, outcomes, repeating
from tests.support.running.raw_session import in_one_batch
from tests.support.running.steps import steps_taken
from tests.support.running.traced import traced

UNOPTIMIZED = {"search": "loop", "shortlist": False, "speculation": False}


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
    assert alone == shelf.bundle("nllb", search="contrib").run(texts, **parameters)


def test_a_stop_string_inside_a_draft_ends_the_row(shelf):
    bundle, parameters = shelf.bundle(search="loop"), repeating(shelf.oracle(), 2)
    whole = bundle.generate(PROSE[0], **parameters)
    for length in range(len(whole) // 2, len(whole) // 2 + 8):
        stop = {"stop": [whole[:length]]}
        (undrafted,) = shelf.bundle(**UNOPTIMIZED).run([PROSE[0]], **parameters, **stop)
        assert bundle.run([PROSE[0]], **parameters, **stop) == [undrafted]
        assert len(undrafted[0].output_ids) < 40


@pytest.mark.parametrize("texts", [PROSE[:1], PROSE[:3]], ids=["alone", "in a batch"])
@pytest.mark.parametrize("search", [{}, {"temperature": 0.2, "seed": 1}], ids=["greedy", "sampled"])
def test_speculation_saves_steps_unless_it_is_off(shelf, texts, search):
    parameters = repeating(shelf.oracle(), 2) | search
    assert steps_taken(shelf.path(search="loop"), texts, **parameters).model < 30
    assert steps_taken(shelf.path(**UNOPTIMIZED), texts, **parameters).model == 40


@in_one_batch
@pytest.mark.oldest
@pytest.mark.parametrize("seed", range(6))
def test_rows_that_accept_different_drafts_get_the_results_of_no_speculation(shelf, seed):
    rng = random.Random(seed)
    parameters = repeating(shelf.oracle(), rng.randint(2, 5)) | {
        "min_new_tokens": rng.randint(0, 40),
        "no_repeat_ngram_size": rng.choice([0, 6]),
        "repetition_penalty": rng.choice([1.0, 1.2]),
        **rng.choice([{}, {"temperature": 0.5, "seed": seed}]),
    }
    texts = rng.sample(PROSE, 4)
    expected = shelf.bundle(**UNOPTIMIZED).run(texts, **parameters)
    assert shelf.bundle(search="loop").run(texts, **parameters) == expected


def test_a_bundle_without_shortlist_or_speculation_equals_transformers(shelf, oracle):
    bundle = shelf.bundle(**UNOPTIMIZED)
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
