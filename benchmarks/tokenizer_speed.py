"""Time compiled tokenizers beside Hugging Face's Rust library.

Each is a `--task tokenize` bundle, called through `Bundle`. It gets one thread, because the Rust
library also uses one thread for a single text.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise
from pathlib import Path

import transformers

import onnxbake
from benchmarks.data.article import ARTICLE
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure
from onnxbake.graphs.limits import RUN_BYTES

MODELS = [
    "google-t5/t5-small",
    "openai-community/gpt2",
    "facebook/bart-large-cnn",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
]
PROSE = (ARTICLE * 3)[:4096]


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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--repeats", type=int, default=101)


def execute(options: argparse.Namespace) -> None:
    transformers.logging.set_verbosity_error()
    print_head(
        "Tokenizer", "Rust, ms", "Ours, ms", "Ratio", "10 x text", "16 KiB word, ms", "File, MB"
    )
    for model in options.models:
        print_row(*row(model, options.repeats))
