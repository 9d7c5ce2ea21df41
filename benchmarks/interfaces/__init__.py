"""Time each wrapper, adapter and command beside a raw call of the same file in the same language.

A wrapper's cost does not depend on the weights, so tiny random models show it best, and
all-MiniLM-L6-v2 confirms it. A raw caller makes its empty inputs once, checks nothing, and leaves
numbers in their tensors. Both use one thread, and take turns. All parts together need a JDK, Maven,
Node, Chromium and pyspark.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness.processor import describe_processor
from benchmarks.interfaces import commands, languages, report, spark
from benchmarks.interfaces.cases import METHODS, calls, opening
from benchmarks.interfaces.models import BUNDLES, baked

_PARTS = {
    "python": languages.in_python,
    "java": languages.in_java,
    "node": languages.in_node,
    "browser": languages.in_browser,
    "spark": spark.in_spark,
    "run": commands.in_run,
}
_COMMANDS = "commands"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parts = [*_PARTS, _COMMANDS]
    add("--parts", nargs="+", choices=parts, default=parts, help="java has both adapters")
    methods = [*METHODS, "open"]
    add("--methods", nargs="+", choices=methods, default=methods)
    add("--open", nargs="+", type=Path, default=[], metavar="FILE", help="more bundles to open")
    add("--seconds", type=float, default=0.25, help="for each figure, after a warm-up")
    add("--bundles", type=Path, help="a folder that keeps the bundles between runs")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(threads=1))
    with tempfile.TemporaryDirectory() as scratch:
        store = (options.bundles or Path(scratch)).resolve()
        bundles = {name: baked(name, store) for name in BUNDLES}
        cases = calls(bundles) + opening([bundles["stream"], bundles["MiniLM"], *options.open])
        chosen = [case for case in cases if case.method in options.methods]
        if parts := [_PARTS[name] for name in options.parts if name in _PARTS]:
            report.print_pairs(pair for part in parts for pair in part(chosen, options.seconds))
        if _COMMANDS in options.parts:
            commands.print_start_ups(bundles, Path(scratch))
