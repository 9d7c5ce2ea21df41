"""Opens several backends side by side, for the benchmarks that compare them."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data.workloads import BART, PRECISIONS, T5
from benchmarks.harness.process import BackendProcess
from benchmarks.peers import BACKENDS


@dataclass(frozen=True)
class Comparison:
    """The command-line options that those benchmarks share."""

    models: list[str]
    threads: int
    store: Path | None
    """The folder that keeps converted models between runs. Without one, they are deleted."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--model",
            type=_models_matching,
            default="",
            help="only models whose name has this in it",
        )
        parser.add_argument("--threads", type=int, default=os.cpu_count())
        store = "a folder that keeps the converted models: empty it when a converter changes"
        parser.add_argument("--store", type=Path, help=store)

    @staticmethod
    def from_options(options: argparse.Namespace) -> "Comparison":
        return Comparison(options.model, options.threads, options.store)

    @contextmanager
    def open(self, model: str, precision: str, *names: str) -> Iterator[dict[str, BackendProcess]]:
        """Yields a process for each named backend that can run the model at that precision."""
        has_encoder = model in (T5, BART)
        with ExitStack() as stack:
            store = self.store or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            processes = {}
            for name in names:
                if BACKENDS[name].supports(has_encoder, precision):
                    process = BackendProcess(name, model, precision, store, self.threads)
                    processes[name] = stack.enter_context(closing(process))
            yield processes


def _models_matching(part: str) -> list[str]:
    if models := [model for model in PRECISIONS if part in model]:
        return models
    raise argparse.ArgumentTypeError(f"it must be part of one of {', '.join(PRECISIONS)}")
