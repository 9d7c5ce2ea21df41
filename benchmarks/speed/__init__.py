"""Time bundles, text to text, beside llama.cpp, onnxruntime-genai and CTranslate2.

Each library runs in a process of its own, on the same number of threads, and starts every call with
an empty cache. Their calls alternate, so that a change in the machine's load affects them alike.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from benchmarks.data.cases import CASES, Case
from benchmarks.data.workloads import LARGE_SMOL, PRECISIONS, SMOL, T5, fixed_length, short_name
from benchmarks.harness import chart
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.step_nodes import nodes_per_step
from benchmarks.harness.tables import print_head, print_row
from benchmarks.peers import llama_server
from benchmarks.peers.bundles import FILE_NAME
from benchmarks.speed import columns, report, steps
from benchmarks.speed.rows import Row, time_calls

_STEPS = "steps"
_ROWS = [*dict.fromkeys(case.name for cases in CASES.values() for case in cases), _STEPS]
_FOOTPRINT = (
    *("Seconds and peak MB to convert", "File, MB", "Seconds to load"),
    *("Peak MB, short call", "Peak MB, all rows", "Nodes"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser, list(CASES), usual=[T5, SMOL, LARGE_SMOL])
    precisions = ["fp32", "int8", "int4"]
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    rows = f"default: all; {_STEPS} is the cost of a step at 1,000 generated tokens"
    parser.add_argument("--rows", nargs="+", choices=_ROWS, default=_ROWS, help=rows)
    usual = f"default: {' '.join(columns.USUAL)}"
    parser.add_argument(
        "--columns", nargs="+", choices=columns.ALL, default=columns.USUAL, help=usual
    )
    parser.add_argument("--prompts", type=int, help="the most calls for a row; default: 1 to 4")
    parser.add_argument("--repeats", type=int, default=1, help="how often each call is timed")
    parser.add_argument("--chart", type=Path, help="an image file to write")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    chosen = list(options.columns)
    if set(chosen) & set(columns.SPECULATING_PEERS) and not llama_server.is_installed():
        print("llama.cpp's drafts are left out, because no llama-server is on the PATH.")
        chosen = [column for column in chosen if column not in columns.SPECULATING_PEERS]
    with Comparison.from_options(options).keeping_peers() as comparison:
        rows = {model: _time_model(comparison, model, chosen, options) for model in options.model}
        speedups = {
            f"{short_name(model)}, {row.precision}, {row.case.name}": row.speedups()
            for model, each in rows.items()
            for row in each
            if row.speedups()
        }
        if speedups:
            report.print_means(rows)
            if options.chart:
                chart.draw(speedups, options.chart)
        if _STEPS in options.rows:
            _print_steps(comparison, chosen, options.precision)


def _time_model(
    comparison: Comparison, model: str, chosen: Sequence[str], options: argparse.Namespace
) -> list[Row]:
    """Prints the model's times, each row as it is measured, and then its footprints."""
    cases = [case for case in CASES[model] if case.name in options.rows]
    precisions = [each for each in PRECISIONS[model] if each in options.precision]
    if not (cases and precisions):
        return []
    shown, rows, footprints = columns.of_model(model, chosen), [], []
    report.print_times_head(model, cases, shown)
    for precision in precisions:
        # A schema needs other bakes. They are opened after the plain ones are closed.
        by_bakes = groupby(sorted(cases, key=lambda it: it.has_schema), lambda it: it.has_schema)
        for has_schema, group in ((key, list(each)) for key, each in by_bakes):
            names = dict.fromkeys(it for case in group for it in columns.backends_of(shown, case))
            with comparison.open(model, precision, *names) as backends:
                listed = {} if has_schema else _with_footprint(backends, shown)
                first_peaks = {name: _first_peak(backend) for name, backend in listed.items()}
                for row in _time_cases(backends, precision, group, shown, options):
                    report.print_times(row, shown)
                    rows.append(row)
                for name, peak in first_peaks.items():
                    footprints.append([precision, name, *_footprint(name, listed[name], peak)])
    report.print_doubts(rows)
    if footprints:
        print_head("Precision", "Library", *_FOOTPRINT)
    for cells in footprints:
        print_row(*cells)
    return rows


def _time_cases(
    backends: dict[str, BackendProcess],
    precision: str,
    cases: Sequence[Case],
    shown: Sequence[str],
    options: argparse.Namespace,
) -> Iterator[Row]:
    for case in cases:
        column_of = columns.backends_of(shown, case)
        running = {name: backends[name] for name in column_of if name in backends}
        calls = options.prompts or case.usual_calls
        times, outputs = time_calls(running, case, calls, options.repeats)
        yield Row(
            precision,
            case,
            {column_of[name]: each for name, each in times.items()},
            {column_of[name]: each for name, each in outputs.items()},
        )


def _with_footprint(
    backends: dict[str, BackendProcess], shown: Sequence[str]
) -> dict[str, BackendProcess]:
    """A server's memory is in another process than the one that is measured, so it has none."""
    names = (name for name in shown if name not in columns.SPECULATING_PEERS)
    return {name: backends[name] for name in names if name in backends}


def _first_peak(backend: BackendProcess) -> float:
    backend.generate(["Why is the sky blue?"], **fixed_length(4))
    return backend.peak_megabytes()


def _footprint(name: str, backend: BackendProcess, first_peak: float) -> list[object]:
    nodes = nodes_per_step(backend.folder / FILE_NAME) if name in columns.BAKES else ""
    sizes = f"{backend.file_bytes / 1e6:.0f}", f"{backend.load_seconds:.1f}"
    conversion = " and ".join(f"{it:.0f}" for it in backend.conversion)
    return [conversion, *sizes, f"{first_peak:.0f}", f"{backend.peak_megabytes():.0f}", nodes]


def _print_steps(comparison: Comparison, chosen: Sequence[str], precisions: Sequence[str]) -> None:
    shown = [column for column in steps.BACKENDS if column in chosen]
    models = [model for model in comparison.models if model in (SMOL, LARGE_SMOL)]
    if models and shown:
        print("\n### The cost of a step\n\nMilliseconds at 100 generated tokens, and at 1,000.")
        print_head("Model", "Precision", *shown)
    for model in models if shown else ():
        for precision in (each for each in PRECISIONS[model] if each in precisions):
            costs = (steps.step_costs(comparison, model, precision, column) for column in shown)
            cells = (f"{early:.1f} and {late:.1f}" for early, late in costs)
            print_row(short_name(model), precision, *cells)
