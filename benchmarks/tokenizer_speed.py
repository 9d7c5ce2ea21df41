"""Time compiled tokenizers beside the Rust library: `python scripts/benchmark_tokenizers.py`.

Each is a `--task tokenize` bundle, called through `Bundle` on one thread, as Rust has for one text.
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
from benchmarks.timing import ARTICLE, measure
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
    """One letter, prose without spaces, and many tokens in a row with no place to cut them."""
    chance, chain = random.Random(0), "e"
    pairs = {token for token in vocabulary if len(token) == 2}
    tokens = sorted(
        token
        for token in vocabulary
        if token.isascii() and token.isalpha() and set(map("".join, pairwise(token))) <= pairs
    )
    for token in chance.choices(tokens, k=RUN_BYTES):
        chain += token if chain[-1] + token[0] in pairs else ""
    words = ["a" * RUN_BYTES, "".join(filter(str.isalpha, ARTICLE * 20)), chain]
    return [word[:RUN_BYTES] for word in words]


def row(model: str, repeats: int) -> list[str]:
    reference = transformers.AutoTokenizer.from_pretrained(model)
    with tempfile.TemporaryDirectory() as folder:
        path = onnxbake.bake(model, Path(folder) / "tokenizer.onnx", task="tokenize")
        size, bundle = path.stat().st_size / 1e6, onnxbake.Bundle(path, threads=1)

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--repeats", type=int, default=101)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    print("| Tokenizer | Rust, ms | Ours, ms | Ratio | 10 x text | 16 KiB word, ms | File, MB |")
    print("|---|---|---|---|---|---|---|")
    for model in options.models:
        print(f"| {' | '.join(row(model, options.repeats))} |", flush=True)


if __name__ == "__main__":
    main()
