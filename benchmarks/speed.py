"""Time bundles, text to text, beside transformers, CTranslate2, onnxruntime-genai and llama.cpp.

Each backend runs in a process of its own, on the same number of threads. Their runs alternate, so
that a change in the machine's load affects them alike.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import onnxruntime

from benchmarks.data.workloads import (
    PRECISIONS,
    SMOL,
    WORKLOADS,
    Workload,
    fixed_length,
    short_name,
)
from benchmarks.harness import bandwidth, chart
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import out_of, print_head, print_row
from benchmarks.harness.timing import measure, median_and_range
from benchmarks.peers import ENGINES, LLAMA_CPP, OTHER_BUNDLES, PEERS
from benchmarks.peers.backend import Output
from benchmarks.peers.bundles import FILE_NAME

_PAUSE_SECONDS = 0.2
_RELEASED = ("released",)
_BANDWIDTH_ENGINE = "contrib"
"""This engine does not speculate, so its number of steps is known from the number of tokens."""


@dataclass(frozen=True)
class Row:
    """The measurements of one workload at one precision. The dicts are by backend name."""

    workload: Workload
    precision: str
    times: dict[str, list[float]]
    """The milliseconds that each repeat took."""

    outputs: dict[str, list[Output]]
    weight_bytes_per_second: float | None
    """How fast greedy steps read the weight matrices. It is None for beam search."""

    @property
    def label(self) -> tuple[str, str, str]:
        return short_name(self.workload.model), self.workload.name, self.precision

    def speedups(self, peers: Sequence[str] = PEERS) -> dict[str, float]:
        """Returns how many times as fast as the fastest of `peers` each engine is, by median time.

        It is empty if none of them can run this row.
        """
        medians = {name: median(times) for name, times in self.times.items()}
        of_peers = [medians[name] for name in peers if name in medians]
        return {engine: min(of_peers) / medians[engine] for engine in ENGINES if of_peers}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--also", nargs="+", choices=OTHER_BUNDLES, default=[], help="more bundles")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS[SMOL], help="default: all")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="an image file to write")
    Comparison.add_arguments(parser)


def execute(options: argparse.Namespace) -> None:
    comparison = Comparison.from_options(options)
    names = [*PEERS, *LLAMA_CPP, *ENGINES, *options.also]
    peak_bandwidth = bandwidth.bytes_per_second(comparison.threads)
    rows: list[Row] = []
    footprints: list[list[str]] = []
    bandwidth_column = f"Of {peak_bandwidth / 1e9:.1f} GB/s"
    print(describe_processor(comparison.threads))
    ratios = "Speedup", "To llama.cpp", "To released"
    print_head("Model", "Case", "Precision", *names, *ratios, bandwidth_column)
    for model in comparison.models:
        for precision in (it for it in PRECISIONS[model] if it in (options.precision or [it])):
            with comparison.open(model, precision, *names) as backends:
                cells = [_footprint(backends[name]) if name in backends else "" for name in names]
                nodes = (
                    bandwidth.nodes_per_step(backends[it].folder / FILE_NAME) for it in ENGINES
                )
                loads = _plain_loads(backends)
                footprints.append([short_name(model), precision, *cells, *map(str, nodes), loads])
                for row in _measure(model, precision, backends, options.repeats):
                    rows.append(row)
                    _print_times(row, names, peak_bandwidth)
    speedups = {", ".join(row.label): row.speedups() for row in rows}
    mean = geometric_mean(max(by_engine.values()) for by_engine in speedups.values())
    print(f"\nThe geometric mean of the speedups is {mean:.2f}.")
    print("\nFile MB / peak MB on a short prompt / seconds to load:")
    node_columns = (f"Nodes a step, {name}" for name in ENGINES)
    print_head("Model", "Precision", *names, *node_columns, "Seconds to load a plain session")
    for cells in footprints:
        print_row(*cells)
    _print_agreement(rows, names)
    if options.chart:
        chart.draw(speedups, options.chart)


def _footprint(backend: BackendProcess) -> str:
    """Returns the file size, peak memory and load time. Call it before any larger workload."""
    backend.generate(["Why is the sky blue?"], **fixed_length(32))
    megabytes = f"{backend.file_bytes / 1e6:.1f} / {backend.peak_megabytes():.0f}"
    return f"{megabytes} / {backend.load_seconds:.1f}"


def _plain_loads(backends: dict[str, BackendProcess]) -> str:
    """Returns how long ONNX Runtime takes to open the `loop` bundles with its default options."""
    loads = {
        name: partial(onnxruntime.InferenceSession, backends[name].folder / FILE_NAME)
        for name in ("loop", *_RELEASED)
        if name in backends
    }
    times = measure(loads, repeats=3)
    return ", ".join(f"{name} {median(each) / 1000:.1f}" for name, each in times.items())


def _measure(
    model: str, precision: str, backends: dict[str, BackendProcess], repeats: int
) -> Iterator[Row]:
    """Yields a row for each workload of the model. An untimed first run gives the outputs."""
    engine = backends[_BANDWIDTH_ENGINE]
    for workload in (each for each in WORKLOADS if each.model == model):
        calls = {
            name: partial(backend.generate, workload.texts, **workload.parameters)
            for name, backend in backends.items()
        }
        outputs = {name: call() for name, call in calls.items()}
        is_greedy = workload.parameters.get("num_beams") == 1
        if is_greedy:
            calls["first token"] = partial(engine.generate, workload.texts, **fixed_length(1))
        times = measure(calls, repeats, _PAUSE_SECONDS)
        rate = None
        if is_greedy:
            # Without the time to the first token, only the later decoding steps are left.
            seconds = (median(times[_BANDWIDTH_ENGINE]) - median(times.pop("first token"))) / 1000
            steps = len(outputs[_BANDWIDTH_ENGINE][0].ids) - 1
            rate = bandwidth.bytes_per_step(engine.folder / FILE_NAME) * steps / seconds
        yield Row(workload, precision, times, outputs, rate)


def _print_times(row: Row, names: Sequence[str], peak_bandwidth: float) -> None:
    times = (median_and_range(row.times[name]) if name in row.times else "" for name in names)
    baselines = PEERS, LLAMA_CPP, _RELEASED
    best = (max(row.speedups(peers).values(), default=None) for peers in baselines)
    speedups = (f"{speedup:.2f}" if speedup else "" for speedup in best)
    rate = row.weight_bytes_per_second
    print_row(*row.label, *times, *speedups, f"{rate / peak_bandwidth:.0%}" if rate else "")


def _print_agreement(rows: Sequence[Row], names: Sequence[str]) -> None:
    """Compares with transformers at fp32, or with `loop` if fp32 was left out."""
    reference_name = "transformers" if "transformers" in rows[0].outputs else "loop"
    label = f"{reference_name} at {rows[0].precision}"
    print(f"\nTexts that equal those of {label} (and tokens generated):")
    print_head("Model", "Case", "Precision", *names)
    for row in rows:
        first_row = next(other for other in rows if other.workload is row.workload)
        expected = first_row.outputs[reference_name]
        cells = dict.fromkeys(names, "")
        for name, outputs in row.outputs.items():
            pairs = zip(outputs, expected, strict=True)
            same = out_of(output.text == reference.text for output, reference in pairs)
            cells[name] = f"{same} ({sum(len(output.ids) for output in outputs)})"
        print_row(*row.label, *cells.values())
