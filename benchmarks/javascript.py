"""Time generation and embedding beside transformers.js, in Node and in Chromium.

Each model has a process of its own. All those of one table are open together and take turns, so
that the precisions can be compared as well as the libraries. This needs Node and Chromium, and
installs transformers.js under runtime/js/build.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks.data.prompts import QUESTIONS, SENTENCES
from benchmarks.data.workloads import question_after
from benchmarks.harness.node import JavaScriptModel, make
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range
from benchmarks.peers.javascript import converted

_PEER = "transformers.js"
_PLACES = ("Node", "Chromium")
_PAUSE_SECONDS = 0.2
_BUNDLES = {
    "fp32": ("bundle", "fp32"),
    "int8": ("bundle", "int8"),
    "int4": ("bundle", "int4"),
    "portable int4": ("portable", "int4"),
}
"""The kind and the precision of each row's bundle. Its peer has the same precision."""

_WORKLOADS: dict[str, dict[str, dict[str, Any]]] = {
    "generate": {
        "a question, 24 tokens": {"calls": [["Why is the sky blue?"]], "tokens": 24},
        "100 words, 1 token": {"calls": [question_after(100)], "tokens": 1},
    },
    "embed": {
        "32 queries, one by one": {"calls": [[question] for question in QUESTIONS[:32]]},
        "64 sentences at once": {"calls": [SENTENCES[:64]]},
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--places", nargs="+", choices=_PLACES, default=list(_PLACES))
    parser.add_argument("--tasks", nargs="+", choices=_WORKLOADS, default=list(_WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--store", type=Path, help="a folder that keeps the converted models")


def execute(options: argparse.Namespace) -> None:
    make("build", "peer", *(["chromium"] if "Chromium" in options.places else []))
    print(describe_processor(options.threads))
    with tempfile.TemporaryDirectory() as scratch:
        for place in options.places:
            for task in options.tasks:
                print(f"\n{place}, {task}, in milliseconds:")
                with ExitStack() as stack:
                    store = options.store or Path(scratch)
                    models = _open(stack, place, task, store, options.threads)
                    _print_times(models, task, options.repeats)


def _open(
    stack: ExitStack, place: str, task: str, store: Path, threads: int
) -> dict[str, JavaScriptModel]:
    """Returns each bundle by its row's name, and each peer by `_peer_at` its precision."""
    peers = {_peer_at(precision): (_PEER, precision) for _, precision in _BUNDLES.values()}
    models = {}
    for name, (kind, precision) in (_BUNDLES | peers).items():
        folder = converted(kind, task, precision, store)
        library = _PEER if kind == _PEER else "onnxbake"
        setup = {"library": library, "task": task, "precision": precision, "threads": threads}
        models[name] = stack.enter_context(closing(JavaScriptModel(place, folder, **setup)))
        models[name].wait_until_loaded()
    return models


def _peer_at(precision: str) -> str:
    return f"{_PEER} {precision}"


def _print_times(models: dict[str, JavaScriptModel], task: str, repeats: int) -> None:
    print_head("Case", "Bundle", "onnxbake", _PEER, "Speedup")
    speedups = []
    for case, workload in _WORKLOADS[task].items():
        calls = {name: partial(model.run, workload) for name, model in models.items()}
        results = {name: call() for name, call in calls.items()}  # This is the warm-up too.
        require_agreement(results["fp32"], results[_peer_at("fp32")])
        times = measure(calls, repeats, _PAUSE_SECONDS)
        for name, (_, precision) in _BUNDLES.items():
            ours, theirs = times[name], times[_peer_at(precision)]
            speedups.append(median(theirs) / median(ours))
            print_row(case, name, *map(median_and_range, (ours, theirs)), f"{speedups[-1]:.2f}")
    print(f"\nThe geometric mean of the speedups is {geometric_mean(speedups):.2f}.")


def require_agreement(ours: str | list[float], theirs: str | list[float]) -> None:
    """Raises unless both libraries gave the same text or vector, and so did the same work."""
    if not (ours == theirs if isinstance(ours, str) else np.allclose(ours, theirs, atol=1e-4)):
        raise ValueError(f"at fp32, the bundle gave {ours!r:.200} and {_PEER} {theirs!r:.200}")
