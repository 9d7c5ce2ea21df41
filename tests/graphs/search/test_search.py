"""Greedy and beam search against transformers: every family, on both engines."""

import random
from contextlib import nullcontext

import pytest

import onnxbake
from tests.support.checkpoints.tiny import EOS, VARIANTS, VOCAB
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.oracle import check, outcomes
from tests.support.running.raw_session import in_one_batch

PROMPTS = [*PROSE[10:14], "a", " ".join(PROSE[:2]), TEXTS[110]]

PARAMETER_SETS = [
    {},
    {"max_new_tokens": 1},
    {"max_new_tokens": 2},
    {"max_new_tokens": 5},
    {"max_new_tokens": 40},
    {"max_new_tokens": None, "max_length": 1},
    {"max_new_tokens": None, "max_length": 6, "min_length": 3},
    {"min_new_tokens": 6},
    {"min_new_tokens": 14},
    *({"no_repeat_ngram_size": size, "min_new_tokens": 10} for size in (1, 2, 3, 99)),
    *({"repetition_penalty": penalty} for penalty in (0.3, 0.9, 1.5, 100.0)),
    {"forced_bos_token_id": 17},
    {"forced_bos_token_id": 17, "no_repeat_ngram_size": 1, "min_new_tokens": 3},
    {"suppress_tokens": list(range(4, VOCAB, 2))},
    {"eos_token_id": [20]},
]
"""`max_length` and `min_length` are counted here from the start token, or the longest prompt."""


def families(*quick):
    """Return all variants as parameters, with all but the `quick` ones marked as slow."""
    return [pytest.param(v, marks=() if v in quick else pytest.mark.slow) for v in VARIANTS]


def needs_loop(engine, message):
    refused = pytest.raises(onnxbake.InputError, match=f"{message}.*--search loop")
    return nullcontext() if engine == "loop" else refused


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.oldest
def test_every_family_equals_transformers_with_varied_outputs(shelf, baked, variant):
    bundle, oracle = baked(variant), shelf.oracle(variant)
    check(bundle, oracle, PROMPTS, max_new_tokens=30, min_new_tokens=16)
    check(bundle, oracle, PROMPTS, num_beams=3, num_return_sequences=3)

    outputs = [row[0].output_ids for row in bundle.run(PROSE, max_new_tokens=14)]
    assert {len(ids) < 14 for ids in outputs} == {True, False}
    assert len(set(map(tuple, outputs))) > len(PROSE) / 2


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("parameters", PARAMETER_SETS, ids=lambda parameters: str(parameters)[:60])
@pytest.mark.parametrize("variant", families("t5", "bart", "gpt2"))
def test_limits_and_logits_processors_equal_transformers(shelf, baked, variant, parameters, beams):
    oracle = shelf.oracle(variant)
    prompts = [*PROMPTS[:3], *PROMPTS[4:6]]
    used = max(len(oracle.input_ids(text)) for text in prompts) if oracle.decoder_only else 1
    totals = {
        name: used + parameters[name] for name in ("max_length", "min_length") if name in parameters
    }
    check(baked(variant), oracle, prompts, num_beams=beams, **parameters | totals)


@pytest.mark.parametrize("early_stopping", [False, True, "never"])
@pytest.mark.parametrize("length_penalty", [0.0, 0.5, 2.0])
@pytest.mark.parametrize(("beams", "cap"), [(2, 24), (3, 4), (5, 9)])
@pytest.mark.parametrize("variant", families("v1.1"))
def test_beams_end_as_in_transformers(
    shelf, baked, engine, variant, early_stopping, length_penalty, beams, cap
):
    mode = {"early_stopping": early_stopping} if early_stopping else None
    bundle = baked(variant, **({"defaults": mode} if mode else {}))
    parameters = {"num_beams": beams, "num_return_sequences": beams, "max_new_tokens": cap}
    with needs_loop(engine, "early_stopping=never") if early_stopping == "never" else nullcontext():
        oracle = shelf.oracle(variant)
        check(bundle, oracle, PROSE[:8], mode, length_penalty=length_penalty, **parameters)


def test_negative_length_penalty_equals_transformers_or_is_refused(bundle, oracle, engine):
    parameters = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": -1.0}
    for cap in (60, 3, 6):
        with needs_loop(engine, "length_penalty must be at least 0 with beams"):
            check(bundle, oracle, PROMPTS, max_new_tokens=cap, **parameters)
    check(bundle, oracle, PROMPTS, length_penalty=-1.0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", VARIANTS)
def test_random_combinations_equal_transformers(shelf, baked, variant, seed):
    rng = random.Random(f"{variant}{seed}")
    beams = rng.choice([1, 2, 3, 8])
    parameters = {
        "num_beams": beams,
        "num_return_sequences": rng.randint(1, beams),
        "max_new_tokens": rng.randint(5, 24),
        "min_new_tokens": rng.randint(0, 5),
        "no_repeat_ngram_size": rng.choice([0, 1, 2, 3]),
        "repetition_penalty": rng.choice([1.0, 0.8, 1.3]),
        "length_penalty": rng.uniform(0, 2.5) if beams > 1 else None,
        "suppress_tokens": rng.sample(range(4, VOCAB), 20),
    }
    prompts = [text[:30] for text in rng.sample([t for t in TEXTS if "<" not in t and t], 5)]
    check(baked(variant), shelf.oracle(variant), prompts, **parameters)


@pytest.mark.parametrize("variant", families("t5", "gpt2"))
def test_several_eos_ids_with_beams(shelf, baked, engine, variant):
    bundle, oracle = baked(variant), shelf.oracle(variant)
    common = [row[0].output_ids[-1] for row in bundle.run(PROSE[:8], max_new_tokens=4)]
    eos = sorted({*common, 5, oracle.tokenizer.eos_token_id})
    with needs_loop(engine, "eos_token_id must be one id with beams"):
        check(bundle, oracle, PROSE[:8], eos_token_id=eos, num_beams=3, num_return_sequences=3)


@in_one_batch
def test_sixty_four_beams(bundle, oracle):
    check(bundle, oracle, PROMPTS[:3], num_beams=64, num_return_sequences=4, max_new_tokens=6)


@in_one_batch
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
@pytest.mark.oldest
def test_without_eos_generation_runs_to_the_limit(bundle, oracle, beams):
    rows = bundle.run(PROMPTS, eos_token_id=[-1], max_new_tokens=14, num_beams=beams)
    parameters = {"eos_token_id": [VOCAB + 1], "max_new_tokens": 14, "num_beams": beams}
    assert outcomes(rows) == oracle.expected(PROMPTS, **parameters)
    assert {row[0].finish_reason for row in rows} == {"length"}
    assert any(EOS in row[0].output_ids[:-1] for row in rows)


def test_only_contrib_limits_the_length_of_a_result(bundle, engine):
    ((result,),) = bundle.run("hello", eos_token_id=[], max_length=4096)
    assert len(result.output_ids) == 4095
    with needs_loop(engine, "max_length must be at most 4096"):
        assert bundle.run([], max_length=4097) == []
