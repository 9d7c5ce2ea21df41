"""Measure the Java library: loading, gathering calls, compiling schemas, and reusing prompts.

The programs are in runtime/java/benchmarks, and that of the adapters is in runtime/jvm/benchmarks.
This bakes their bundles, and needs a JDK and Maven.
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
_BUNDLES: dict[str, list[tuple[str, ...]]] = {
    "loading": [(SMOL, "fp32"), (SMOL, "int8"), (SMOL, "int4"), (_EMBEDDER, "fp32")],
    "batching": [(SMOL, "int8"), (_EMBEDDER, "fp32"), (_EMBEDDER, "int8"), (_RERANKER, "int8")],
    "schemas": [],
    "reuse": [(SMOL, "int8", "messages", "stream")],
}
"""The models, precisions and any features of each table, whose program has its name."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=_BUNDLES, help="default: all")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(os.cpu_count() or 1))
    with tempfile.TemporaryDirectory() as folder:
        for table in [options.table] if options.table else _BUNDLES:
            paths = [_baked(Path(folder), *each) for each in _BUNDLES[table]]
            variables = f"PROGRAM={table.title()}", f"BUNDLES={' '.join(map(str, paths))}"
            target = "reuse" if table == "reuse" else "benchmark"
            print(flush=True)
            subprocess.check_call(["make", "--silent", target, *variables], cwd=_JAVA_FOLDER)


def _baked(folder: Path, model: str, precision: str, *features: str) -> Path:
    path = folder / f"{'-'.join([short_name(model), precision, *features])}.onnx"
    if not path.exists():
        onnxbake.bake(model, path, precision=precision, features=features)
    return path
