"""Time bundles beside transformers, CTranslate2 and onnxruntime-genai, text to text.

Each runs in a process of its own, on the same number of threads, and their runs alternate.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import bandwidth, chart
from benchmarks.bench import Bench, out_of, print_head, print_row
from benchmarks.peers import ENGINES, PEERS, RIVALS
from benchmarks.peers.bundles import FILE
from benchmarks.peers.peer import Output
from benchmarks.peers.process import Process
from benchmarks.timing import measure, summary
from benchmarks.workloads import PRECISIONS, WORKLOADS, Workload, exactly

_PAUSE = 0.2
_STEPPER = "contrib"
"""It takes one step for each token, so the bandwidth is measured on it."""


@dataclass(frozen=True)
class Row:
    workload: Workload
    precision: str
    times: dict[str, list[float]]
    outputs: dict[str, list[Output]]
    step_rate: float | None
    """The bytes of matrices that greedy steps read in a second."""

    def speedups(self) -> dict[str, float]:
        medians = {name: median(times) for name, times in self.times.items()}
        peer = min(time for name, time in medians.items() if name in PEERS)
        return {engine: peer / medians[engine] for engine in ENGINES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    others = [name for name in RIVALS if name not in (*PEERS, *ENGINES)]
    parser.add_argument("--also", nargs="+", choices=others, default=[], help="more bundles")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="an image file to write")
    bench, options = Bench.parse(parser)
    names, reading = [*PEERS, *ENGINES, *options.also], bandwidth.bytes_per_second(bench.threads)
    rows, sizes = list[Row](), []
    print_head("Model", "Case", "Precision", *names, "Speedup", f"Of {reading / 1e9:.1f} GB/s")
    for model in bench.models:
        for precision in PRECISIONS[model]:
            with bench.open(model, precision, *names) as rivals:
                sizes.append((model, precision, {n: _size(it) for n, it in rivals.items()}))
                for row in _measure(model, precision, rivals, options.repeats):
                    rows.append(row)
                    _print_times(row, names, reading)
    speedups = {_label(row): row.speedups() for row in rows}
    mean = geometric_mean(max(each.values()) for each in speedups.values())
    print(f"\nThe geometric mean of the speedups is {mean:.2f}.")
    print("\nFile MB / peak MB on a short prompt / seconds to load:")
    print_head("Model", "Precision", *names)
    for model, precision, cells in sizes:
        print_row(model, precision, *(cells.get(name, "") for name in names))
    _print_agreement(rows, names)
    if options.chart:
        chart.draw(speedups, options.chart)


def _size(rival: Process) -> str:
    rival.generate(["Why is the sky blue?"], **exactly(32))
    megabytes = f"{rival.file_bytes / 1e6:.1f} / {rival.peak_megabytes():.0f}"
    return f"{megabytes} / {rival.load_seconds:.1f}"


def _measure(model: str, precision: str, rivals: dict[str, Process], repeats: int) -> Iterator[Row]:
    for each in (workload for workload in WORKLOADS if workload.model == model):
        calls = {n: partial(it.generate, each.texts, **each.parameters) for n, it in rivals.items()}
        outputs, rate = {name: call() for name, call in calls.items()}, None
        if is_greedy := each.parameters.get("num_beams") == 1:
            calls["first token"] = partial(rivals[_STEPPER].generate, each.texts, **exactly(1))
        times = measure(calls, repeats, _PAUSE)
        if is_greedy:
            seconds = (median(times[_STEPPER]) - median(times.pop("first token"))) / 1000
            steps = len(outputs[_STEPPER][0].ids) - 1
            rate = bandwidth.bytes_per_step(rivals[_STEPPER].folder / FILE) * steps / seconds
        yield Row(each, precision, times, outputs, rate)


def _label(row: Row) -> str:
    return f"{Path(row.workload.model).name}, {row.workload.name}, {row.precision}"


def _print_times(row: Row, names: Sequence[str], reading: float) -> None:
    times = (summary(row.times[name]) if name in row.times else "" for name in names)
    speedup = f"{max(row.speedups().values()):.2f}"
    share = f"{row.step_rate / reading:.0%}" if row.step_rate else ""
    print_row(row.workload.model, row.workload.name, row.precision, *times, speedup, share)


def _print_agreement(rows: Sequence[Row], names: Sequence[str]) -> None:
    print("\nTexts that equal those of transformers (and tokens generated):")
    print_head("Model", "Case", "Precision", *names)
    for row in rows:
        exact = next(it for it in rows if it.workload is row.workload).outputs["transformers"]
        cells = dict.fromkeys(names, "")
        for name, outputs in row.outputs.items():
            same = out_of(ours.text == it.text for ours, it in zip(outputs, exact, strict=True))
            cells[name] = f"{same} ({sum(len(output.ids) for output in outputs)})"
        print_row(row.workload.model, row.workload.name, row.precision, *cells.values())


if __name__ == "__main__":
    main()
