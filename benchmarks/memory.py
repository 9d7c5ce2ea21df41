"""Each engine's memory, and its time to cancel: `python scripts/benchmark_memory.py`, on Linux.

Each figure comes from a process of its own, which holds nothing but the bundle. Name a table to get
only that one: `python scripts/benchmark_memory.py long-text`.
"""

import argparse
import ctypes
import multiprocessing
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.prompts import ARTICLES
from benchmarks.resident import megabytes
from benchmarks.timing import ARTICLE
from benchmarks.workloads import SMOL, T5
from onnxbake.graphs.limits import INPUT_TOKENS

_WORDS = ARTICLE.split()
_LENGTHS = (64, 320, 640)
_PROSE = " ".join(ARTICLES).split()
_TEXT_WORDS = (1375, 2750, 5500)
_KINDS: dict[str, dict[str, Any]] = {
    "contrib": {"search": "contrib"},
    "loop": {"search": "loop"},
    "portable": {"portable": True},
}


def held(path: Path) -> str:
    """The MB that an open bundle takes, once the allocator has given back what loading freed."""
    before = megabytes("VmRSS")
    bundle = onnxbake.Bundle(path)
    bundle.run("a", max_new_tokens=1)
    ctypes.CDLL(None).malloc_trim(0)
    return f"{megabytes('VmRSS') - before:.0f}"


def over_calls(path: Path) -> str:
    """Resident MB after 100 and after 1,000 calls, whose lengths, rows and beams vary."""
    bundle, resident = onnxbake.Bundle(path), []
    for n in range(1000):
        texts = [" ".join(_WORDS[n % 200 :][: 1 + n % 7])] * (1 + n % 2)
        bundle.run(texts, num_beams=1 + n % 3, max_new_tokens=1 + n % 4)
        resident.append(megabytes("VmRSS"))
    return f"{resident[99]:.0f}, {resident[-1]:.0f}"


def growth(length: int, path: Path) -> str:
    """The most MB that one call with 4 beams adds."""
    bundle = onnxbake.Bundle(path)
    bundle.run("a", num_beams=4, max_new_tokens=1)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of loading.
    before = megabytes("VmRSS")
    bundle.run("a", num_beams=4, max_new_tokens=length, min_new_tokens=length)
    return f"{megabytes('VmHWM') - before:.0f}"


def cancelling(path: Path) -> str:
    """The most milliseconds from `cancel` until a long call returns, in five tries."""
    bundle, delays = onnxbake.Bundle(path), []
    for seconds in (0.5, 0.6, 0.7, 0.8, 0.9):
        cancellation, due = onnxbake.Cancellation(), time.perf_counter() + seconds
        threading.Timer(seconds, cancellation.cancel).start()
        with suppress(onnxbake.CancelledError):
            bundle.run("a", cancellation=cancellation, num_beams=4, min_new_tokens=1000)
        delays.append(time.perf_counter() - due)
    return f"{max(delays) * 1000:.0f}"


def many_articles(path: Path) -> str:
    """The process's peak MB, for one call with 100 articles of about 512 tokens each."""
    articles = [" ".join(_PROSE[55 * number :][:400]) for number in range(100)]
    with warnings.catch_warnings(action="ignore", category=onnxbake.TruncationWarning):
        onnxbake.Bundle(path, threads=1).generate(articles)
    return f"{megabytes('VmHWM'):.0f}"


def long_text(words: int, path: Path) -> str:
    """The process's peak MB, for one text that the model reads whole."""
    text = " ".join(_PROSE[:words])
    ((result,),) = onnxbake.Bundle(path, threads=1).run([text], max_input_length=INPUT_TOKENS)
    if result.truncated:
        raise ValueError(f"the model cannot read {words} words whole: choose another --model")
    return f"{megabytes('VmHWM'):.0f} ({len(result.input_ids)} tokens)"


@dataclass(frozen=True)
class Table:
    """It has a row for each kind of bundle, and a column for each measure."""

    model: str
    bake_options: dict[str, Any]
    measures: dict[str, Callable[[Path], str]]

    def show(self, model: str | None, kinds: list[str]) -> None:
        print(f"| Bundle | File, MB | {' | '.join(self.measures)} |")
        print(f"{'|---' * (len(self.measures) + 2)}|")
        context = multiprocessing.get_context("spawn")
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        ):
            for kind in kinds:
                options = self.bake_options | _KINDS[kind]
                path = onnxbake.bake(model or self.model, Path(folder) / "bundle.onnx", **options)
                cells = [pool.submit(measure, path).result() for measure in self.measures.values()]
                megabytes_on_disk = path.stat().st_size / 1e6
                print(f"| {kind} | {megabytes_on_disk:.0f} | {' | '.join(cells)} |", flush=True)


_CALLS: dict[str, Callable[[Path], str]] = {
    "MB held": held,
    "MB after 100 and 1,000 calls": over_calls,
    **{f"MB added by {length} tokens": partial(growth, length) for length in _LENGTHS},
    "ms to cancel": cancelling,
}
_LONG_TEXTS: dict[str, Callable[[Path], str]] = {
    f"Peak MB, {words} words": partial(long_text, words) for words in _TEXT_WORDS
}
_SUMMARIES = {"preset": "summarization"}
_TABLES = {
    "calls": Table(T5, {}, _CALLS),
    "long-list": Table(T5, _SUMMARIES, {"Peak MB, 100 articles": many_articles}),
    "long-text": Table(T5, _SUMMARIES, _LONG_TEXTS),
    "long-prompt": Table(SMOL, {"defaults": {"max_new_tokens": 16}}, _LONG_TEXTS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=_TABLES, help="default: all of them")
    parser.add_argument("--model", help="a checkpoint to take in place of the table's own")
    parser.add_argument("--kinds", nargs="+", choices=_KINDS, default=list(_KINDS))
    arguments = parser.parse_args()
    for name in [arguments.table] if arguments.table else _TABLES:
        print(f"\n{name}\n")
        _TABLES[name].show(arguments.model, arguments.kinds)


if __name__ == "__main__":
    main()
