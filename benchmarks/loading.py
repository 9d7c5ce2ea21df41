"""Time the loading of SmolLM2-135M-Instruct, baked `--with messages,stream,grammar`.

Every load has a new process, and reads a file that the system has cached. The time leaves out the
library's import. A plain session is `InferenceSession(path)`, with no options. The peers load their
tokenizer too. The loads take turns, so that a change in the machine's load affects them alike.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import onnxruntime

import onnxbake
from benchmarks.data.workloads import SMOL
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess, fill, in_new_process
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import median_and_range
from benchmarks.peers import BACKENDS
from benchmarks.peers.bundles import FILE_NAME, BundleBackend

_CHAT = BundleBackend(features=["messages", "stream", "grammar"])
_PRECISIONS = ["fp32", "int8", "int4"]
_PEERS = ["genai", "llama.cpp"]
_PLAIN = "Plain session"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser, [SMOL])
    parser.add_argument("--precision", nargs="+", choices=_PRECISIONS, default=_PRECISIONS)
    parser.add_argument("--peers", nargs="*", choices=_PEERS, default=_PEERS)
    beside = "bundles to open in a plain session too, each with the rows of its own precision"
    parser.add_argument("--beside", nargs="+", type=Path, default=[], metavar="FILE", help=beside)
    parser.add_argument("--repeats", type=int, default=7)


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    precision_of = {path: in_new_process(_precision_of, path) for path in options.beside}
    if left_out := [str(path) for path, it in precision_of.items() if it not in options.precision]:
        raise SystemExit(f"not a bundle at a chosen precision: {', '.join(left_out)}")
    print_head("Precision", "Loaded by", "Milliseconds", "The plain session's time over this")
    for precision in options.precision:
        others = [path for path, it in precision_of.items() if it == precision]
        with tempfile.TemporaryDirectory() as scratch:
            loads = _loads(options, precision, others, Path(scratch))
            times: dict[str, list[float]] = {name: [] for name in loads}
            for _ in range(options.repeats):
                for name, load in loads.items():
                    times[name].append(load() * 1000)
        for name, each in times.items():
            ratio = median(times[_PLAIN]) / median(each)
            print_row(precision, name, median_and_range(each), f"{ratio:.2f}")


def _loads(
    options: argparse.Namespace, precision: str, others: list[Path], scratch: Path
) -> dict[str, Callable[[], float]]:
    """Returns a function for each row, which loads the model once and returns the seconds."""
    folder = (options.bundles or scratch) / f"{Path(SMOL).name}-{precision}-chat"
    fill(folder, partial(_CHAT.convert, SMOL, precision))
    path, store = folder / FILE_NAME, options.store or scratch
    loads: dict[str, Callable[[], float]] = {
        _PLAIN: partial(in_new_process, _open_plainly, path),
        "Python wrapper": partial(in_new_process, _open_wrapped, path, options.threads),
    }
    for other in others:
        loads[f"{_PLAIN} of {other.name}"] = partial(in_new_process, _open_plainly, other)
    for peer in options.peers:
        if BACKENDS[peer].supports(False, precision):
            loads[peer] = partial(_open_peer, peer, precision, store, options.threads)
    return loads


def _precision_of(path: Path) -> object:
    return onnxbake.Bundle(path).metadata.get("precision")


def _open_plainly(path: Path) -> float:
    return _seconds_to_open(partial(onnxruntime.InferenceSession, path))


def _open_wrapped(path: Path, threads: int) -> float:
    return _seconds_to_open(partial(onnxbake.Bundle, path, threads=threads))


def _seconds_to_open(open_model: Callable[[], object]) -> float:
    start = time.perf_counter()
    _model = open_model()  # It is kept, so that the time to free it does not count.
    return time.perf_counter() - start


def _open_peer(name: str, precision: str, store: Path, threads: int) -> float:
    with closing(BackendProcess(name, SMOL, precision, store, threads)) as process:
        return process.load_seconds
