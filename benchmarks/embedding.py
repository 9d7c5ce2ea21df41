"""Time embeddings, text to vector, beside the fastest peers in Python and in Java.

The peers are fastembed and, for one short query, a plain export behind the native tokenizer. With
--full it also times sentence-transformers, compares each library's vectors and search results with
those of sentence-transformers on torch, and measures the peak memory of one call with 10,000 texts.
Java needs a JDK and Maven.
"""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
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
from benchmarks.peers import java_embedders
from benchmarks.peers.embedders import EMBEDDERS, Vectors

_MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"]
_PRECISIONS = ["fp32", "int8"]
_OURS, _REFERENCE, _PLAIN = "onnxbake", "st-torch", "plain"
_FASTEST = ["fastembed", _PLAIN, _OURS]
_LIBRARIES = [name for name in EMBEDDERS if name != _PLAIN]
_PAUSE_SECONDS = 0.1
_QUERY_REPEATS = 3
"""Short queries take little time and vary most, so they are repeated this many times as often."""

_TOP = 10
_MANY = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser, _MODELS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--full", action="store_true", help="add slower peers, quality and memory")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    with Comparison.from_options(options).keeping_peers() as comparison:
        _print_speed(comparison, list(EMBEDDERS) if options.full else _FASTEST, options.repeats)
        if options.full:
            _print_quality(comparison)
            _print_memory(comparison)


def _print_speed(comparison: Comparison, names: Sequence[str], repeats: int) -> None:
    """Prints the times in Python, and then those of the first model in Java."""
    classpath = java_embedders.build_classpath()
    print_head("Model", "Case", "Precision", *names, "Speedup")
    speedups, java_rows = [], []
    for model in comparison.models:
        for precision in _PRECISIONS:
            with comparison.open(model, precision, *names) as backends:
                for workload, calls in WORKLOADS.items():
                    times = _times(backends, calls, repeats)
                    speedups.append(_speedup(times))
                    print_row(short_name(model), workload, precision, *_cells(times, names))
                if model == comparison.models[0]:
                    folders = backends[_PLAIN].folder, backends[_OURS].folder
                    counts = comparison.threads, repeats * _QUERY_REPEATS
                    plain, ours = java_embedders.time_queries(
                        classpath, *folders, QUESTIONS, *counts
                    )
                    cells = _cells({_PLAIN: plain, _OURS: ours}, [_PLAIN, _OURS])
                    java_rows.append([short_name(model), precision, *cells])
    print(f"\nThe geometric mean of the speedups is {geometric_mean(speedups):.2f}.")
    print(f"\nOne short query, {len(QUESTIONS)} times, in Java:")
    print_head("Model", "Precision", _PLAIN, _OURS, "Speedup")
    for row in java_rows:
        print_row(*row)


def _times(
    backends: Mapping[str, BackendProcess], calls: list[list[str]], repeats: int
) -> dict[str, list[float]]:
    """Returns the milliseconds that each backend took for all `calls`, in each repeat."""
    are_queries = all(len(texts) == 1 for texts in calls)
    chosen = {name: it for name, it in backends.items() if are_queries or name != _PLAIN}
    for backend in chosen.values():
        backend.call([texts[:2] for texts in calls])  # A warm-up.
    runs = {name: partial(backend.call, calls) for name, backend in chosen.items()}
    return measure(runs, repeats * _QUERY_REPEATS if are_queries else repeats, _PAUSE_SECONDS)


def _speedup(times: Mapping[str, list[float]]) -> float:
    """Returns our speed over that of the fastest peer."""
    return min(median(each) for name, each in times.items() if name != _OURS) / median(times[_OURS])


def _cells(times: Mapping[str, list[float]], names: Sequence[str]) -> list[str]:
    cells = (median_and_range(times[name]) if name in times else "" for name in names)
    return [*cells, f"{_speedup(times):.2f}"]


def _print_quality(comparison: Comparison) -> None:
    print(f"\nLeast cosine / overlap of the top {_TOP}, over {len(CORPUS)} texts:")
    print_head("Model", "Precision", *_LIBRARIES)
    for model in comparison.models:
        for precision in (*_PRECISIONS, "int4"):
            with comparison.open(model, precision, *_LIBRARIES) as backends:
                vectors = {name: it.call([QUESTIONS, CORPUS]) for name, it in backends.items()}
            if _REFERENCE in vectors:
                reference = vectors[_REFERENCE]
            cells = (_quality(vectors[it], reference) if it in vectors else "" for it in _LIBRARIES)
            print_row(short_name(model), precision, *cells)


def _print_memory(comparison: Comparison) -> None:
    with comparison.open(comparison.models[0], "fp32", _OURS) as backends:
        backends[_OURS].call([mixed_lengths(_MANY)])
        print(f"\nOne call with {_MANY} texts peaks at {backends[_OURS].peak_megabytes():.0f} MB.")


def _quality(vectors: Vectors, reference: Vectors) -> str:
    """Both hold the unit vectors of the questions, and then those of the corpus."""

    def best_hits(found: Vectors) -> list[set[int]]:
        scores = found[: len(QUESTIONS)] @ found[len(QUESTIONS) :].T
        return [set(row) for row in np.argsort(-scores)[:, :_TOP]]

    pairs = zip(best_hits(vectors), best_hits(reference), strict=True)
    overlap = np.mean([len(ours & theirs) for ours, theirs in pairs]) / _TOP
    return f"{(vectors * reference).sum(1).min():.4f} / {overlap:.1%}"
