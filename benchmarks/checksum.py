"""Measure what the checksum adds to the time of opening a bundle that is in the page cache.

With no file given, SmolLM2-135M-Instruct is baked at each precision.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnxbake
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range
from onnxbake.bundle_file import BundleFile
from onnxbake.data_file import files

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundles", metavar="FILE", nargs="*", type=Path)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    print_head("Bundle", "MB", "Opening, ms", "With checksum=False, ms", "The check alone, ms")
    for path in options.bundles or _baked():
        _print_times(path, options.threads, options.repeats)


def _baked() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for precision in ("fp32", "int8", "int4"):
            yield onnxbake.bake(_MODEL, Path(folder, f"{precision}.onnx"), precision=precision)


def _print_times(path: Path, threads: int, repeats: int) -> None:
    calls = {
        "checked": lambda: onnxbake.Bundle(path, threads=threads),
        "unchecked": lambda: onnxbake.Bundle(path, threads=threads, checksum=False),
        "check": lambda: BundleFile(path),
    }
    BundleFile(path)  # This brings the file into the page cache.
    megabytes = sum(file.stat().st_size for file in files(path)) / 1e6
    times = measure(calls, repeats).values()
    print_row(path.name, f"{megabytes:.0f}", *map(median_and_range, times))
