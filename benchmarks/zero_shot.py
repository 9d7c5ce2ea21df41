"""Time zero-shot classification with 8 labels, beside transformers' pipeline, and route tickets.

The pipeline runs as it comes, one pair at a time, and with `batch_size`. Each library is given the
tickets one to a call, as a service gets them. --routing counts right answers, and times nothing.
"""

import argparse
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import onnxbake
from benchmarks.data.tickets import RIGHT_TEAMS, TEAMS, TICKETS
from benchmarks.data.workloads import short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import fill
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import out_of, print_head, print_row
from benchmarks.harness.timing import measure, median_and_range

_TASK = "zero-shot-classification"
_MODELS = ["cross-encoder/nli-MiniLM2-L6-H768", "facebook/bart-large-mnli"]
_PRECISIONS = ["fp32", "int8"]
_TEMPLATES = ["This example is {}.", "This ticket is about {}."]
_PAUSE_SECONDS = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser, _MODELS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tickets", type=int, default=len(TICKETS), help="how many to time")
    parser.add_argument("--routing", action="store_true")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    if options.routing:
        print_head("Model", "Template", "Right", "Right at int8", "Same label", "Score error")
    else:
        print_head("Model", "Pipeline", "With batch_size", *_PRECISIONS, "Speedups", "At int8")
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.model:
            store = options.bundles or Path(scratch)
            bundles = {it: _bundle(model, it, store, options.threads) for it in _PRECISIONS}
            if options.routing:
                _print_routing(model, bundles)
            else:
                _print_speed(model, bundles, options)


def _bundle(model: str, precision: str, store: Path, threads: int) -> onnxbake.Bundle:
    folder = store / f"{Path(model).name}-{precision}-zero-shot"
    fill(folder, partial(_bake, model, precision))
    return onnxbake.Bundle(folder / "bundle.onnx", threads=threads)


def _bake(model: str, precision: str, folder: Path) -> None:
    onnxbake.bake(model, folder / "bundle.onnx", task=_TASK, precision=precision)


def _print_speed(
    model: str, bundles: Mapping[str, onnxbake.Bundle], options: argparse.Namespace
) -> None:
    """The speedups are over the pipeline as it comes, and with `batch_size`."""
    import torch
    import transformers

    def on_tickets(classify: Callable[[str], Any]) -> list[Any]:
        return [classify(ticket) for ticket in TICKETS[: options.tickets]]

    torch.set_num_threads(options.threads)
    pipeline = partial(transformers.pipeline(_TASK, model, device="cpu"), candidate_labels=TEAMS)
    classifiers: dict[str, Callable[[str], Any]] = {
        "pipeline": pipeline,
        "batched": partial(pipeline, batch_size=len(TEAMS)),
        **{name: partial(bundle.classify, labels=TEAMS) for name, bundle in bundles.items()},
    }
    for classify in classifiers.values():
        classify("A warm-up.")
    calls = {name: partial(on_tickets, classify) for name, classify in classifiers.items()}
    times = measure(calls, options.repeats, _PAUSE_SECONDS)
    peers = [median(times[name]) for name in ("pipeline", "batched")]
    speedups = (" / ".join(f"{it / median(times[name]):.2f}" for it in peers) for name in bundles)
    print_row(short_name(model), *map(median_and_range, times.values()), *speedups)


def _print_routing(model: str, bundles: Mapping[str, onnxbake.Bundle]) -> None:
    """The error is the mean and the most by which a score at int8 differs from that at fp32."""
    for template in _TEMPLATES:
        found = [
            bundle.classify(TICKETS, labels=TEAMS, hypothesis_template=template)
            for bundle in bundles.values()
        ]
        exact, quantized = (np.array([row.label for row in rows]) for rows in found)
        scores = np.array([[[*row.scores.values()] for row in rows] for rows in found])
        errors = abs(scores[0] - scores[1])
        counts = map(out_of, [exact == RIGHT_TEAMS, quantized == RIGHT_TEAMS, exact == quantized])
        print_row(short_name(model), template, *counts, f"{errors.mean():.3f} / {errors.max():.3f}")
