"""Measure the peak memory of opening a bundle in Node and generating with it. This needs Linux.

Each row comes from a new process. Its resident peak counts the mapped pages of the file, which the
system can reclaim and processes can share. Its private peak does not, and is sampled.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.harness.node import JavaScriptModel, make, start_node
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.resident import megabytes
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure
from benchmarks.peers.javascript import converted

_LOADINGS = {"copied": None, "mapped": "mapped", "mapped, no prepacking": "unpacked"}
_WORKLOAD = {"calls": [["Why is the sky blue?"]], "tokens": 24}
_SAMPLE_SECONDS = 0.002
_EMPTY_RUNTIME = """
require("onnxruntime-node").InferenceSession.create(new Uint8Array(1), { logSeverityLevel: 4 })
  .catch(() => { console.log(); process.stdin.resume(); });
"""
"""This program starts ONNX Runtime on bytes that are no model, and waits for its input to end."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--store", type=Path, help="a folder that keeps the converted models")


def execute(options: argparse.Namespace) -> None:
    make("build")
    print(describe_processor(options.threads))
    resident, private = _runtime_megabytes()
    print(f"Node with ONNX Runtime takes {resident:.0f} MB, of which {private:.0f} are private.")
    print("Each peak is in MB, and then without the runtime as a multiple of the file.")
    print_head("Precision", "File, MB", "Loading", "Resident peak", "Private peak", "ms a call")
    with tempfile.TemporaryDirectory() as scratch:
        for precision in ("fp32", "int8", "int4"):
            folder = converted("bundle", "generate", precision, options.store or Path(scratch))
            size = (folder / "bundle.onnx").stat().st_size / 1e6
            for name, loading in _LOADINGS.items():
                if (precision, loading) == ("int4", "unpacked"):
                    continue  # `MatMulNBits` then has no kernel, and a call takes 15 times as long.
                *peaks, milliseconds = _measure(folder, options.threads, loading)
                pairs = zip(peaks, (resident, private), strict=True)
                cells = [f"{peak:.0f} ({(peak - own) / size:.2f})" for peak, own in pairs]
                print_row(precision, f"{size:.0f}", name, *cells, f"{milliseconds:.0f}")


def _runtime_megabytes() -> tuple[float, float]:
    with start_node("--input-type=commonjs", "--eval", _EMPTY_RUNTIME) as node:
        assert node.stdout
        node.stdout.readline()
        found = megabytes("VmHWM", node.pid), megabytes("RssAnon", node.pid)
        node.communicate()
    return found


def _measure(folder: Path, threads: int, loading: str | None) -> tuple[float, float, float]:
    """Returns the resident and the private peak up to the end of one call, and a call's time."""
    setup = {"library": "onnxbake", "task": "generate", "threads": threads, "loading": loading}
    with closing(JavaScriptModel("Node", folder, **setup)) as model, ThreadPoolExecutor(1) as pool:
        call = partial(model.run, _WORKLOAD)
        loaded, called = pool.submit(model.wait_until_loaded), pool.submit(call)
        private = 0.0
        while not called.done():
            private = max(private, megabytes("RssAnon", model.process.pid))
            time.sleep(_SAMPLE_SECONDS)
        loaded.result()
        resident = megabytes("VmHWM", model.process.pid)
        return resident, private, median(measure({"call": call}, repeats=3)["call"])
