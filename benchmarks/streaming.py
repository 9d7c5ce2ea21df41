"""Measure what streaming costs, and what the kept cache saves a conversation, on SmolLM2 at int8.

A stream is compared with one call of a plain `loop` bundle. A turn's first piece is compared with
that of the same turn in a fresh call. Both run in Python: `interfaces` has what each wrapper adds.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

import onnxbake
from benchmarks.data.workloads import SMOL, fixed_length, question_after
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range

_QUESTION = "Why is the sky blue?"
_TOKENS = 128
_PAUSE_SECONDS = 0.2
_HISTORIES = ((715, 64), (570, 256))
"""The words of a first message and the tokens of its answer, which come to about 1,000 tokens."""

_Times = Mapping[str, list[float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--threads", type=int, default=os.cpu_count())


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    with tempfile.TemporaryDirectory() as folder:
        bake = partial(onnxbake.bake, SMOL, precision="int8", search="loop")
        paths = (
            bake(Path(folder, "plain.onnx")),
            bake(Path(folder, "streaming.onnx"), features="messages,stream"),
        )
        plain, streaming = (onnxbake.Bundle(path, threads=options.threads) for path in paths)
        print_head(f"{_TOKENS} tokens", "One call", "A stream", "Ratio")
        prompts = {"A short question": _QUESTION, "After 1,000 tokens": question_after(760)[0]}
        for label, prompt in prompts.items():
            _print_times(label, _time(_answers(plain, streaming, prompt), options.repeats))
        print()
        print_head("The first piece of a turn", "Fresh", "With the cache", "Ratio")
        for words, answer_tokens in _HISTORIES:
            label, calls = _turns(streaming, words, answer_tokens)
            _print_times(label, _time(calls, options.repeats))


def _answers(
    plain: onnxbake.Bundle, streaming: onnxbake.Bundle, prompt: str
) -> dict[str, Callable[[], object]]:
    length = fixed_length(_TOKENS)
    return {
        "plain": lambda: plain.generate(prompt, **length),
        "stream": lambda: list(streaming.stream(prompt, **length)),
    }


def _turns(
    bundle: onnxbake.Bundle, words: int, answer_tokens: int
) -> tuple[str, dict[str, Callable[[], object]]]:
    """Returns a label and the two calls. A stream that is dropped leaves the history as it was."""
    talk = bundle.conversation()
    talk.send(*question_after(words), **fixed_length(answer_tokens))
    assert talk.last_result is not None
    history = len(talk.last_result.input_ids) + answer_tokens
    messages = [*talk.messages, {"role": "user", "content": _QUESTION}]
    calls: dict[str, Callable[[], object]] = {
        "fresh": lambda: next(bundle.stream(messages)),
        "kept": lambda: next(talk.stream(_QUESTION)),
    }
    return f"After {history} tokens, of which the last answer is {answer_tokens}", calls


def _time(calls: Mapping[str, Callable[[], object]], repeats: int) -> _Times:
    measure(calls, repeats=1)  # A warm-up.
    return measure(calls, repeats, _PAUSE_SECONDS)


def _print_times(label: str, times: _Times) -> None:
    baseline, measured = times.values()
    ratio = median(measured) / median(baseline)
    print_row(label, median_and_range(baseline), median_and_range(measured), f"{ratio:.2f}")
