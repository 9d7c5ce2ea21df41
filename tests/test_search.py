"""Greedy and beam search against transformers, on tiny random models."""

import random

import numpy as np
import pytest
import torch
from oracle import outcomes
from texts import PROSE, TEXTS
from tiny import EOS, VARIANTS, VOCAB
from transformers.models.t5.modeling_t5 import T5Attention

from onnxbake.builders.families.t5 import position_buckets

PROMPTS = [*PROSE[10:15], "", " ".join(PROSE[:3]), TEXTS[110]]

RULES = [
    {},
    {"max_new_tokens": 1},
    {"max_new_tokens": 2},
    {"max_new_tokens": 5},
    {"max_new_tokens": 40},
    {"max_new_tokens": None, "max_length": 2},
    {"max_new_tokens": None, "max_length": 7, "min_length": 4},
    {"min_new_tokens": 6},
    {"min_new_tokens": 14},
    *({"no_repeat_ngram_size": size, "min_new_tokens": 10} for size in (1, 2, 3, 99)),
    *({"repetition_penalty": penalty} for penalty in (0.3, 0.9, 1.5, 100.0)),
    {"forced_bos_token_id": 17},
    {"forced_bos_token_id": 17, "no_repeat_ngram_size": 1, "min_new_tokens": 3},
    {"suppress_tokens": list(range(2, VOCAB, 2))},
    {"suppress_tokens": [EOS]},
    {"eos_token_id": [20]},
]


def check(bundle, oracle, prompts, baked=None, **parameters):
    parameters = {k: v for k, v in ({"max_new_tokens": 14} | parameters).items() if v is not None}
    expected = oracle.expected(prompts, **parameters, **(baked or {}))
    assert outcomes(bundle.run(prompts, **parameters)) == expected
    assert outcomes(bundle.run(prompts[-2:], **parameters)) == expected[-2:]
    assert outcomes(bundle.run(prompts[0], **parameters)) == expected[:1]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_equals_transformers_with_varied_outputs(shelf, variant):
    bundle, oracle = shelf.bundle(variant), shelf.oracle(variant)
    check(bundle, oracle, PROMPTS, max_new_tokens=30, min_new_tokens=16)
    check(bundle, oracle, PROMPTS, num_beams=3, num_return_sequences=3)

    results = [row[0] for row in bundle.run(PROSE, max_new_tokens=14)]
    assert {result.finish_reason for result in results} == {"eos", "length"}
    assert len({tuple(result.output_ids) for result in results}) > len(PROSE) / 2


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("rules", RULES, ids=lambda rules: str(rules)[:60])
def test_rules_equal_transformers(bundle, oracle, rules, beams):
    check(bundle, oracle, PROMPTS, num_beams=beams, **rules)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("length_penalty", [0.0, 0.5, 1.0, 2.0])
@pytest.mark.parametrize(("beams", "cap"), [(2, 30), (3, 4), (5, 9)])
def test_beams_end_as_in_transformers(shelf, early_stopping, length_penalty, beams, cap):
    baked = {"early_stopping": True} if early_stopping else None
    bundle = shelf.bundle("v1.1", **({"defaults": baked} if baked else {}))
    parameters = {"num_beams": beams, "num_return_sequences": beams, "max_new_tokens": cap}
    check(
        bundle, shelf.oracle("v1.1"), PROSE[:12], baked, length_penalty=length_penalty, **parameters
    )


def test_negative_length_penalty_equals_transformers_short_of_the_cap(bundle, oracle):
    parameters = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": -1.0}
    check(bundle, oracle, PROMPTS, max_new_tokens=60, **parameters)


@pytest.mark.parametrize("seed", range(24))
def test_random_combinations_equal_transformers(shelf, seed):
    chance = random.Random(seed)
    variant, beams = chance.choice(["t5", "v1.1", "mt5"]), chance.choice([1, 2, 3, 8])
    parameters = {
        "num_beams": beams,
        "num_return_sequences": chance.randint(1, beams),
        "max_new_tokens": chance.randint(5, 24),
        "min_new_tokens": chance.randint(0, 5),
        "no_repeat_ngram_size": chance.choice([0, 1, 2, 3]),
        "repetition_penalty": chance.choice([1.0, 0.8, 1.3]),
        "length_penalty": chance.uniform(0, 2.5) if beams > 1 else None,
        "suppress_tokens": chance.sample(range(2, VOCAB), 20),
    }
    check(shelf.bundle(variant), shelf.oracle(variant), chance.sample(TEXTS, 6), **parameters)


def test_sixty_four_beams(bundle, oracle):
    check(bundle, oracle, PROMPTS[:3], num_beams=64, num_return_sequences=4, max_new_tokens=6)


def test_a_row_does_not_depend_on_a_large_batch(bundle):
    parameters = {"num_beams": 3, "max_new_tokens": 24}
    together = [row[0].output_ids for row in bundle.run(TEXTS, **parameters)]
    assert together == [bundle.run(text, **parameters)[0][0].output_ids for text in TEXTS]


def test_several_eos_ids_end_greedy_search(bundle, oracle):
    eos = list(range(10, 60, 3))
    check(bundle, oracle, PROSE[:16], eos_token_id=eos)
    results = [row[0] for row in bundle.run(PROSE, eos_token_id=eos, max_new_tokens=14)]
    assert len({r.output_ids[-1] for r in results if r.finish_reason == "eos"}) > 1
    assert all((r.finish_reason == "eos") == (r.output_ids[-1] in eos) for r in results)


@pytest.mark.parametrize("beams", [1, 3])
def test_without_eos_generation_runs_to_the_limit(bundle, oracle, beams):
    rows = bundle.run(PROMPTS, eos_token_id=[-1], max_new_tokens=14, num_beams=beams)
    parameters = {"eos_token_id": [VOCAB + 1], "max_new_tokens": 14, "num_beams": beams}
    assert outcomes(rows) == oracle.expected(PROMPTS, **parameters)
    assert {row[0].finish_reason for row in rows} == {"length"}
    assert any(EOS in row[0].output_ids[:-1] for row in rows)


def test_the_longest_result_that_the_operator_allows(bundle):
    ((result,),) = bundle.run("hello", eos_token_id=[], max_length=4096)
    assert len(result.output_ids) == 4095


@pytest.mark.parametrize(
    "stops", [["e"], ["s ", "in", "t"], ["never met"], ["é", "he", "t t", "a"]]
)
def test_stop_strings(bundle, oracle, stops):
    stopped = bundle.run(PROSE, stop=stops, max_new_tokens=14)
    for (result,), (free,) in zip(stopped, bundle.run(PROSE, max_new_tokens=14), strict=True):
        expected = free.output_ids, free.output, free.finish_reason
        for length in range(len(free.output_ids), 0, -1):
            text = oracle.decode(free.output_ids[:length])
            if met := [text.index(stop) for stop in stops if stop in text]:
                expected = free.output_ids[:length], text[: min(met)], "stop"
        assert (result.output_ids, result.output, result.finish_reason) == expected
    assert any(row[0].finish_reason == "stop" for row in stopped) == (stops != ["never met"])


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize(("count", "reach"), [(32, 128), (8, 12), (64, 256), (32, 512), (16, 64)])
def test_position_buckets_equal_transformers(bidirectional, count, reach):
    offsets = np.arange(-2 * reach, 2 * reach)
    expected = T5Attention._relative_position_bucket(
        torch.tensor(offsets), bidirectional, count, reach
    )
    clipped = np.clip(offsets, -reach, reach)
    assert position_buckets(clipped, count, reach, bidirectional).tolist() == expected.tolist()
