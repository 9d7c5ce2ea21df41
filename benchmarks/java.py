"""Measure the Java library: the memory of loading, gathering calls, and compiling schemas.

The programs are in runtime/java/benchmarks. This bakes their bundles, and needs a JDK and Maven.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import onnxbake
from benchmarks.data.workloads import SMOL, short_name
from benchmarks.harness.processor import describe_processor

_JAVA_FOLDER = Path(__file__).parents[1] / "runtime" / "java"
_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_BUNDLES = {
    "loading": [(SMOL, "fp32"), (SMOL, "int8"), (SMOL, "int4"), (_EMBEDDER, "fp32")],
    "batching": [(SMOL, "int8"), (_EMBEDDER, "fp32"), (_EMBEDDER, "int8"), (_RERANKER, "int8")],
    "schemas": [],
}
"""The models and precisions of each table, whose program has its name."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=_BUNDLES, help="default: all")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(os.cpu_count() or 1))
    with tempfile.TemporaryDirectory() as folder:
        for table in [options.table] if options.table else _BUNDLES:
            paths = [_baked(*each, Path(folder)) for each in _BUNDLES[table]]
            variables = f"PROGRAM={table.title()}", f"BUNDLES={' '.join(map(str, paths))}"
            print(flush=True)
            subprocess.check_call(["make", "--silent", "benchmark", *variables], cwd=_JAVA_FOLDER)


def _baked(model: str, precision: str, folder: Path) -> Path:
    path = folder / f"{short_name(model)}-{precision}.onnx"
    return path if path.exists() else onnxbake.bake(model, path, precision=precision)
