"""What the benchmarks with rivals share: their options, their processes and their tables."""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers import RIVALS
from benchmarks.peers.process import Process
from benchmarks.workloads import PRECISIONS, SMOL


@dataclass(frozen=True)
class Bench:
    models: list[str]
    threads: int
    store: Path | None

    @staticmethod
    def parse(parser: argparse.ArgumentParser) -> tuple["Bench", argparse.Namespace]:
        parser.add_argument("--model", default="", help="only models whose name has this in it")
        parser.add_argument("--threads", type=int, default=os.cpu_count())
        store = "a folder that keeps the converted models: empty it when a converter changes"
        parser.add_argument("--store", type=Path, help=store)
        options = parser.parse_args()
        if not (models := [model for model in PRECISIONS if options.model in model]):
            parser.error(f"--model must be part of one of {', '.join(PRECISIONS)}")
        return Bench(models, options.threads, options.store), options

    @contextmanager
    def open(self, model: str, precision: str, *names: str) -> Iterator[dict[str, Process]]:
        """Those of the rivals that can run the model at that precision."""
        with ExitStack() as stack:
            store = self.store or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            able = (name for name in names if RIVALS[name].supports(model != SMOL, precision))
            processes = (
                (name, Process(name, model, precision, store, self.threads)) for name in able
            )
            yield {name: stack.enter_context(closing(process)) for name, process in processes}


def print_head(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_row(model: str, *cells: object) -> None:
    print(f"| {' | '.join(map(str, [Path(model).name, *cells]))} |", flush=True)


def out_of(successes: Iterable[bool]) -> str:
    successes = list(successes)
    return f"{sum(successes)} of {len(successes)}"
