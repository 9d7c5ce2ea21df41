"""Sampling draws from transformers' distribution, and a seed makes it repeatable."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats
from transformers import TopKLogitsWarper

from onnxbake.graphs.search.sampling import Draws, pick
from tests.support.checkpoints.tiny import VOCAB
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_session import run_raw
from tests.support.running.traced import traced

TEXT = PROSE[0]

SETTINGS = [
    {},
    {"top_k": 0},
    {"top_k": 5},
    {"top_k": 10**12, "temperature": 0.6},
    {"temperature": 2.5},
    {"top_p": 0.7},
    {"top_p": 0.9, "top_k": 0, "temperature": 1.5},
    {"min_p": 0.1, "top_k": 0},
    {"temperature": 1.8, "top_k": 20, "top_p": 0.85, "min_p": 0.2},
    {"temperature": 3.0, "repetition_penalty": 2.0, "suppress_tokens": list(range(5, 90))},
]


def draw(bundle, seeds, length, **parameters):
    calls = (
        bundle.run(TEXT, seed=seed, num_return_sequences=64, max_new_tokens=length, **parameters)
        for seed in range(seeds)
    )
    return [result.output_ids for rows in calls for result in rows[0]]


def distribution(oracle, start, **parameters):
    """transformers' probabilities for the token after `start`."""
    found = oracle.model.generate(
        **oracle.tokenizer(TEXT, return_tensors="pt"),
        decoder_input_ids=torch.tensor([[0, *start]]),
        max_new_tokens=1,
        output_scores=True,
        return_dict_in_generate=True,
        **parameters,
    )
    return found.scores[0][0].double().softmax(-1).numpy()


def p_value(tokens, probabilities):
    """The p-value of a chi-squared test, with rare tokens pooled."""
    counts, expected = np.bincount(tokens, minlength=VOCAB), probabilities * len(tokens)
    if counts[probabilities == 0].any():
        return 0.0
    cells = np.where(expected < 5, expected.argmax(), np.arange(VOCAB))
    counts, expected = np.bincount(cells, counts), np.bincount(cells, expected)
    return stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: str(settings)[:60])
def test_frequencies_fit_transformers(bundle, oracle, settings):
    settings = {"do_sample": True, "min_new_tokens": 1, **settings}
    tokens = [ids[0] for ids in draw(bundle, 100, 1, **settings)]
    assert p_value(tokens, distribution(oracle, [], **settings)) > 1e-3
    warmer = settings | {"temperature": settings.get("temperature", 1.0) * 1.3}
    assert p_value(tokens, distribution(oracle, [], **warmer)) < 1e-3


def test_the_second_token_is_drawn_afresh(bundle, oracle):
    settings = {"do_sample": True, "top_k": 4, "temperature": 2.0, "suppress_tokens": [1]}
    samples = draw(bundle, 100, 2, **settings)
    for first in {ids[0] for ids in samples}:
        seconds = [second for start, second in samples if start == first]
        assert p_value(seconds, distribution(oracle, [first], **settings)) > 1e-3


@pytest.mark.parametrize(
    "narrow", [{"top_k": 1}, {"top_p": 0.0}, {"min_p": 1.0}, {"temperature": 1e-40}]
)
def test_the_narrowest_sampling_is_greedy(bundle, narrow):
    greedy = bundle.generate(PROSE[:8], max_new_tokens=12)
    assert bundle.generate(PROSE[:8], max_new_tokens=12, **narrow) == greedy


