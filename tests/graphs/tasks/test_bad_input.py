"""The graph's own checks, met with no wrapper."""

import json
import math
import os
import subprocess
import sys

import pytest

from tests.support.checkpoints.tiny import VOCAB
from tests.support.running import bad_calls
from tests.support.running.raw_session import run_raw


@pytest.mark.oldest
def test_each_bad_call_gets_its_named_error_and_the_session_survives(shelf, engine):
    command = [sys.executable, bad_calls.__file__, shelf.path(search=engine)]
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each one counts against the cap.
    done = subprocess.run(command, capture_output=True, timeout=300, check=True, env=few_threads)
    report = zip(bad_calls.CALLS, json.loads(done.stdout), strict=True)
    wrong = [
        (message, error[-300:], works)
        for (message, _), (error, works) in report
        if message not in error or not works
    ]
    assert wrong == []


@pytest.mark.parametrize(
    "text",
    ["a " * 2**19, "l" * 2**14, "明天会下雨吗" * 50_000, "น้ำเย็นหนึ่งแก้ว" * 20_000],
    ids=["1 MiB", "a 16 KiB word", "Chinese", "Thai"],
)
def test_texts_at_the_limits_are_accepted(shelf, oracle, text):
    ((result,),) = shelf.bundle().run(text, max_new_tokens=1)
    assert result.input_ids == oracle.tokenizer(text, truncation=True).input_ids


def test_the_largest_batch_is_accepted(shelf, engine, bundle):
    found = run_raw(shelf.path(search=engine), text_utf8=["a"] * 1024, max_new_tokens=2)
    assert found["output"].tolist() == [[bundle.generate("a", max_length=3)]] * 1024


@pytest.mark.parametrize("strategy", [{}, {"num_beams": 3}, {"do_sample": 1}], ids=str)
@pytest.mark.parametrize(
    "extreme",
    [
        *({"length_penalty": value} for value in (3e38, -3e38, 1000, 60, -60)),
        *({"repetition_penalty": value} for value in (3e38, 1e-44)),
        {"no_repeat_ngram_size": 2**63 - 1},
        {"suppress_tokens": range(VOCAB)},
        {"suppress_tokens": range(3, VOCAB), "no_repeat_ngram_size": 1, "min_new_tokens": 6},
    ],
    ids=str,
)
@pytest.mark.oldest
def test_extreme_values_in_range_give_valid_tokens(shelf, bundle, strategy, extreme):
    if "num_beams" in strategy and extreme.get("length_penalty", 0) < 0:
        bundle = shelf.bundle(search="loop")  # The other engine refuses these.
    for (result,) in bundle.run(["a", "b", "c"], max_new_tokens=6, **strategy, **extreme):
        assert 1 <= len(result.output_ids) <= 6 and not math.isnan(result.score)
        assert all(0 <= token < VOCAB for token in result.output_ids)
