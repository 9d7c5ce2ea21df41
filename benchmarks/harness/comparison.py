"""Opens several backends side by side, for the benchmarks that compare them."""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.data.workloads import BART, T5, short_name
from benchmarks.harness.process import BackendProcess
from benchmarks.peers import BACKENDS, OURS


@dataclass(frozen=True)
class Comparison:
    """The command-line options that those benchmarks share."""

    models: list[str]
    threads: int
    store: Path | None
    """The folder that keeps the peers' models between runs. Without one, they are deleted."""

    bundles: Path | None = None
    """The same for our bundles. It is apart, because they go stale with every change of ours."""

    @staticmethod
    def add_arguments(
        parser: argparse.ArgumentParser, models: Sequence[str], usual: Sequence[str] = ()
    ) -> None:
        """`usual` are those of the `models` that run if none is named. The default is all."""
        parser.add_argument(
            "--model",
            nargs="+",
            type=partial(_model_matching, models),
            default=list(usual or models),
            help=f"a part of each name; default: {', '.join(map(short_name, usual or models))}",
        )
        parser.add_argument("--threads", type=int, default=os.cpu_count())
        store = "a folder that keeps the peers' models: empty it when a converter changes"
        parser.add_argument("--store", type=Path, help=store)
        bundles = "a folder that keeps our bundles; without it, they are baked afresh"
        parser.add_argument("--bundles", type=Path, help=bundles)

    @staticmethod
    def from_options(options: argparse.Namespace) -> "Comparison":
        return Comparison(options.model, options.threads, options.store, options.bundles)

    @contextmanager
    def keeping_peers(self) -> Iterator["Comparison"]:
        """Yields a comparison that has a store, so that no peer's model is converted twice."""
        with tempfile.TemporaryDirectory() as scratch:
            yield replace(self, store=self.store or Path(scratch))

    @contextmanager
    def open(self, model: str, precision: str, *names: str) -> Iterator[dict[str, BackendProcess]]:
        """Yields a process for each named backend that can run the model at that precision."""
        has_encoder = model in (T5, BART)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            processes = {}
            for name in names:
                if BACKENDS[name].supports(has_encoder, precision):
                    store = (self.bundles if name in OURS else self.store) or scratch
                    process = BackendProcess(name, model, precision, store, self.threads)
                    processes[name] = stack.enter_context(closing(process))
            yield processes


def _model_matching(models: Sequence[str], part: str) -> str:
    matches = [model for model in models if part in model]
    if len(matches) != 1:
        raise argparse.ArgumentTypeError(f"it must be part of just one of {', '.join(models)}")
    return matches[0]
