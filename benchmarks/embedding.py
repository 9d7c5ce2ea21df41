"""Time embeddings, text to vector, beside sentence-transformers and fastembed.

It also compares each library's vectors and search results with those of sentence-transformers on
torch, and measures the peak memory of one call with 10,000 texts.
"""

import argparse
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.data.passages import CORPUS, WORKLOADS, mixed_lengths
from benchmarks.data.prompts import QUESTIONS
from benchmarks.data.workloads import short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range
from benchmarks.peers.embedders import EMBEDDERS, Vectors

_MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"]
_OURS, _REFERENCE = "onnxbake", "st-torch"
_PAUSE_SECONDS = 0.2
_TOP = 10
_MANY = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--store", type=Path, help="a folder that keeps the converted models")


def execute(options: argparse.Namespace) -> None:
    comparison = Comparison(_MODELS, options.threads, options.store)
    print(describe_processor(options.threads))
    print_head("Model", "Case", "Precision", *EMBEDDERS, "Speedup")
    speedups, qualities = [], []
    for model in _MODELS:
        for precision in ("fp32", "int8", "int4"):
            with comparison.open(model, precision, *EMBEDDERS) as backends:
                if len(backends) > 1:
                    speedups += _print_times(model, precision, backends, options.repeats)
                vectors = {name: it.call([QUESTIONS, CORPUS]) for name, it in backends.items()}
            if _REFERENCE in vectors:
                reference = vectors[_REFERENCE]
            cells = (_quality(vectors[it], reference) if it in vectors else "" for it in EMBEDDERS)
            qualities.append([short_name(model), precision, *cells])
    print(f"\nThe geometric mean of the speedups is {geometric_mean(speedups):.2f}.")
    print(f"\nLeast cosine / overlap of the top {_TOP}, over {len(CORPUS)} texts:")
    print_head("Model", "Precision", *EMBEDDERS)
    for row in qualities:
        print_row(*row)
    with comparison.open(_MODELS[0], "fp32", _OURS) as backends:
        backends[_OURS].call([mixed_lengths(_MANY)])
        print(f"\nOne call with {_MANY} texts peaks at {backends[_OURS].peak_megabytes():.0f} MB.")


def _print_times(
    model: str, precision: str, backends: Mapping[str, BackendProcess], repeats: int
) -> list[float]:
    """Prints a row for each workload, and returns our speed over that of each row's best peer."""
    speedups = []
    for workload, texts in WORKLOADS.items():
        calls = {name: partial(backend.call, texts) for name, backend in backends.items()}
        measure(calls, repeats=1)  # A warm-up.
        times = measure(calls, repeats, _PAUSE_SECONDS)
        fastest_peer = min(median(each) for name, each in times.items() if name != _OURS)
        speedups.append(fastest_peer / median(times[_OURS]))
        cells = (median_and_range(times[name]) if name in times else "" for name in EMBEDDERS)
        print_row(short_name(model), workload, precision, *cells, f"{speedups[-1]:.2f}")
    return speedups


def _quality(vectors: Vectors, reference: Vectors) -> str:
    """Both hold the unit vectors of the questions, and then those of the corpus."""

    def best_hits(found: Vectors) -> list[set[int]]:
        scores = found[: len(QUESTIONS)] @ found[len(QUESTIONS) :].T
        return [set(row) for row in np.argsort(-scores)[:, :_TOP]]

    pairs = zip(best_hits(vectors), best_hits(reference), strict=True)
    overlap = np.mean([len(ours & theirs) for ours, theirs in pairs]) / _TOP
    return f"{(vectors * reference).sum(1).min():.4f} / {overlap:.1%}"
