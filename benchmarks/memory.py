"""Measure each engine's memory, and how long it takes to cancel a call. This needs Linux.

Each figure comes from a new process, which holds nothing but the bundle. Name a table to get only
that one: `python -m benchmarks memory long-text`.
"""

import argparse
import ctypes
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks import prompt_memory
from benchmarks.data.article import ARTICLE
from benchmarks.data.prompts import ARTICLES
from benchmarks.data.workloads import T5, fixed_length
from benchmarks.harness.process import in_new_process
from benchmarks.harness.resident import added_peak, megabytes
from benchmarks.harness.tables import print_head, print_row
from onnxbake.graphs.limits import INPUT_TOKENS

_WORDS = ARTICLE.split()
_OUTPUT_LENGTHS = (64, 320, 640)
_PROSE = " ".join(ARTICLES).split()
_LONG_TEXT_WORDS = (1375, 2750, 5500)
_BUNDLE_KINDS: dict[str, dict[str, Any]] = {
    "contrib": {"search": "contrib"},
    "loop": {"search": "loop"},
    "portable": {"portable": True},
}


def held_when_open(path: Path) -> str:
    """Returns the MB that an open bundle takes, once malloc has given back what loading freed."""
    before = megabytes("VmRSS")
    bundle = onnxbake.Bundle(path)
    bundle.run("a", max_new_tokens=1)
    ctypes.CDLL(None).malloc_trim(0)
    return f"{megabytes('VmRSS') - before:.0f}"


def resident_over_calls(path: Path) -> str:
    """Returns the resident MB after 100 and after 1,000 varied calls, which would show a leak."""
    bundle = onnxbake.Bundle(path)
    resident = []
    for n in range(1000):
        texts = [" ".join(_WORDS[n % 200 :][: 1 + n % 7])] * (1 + n % 2)
        bundle.run(texts, num_beams=1 + n % 3, max_new_tokens=1 + n % 4)
        resident.append(megabytes("VmRSS"))
    return f"{resident[99]:.0f}, {resident[-1]:.0f}"


def added_by_output(length: int, path: Path) -> str:
    """Returns the peak MB that a call adds by generating `length` tokens with 4 beams."""
    bundle = onnxbake.Bundle(path)
    bundle.run("a", num_beams=4, max_new_tokens=1)
    call = partial(bundle.run, "a", **fixed_length(length, beams=4))
    return f"{added_peak(call):.0f}"


def time_to_cancel(path: Path) -> str:
    """Returns the milliseconds from `cancel` until a long call ends: the worst of five tries."""
    bundle = onnxbake.Bundle(path)
    delays = []
    for seconds in (0.5, 0.6, 0.7, 0.8, 0.9):
        cancellation = onnxbake.Cancellation()
        due = time.perf_counter() + seconds
        threading.Timer(seconds, cancellation.cancel).start()
        with suppress(onnxbake.CancelledError):
            bundle.run("a", cancellation=cancellation, num_beams=4, min_new_tokens=1000)
        delays.append(time.perf_counter() - due)
    return f"{max(delays) * 1000:.0f}"


def peak_for_many_articles(path: Path) -> str:
    """Returns the process's peak MB, for one call with 100 articles of about 512 tokens each."""
    articles = [" ".join(_PROSE[55 * number :][:400]) for number in range(100)]
    with warnings.catch_warnings(action="ignore", category=onnxbake.TruncationWarning):
        onnxbake.Bundle(path, threads=1).generate(articles)
    return f"{megabytes('VmHWM'):.0f}"


def peak_for_long_text(words: int, path: Path) -> str:
    """Returns the process's peak MB, for one text that the model reads without truncation."""
    text = " ".join(_PROSE[:words])
    ((result,),) = onnxbake.Bundle(path, threads=1).run([text], max_input_length=INPUT_TOKENS)
    if result.truncated:
        raise ValueError(f"the model cannot read {words} words whole: choose another --model")
    return f"{megabytes('VmHWM'):.0f} ({len(result.input_ids)} tokens)"


@dataclass(frozen=True)
class Table:
    """A table of results, with a row for each kind of bundle and a column for each measure."""

    model: str
    bake_options: dict[str, Any]
    measures: dict[str, Callable[[Path], str]]
    """By column title, the function that takes a bundle's path and returns the cell."""

    def show(self, model: str | None, kinds: Mapping[str, dict[str, Any]]) -> None:
        print_head("Bundle", "File, MB", *self.measures)
        with tempfile.TemporaryDirectory() as folder:
            for kind, kind_options in kinds.items():
                options = self.bake_options | kind_options
                path = onnxbake.bake(model or self.model, Path(folder) / "bundle.onnx", **options)
                cells = [in_new_process(measure, path) for measure in self.measures.values()]
                megabytes_on_disk = path.stat().st_size / 1e6
                print_row(kind, f"{megabytes_on_disk:.0f}", *cells)


_CALLS: dict[str, Callable[[Path], str]] = {
    "MB held": held_when_open,
    "MB after 100 and 1,000 calls": resident_over_calls,
    **{
        f"MB added by {length} tokens": partial(added_by_output, length)
        for length in _OUTPUT_LENGTHS
    },
    "ms to cancel": time_to_cancel,
}
_LONG_TEXTS: dict[str, Callable[[Path], str]] = {
    f"Peak MB, {words} words": partial(peak_for_long_text, words) for words in _LONG_TEXT_WORDS
}
_SUMMARIES = {"preset": "summarization"}
_TABLES = {
    "calls": Table(T5, {}, _CALLS).show,
    "long-list": Table(T5, _SUMMARIES, {"Peak MB, 100 articles": peak_for_many_articles}).show,
    "long-text": Table(T5, _SUMMARIES, _LONG_TEXTS).show,
    "long-prompt": prompt_memory.show,
}
"""By name, the function that prints each table."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=_TABLES, help="default: all of them")
    parser.add_argument("--model", help="a checkpoint to take in place of the table's own")
    parser.add_argument("--kinds", nargs="+", choices=_BUNDLE_KINDS, default=list(_BUNDLE_KINDS))


def execute(options: argparse.Namespace) -> None:
    for name in [options.table] if options.table else _TABLES:
        print(f"\n{name}")
        _TABLES[name](options.model, {kind: _BUNDLE_KINDS[kind] for kind in options.kinds})
