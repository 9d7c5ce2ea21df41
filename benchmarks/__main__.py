"""Run one benchmark, or all of them in turn. All take about three hours, and need Linux."""

import argparse
import importlib
import subprocess
import sys
from collections.abc import Sequence

BENCHMARKS = {
    "speed": "benchmarks.speed",
    "quality": "benchmarks.quality",
    "optimizations": "benchmarks.optimizations",
    "streaming": "benchmarks.streaming",
    "embedding": "benchmarks.embedding",
    "speech": "benchmarks.speech",
    "zero-shot": "benchmarks.zero_shot",
    "static-embedding": "benchmarks.static_embedding",
    "grammar": "benchmarks.grammar",
    "interfaces": "benchmarks.interfaces",
    "java": "benchmarks.java",
    "javascript": "benchmarks.javascript",
    "loading": "benchmarks.loading",
    "node-loading": "benchmarks.node_loading",
    "nodes": "benchmarks.nodes",
    "memory": "benchmarks.memory",
    "tokenizers": "benchmarks.tokenizer_speed",
}
"""The module of each benchmark. It has the functions `add_arguments` and `execute`."""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("benchmark", nargs="?", choices=BENCHMARKS, help="default: all of them")
    parser.add_argument(
        "arguments", nargs=argparse.REMAINDER, help="for that benchmark; its --help lists them"
    )
    chosen = parser.parse_args(arguments)
    if chosen.benchmark is None:
        return _run_all()
    module = importlib.import_module(BENCHMARKS[chosen.benchmark])
    own_parser = argparse.ArgumentParser(
        prog=f"{parser.prog} {chosen.benchmark}", description=module.__doc__
    )
    module.add_arguments(own_parser)
    module.execute(own_parser.parse_args(chosen.arguments))
    return 0


def _run_all() -> int:
    """Returns the exit status of the first benchmark that fails, or 0.

    Each gets a new process, so that the models and threads of one cannot slow down the next.
    """
    for name in BENCHMARKS:
        print(f"\n## {name}", flush=True)
        if status := subprocess.call([sys.executable, "-m", "benchmarks", name]):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