@pytest.mark.oldest
@pytest.mark.parametrize("best", [[3, 2, 1, 0], [3, 2, 2, 0], [2, 2, 2, 2, 2, 1], [3]], ids=str)
@pytest.mark.parametrize("rest", [-9, -np.inf])
def test_ties_with_the_last_of_top_k_stay_in(best, rest):
    scores = np.full(64, rest, np.float32)
    scores[5::9][: len(best)] = best
    expected = TopKLogitsWarper(2)(None, torch.tensor(scores)[None])[0].isfinite()

    def sample(scores, keys, k):
        settings = SimpleNamespace(sampling=k > 0, top_k=k, temperature=1e6, top_p=1.0, min_p=0.0)
        return [pick(scores, Draws(keys, keys * 0, 64), settings)]

    inputs = np.tile(scores, (2000, 1)), np.arange(2000), np.array(2)
    (tokens,) = traced(sample, ("FLOAT", 2), ("INT64", 1), ("INT64", 0))(*inputs)
    assert set(tokens) == set(np.flatnonzero(expected))


def test_no_temperature_brings_a_suppressed_token_back(bundle):
    samples = draw(bundle, 2, 3, temperature=3e38, top_k=0, suppress_tokens=range(VOCAB - 2))
    assert {token for ids in samples for token in ids} == {VOCAB - 2, VOCAB - 1}


def test_a_seed_gives_the_same_sample_anywhere_in_a_batch(bundle):
    parameters = {"do_sample": 1, "seed": 7, "max_new_tokens": 12, "num_return_sequences": 3}
    alone = [bundle.generate(text, **parameters) for text in PROSE[:6]]
    assert bundle.generate(PROSE[:6], **parameters) == alone
    assert bundle.generate(PROSE[5::-1], **parameters) == alone[::-1]


@pytest.mark.oldest
def test_every_bit_of_the_seed_counts(bundle):
    seeds = [0, 1, -1, 2**32, 2**32 + 1, 2**63 - 1, -(2**63)]
    samples = {bundle.generate(TEXT, temperature=3, min_new_tokens=9, seed=seed) for seed in seeds}
    assert len(samples) == len(seeds)


@pytest.mark.oldest
def test_different_texts_draw_independently(bundle):
    """At this temperature every token is as likely, so only the draws decide."""
    texts = [f"{a} {b}" for a in PROSE[:30] for b in "abcdefghijklmnopqrst"]
    rows = bundle.run(texts, temperature=1e9, top_k=0, seed=1, max_new_tokens=1)
    counts = np.bincount([row[0].output_ids[0] for row in rows], minlength=VOCAB)
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.oldest
def test_each_row_may_have_a_seed_of_its_own(shelf, engine):
    path, parameters = shelf.path(search=engine), {"temperature": 3, "min_new_tokens": 9}
    alone = [
        run_raw(path, text_utf8=TEXT, seed=seed, **parameters)["output"][0, 0] for seed in (4, 5)
    ]
    together = run_raw(path, text_utf8=[TEXT] * 3, seed=[4, 5, 4], **parameters)["output"][:, 0]
    assert together.tolist() == [*alone, alone[0]]
    assert alone[0] != alone[1]
    unseeded = run_raw(path, text_utf8=[TEXT] * 6, **parameters)["output"][:, 0]
    assert len(set(unseeded)) == 6


def test_without_a_seed_calls_differ(shelf):
    """Once through the wrapper's random seed, and once through the graph's own."""
    for bundle in (shelf.bundle(), shelf.bundle(expose="temperature,min_new_tokens")):
        assert len({bundle.generate(TEXT, temperature=3, min_new_tokens=9) for _ in range(5)}) == 5


@pytest.mark.parametrize("variant", ["t5", "bart", "llama"])
@pytest.mark.oldest
def test_a_seed_gives_the_same_sample_on_both_engines(shelf, variant):
    parameters = {"top_p": 0.9, "seed": 7, "max_new_tokens": 14, "num_return_sequences": 4}
    contrib, loop = (shelf.bundle(variant, search=engine) for engine in ("contrib", "loop"))
    rows = contrib.run(PROSE[:12], **parameters)
    assert rows == loop.run(PROSE[:12], **parameters)
    assert len({len(result.output_ids) for row in rows for result in row}) > 3
