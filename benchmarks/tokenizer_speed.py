"""Time compiled tokenizers beside Hugging Face's Rust library.

Each is a `--task tokenize` bundle, called through `Bundle`. It gets one thread, because the Rust
library also uses one thread for a single text. With `--queries` it times raw calls on one short
text instead, both in a row and after the processor's caches were emptied, as a model's run does.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import transformers

import onnxbake
from benchmarks.data.article import ARTICLE
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure
from onnxbake import tensors
from onnxbake.graphs.limits import RUN_BYTES
from onnxbake.opening.session import open_session

MODELS = [
    "google-t5/t5-small",
    "openai-community/gpt2",
    "facebook/bart-large-cnn",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
]
PROSE = (ARTICLE * 3)[:4096]
QUERIES = {
    "Common words": "What is the best way to learn a foreign language quickly?",
    "Rare words": "Tokenizing onnxbake's hyperparameters, quickly?",
    "Accents": "Où est le café près de la gare?",
}
MODEL_BYTES = 2**26


def long_words(vocabulary: Collection[str]) -> list[str]:
    """Returns three worst cases: words of up to `RUN_BYTES`, the longest that a bundle accepts.

    The first is one letter repeated, and the second is prose without its spaces. The third is a
    chain of tokens in which every two adjacent letters are a token too, so that BPE finds no safe
    place to split it.
    """
    pairs = {token for token in vocabulary if len(token) == 2}
    tokens = sorted(
        token
        for token in vocabulary
        if token.isascii() and token.isalpha() and set(map("".join, pairwise(token))) <= pairs
    )
    chain = "e"
    for token in random.Random(0).choices(tokens, k=RUN_BYTES):
        chain += token if chain[-1] + token[0] in pairs else ""
    words = ["a" * RUN_BYTES, "".join(filter(str.isalpha, ARTICLE * 20)), chain]
    return [word[:RUN_BYTES] for word in words]


def row(model: str, repeats: int) -> list[str]:
    reference = transformers.AutoTokenizer.from_pretrained(model)
    with tempfile.TemporaryDirectory() as folder:
        path = onnxbake.bake(model, Path(folder) / "tokenizer.onnx", task="tokenize")
        size = path.stat().st_size / 1e6
        bundle = onnxbake.Bundle(path, threads=1)

    calls: dict[str, Callable[[], object]] = {
        "rust": lambda: reference.backend_tokenizer.encode(PROSE).ids,
        "ours": partial(bundle.tokenize, PROSE),
        "tenfold": partial(bundle.tokenize, PROSE * 10),
    }
    rust, ours, tenfold = map(statistics.median, measure(calls, repeats).values())
    words = {word: partial(bundle.tokenize, word) for word in long_words(reference.vocab)}
    slowest = max(map(statistics.median, measure(words, 3).values()))
    figures = (rust, ours, ours / rust, tenfold / ours, slowest, size)
    return [model, *(f"{figure:.1f}" for figure in figures)]


def query_row(model: str, repeats: int) -> list[str]:
    """Returns the microseconds of each query, as "in a row / after emptying the caches"."""
    with tempfile.TemporaryDirectory() as folder:
        path = onnxbake.bake(model, Path(folder) / "tokenizer.onnx", task="tokenize")
        session, _ = open_session(path, threads=1)
    weights = np.ones(MODEL_BYTES // 8, np.int64)
    cells = []
    for query in QUERIES.values():
        feeds = {"text": np.array([], object), "text_utf8": tensors.to_utf8("text", [query])}
        call = partial(session.run, None, feeds)
        times = measure(
            {"model": weights.sum, "cold": call, "warming": call, "warm": call}, repeats
        )
        cells.append(
            " / ".join(f"{statistics.median(times[it]) * 1000:.0f}" for it in ("warm", "cold"))
        )
    return [model, *cells]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--repeats", type=int, default=101)
    parser.add_argument("--queries", action="store_true", help="Time one short text.")


def execute(options: argparse.Namespace) -> None:
    transformers.logging.set_verbosity_error()
    if options.queries:
        print_head("Tokenizer", *(f"{name}, µs" for name in QUERIES))
        for model in options.models:
            print_row(*query_row(model, options.repeats))
        return
    print_head(
        "Tokenizer", "Rust, ms", "Ours, ms", "Ratio", "10 x text", "16 KiB word, ms", "File, MB"
    )
    for model in options.models:
        print_row(*row(model, options.repeats))
