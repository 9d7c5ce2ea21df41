"""Runs a backend in a process of its own, so that it shares no memory or threads with another."""

import multiprocessing
import resource
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.harness.resident import megabytes
from benchmarks.peers import BACKENDS, SAME_FILES
from benchmarks.peers.backend import Output

_Result = TypeVar("_Result")
_BATCH_SIZE = 10
_loaded: list[Callable[..., Any]] = []
"""In the child process, this holds the one model that `_load` has opened."""


class BackendProcess:
    """A model that one backend has loaded in a child process.

    The model is first converted into a folder under `store`, unless that folder exists.
    """

    def __init__(self, name: str, model: str, precision: str, store: Path, threads: int) -> None:
        folder = store / f"{Path(model).name}-{precision}-{SAME_FILES.get(name, name)}"
        self.conversion = fill(folder, partial(BACKENDS[name].convert, model, precision))
        """The seconds and the peak MB that converting took, unless the store had the model."""

        self.folder = folder
        self.file_bytes = sum(file.stat().st_size for file in folder.iterdir())
        self._process = new_process()
        self.load_seconds = self._process.submit(_load, name, folder, threads).result()

    def call(self, texts: object, **parameters: Any) -> Any:
        return self._process.submit(_call, texts, parameters).result()

    def generate(self, texts: list[str], **parameters: Any) -> list[Output]:
        return list(self.call(texts, **parameters))

    def generate_in_batches(self, texts: list[str], **parameters: Any) -> list[Output]:
        batches = (
            texts[start : start + _BATCH_SIZE] for start in range(0, len(texts), _BATCH_SIZE)
        )
        return [output for batch in batches for output in self.generate(batch, **parameters)]

    def peak_megabytes(self) -> float:
        return self._process.submit(megabytes, "VmHWM").result()

    def close(self) -> None:
        self._process.shutdown()


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_new_process(function: Callable[..., _Result], *arguments: object) -> _Result:
    with new_process() as process:
        return process.submit(function, *arguments).result()


def fill(folder: Path, write: Callable[[Path], object]) -> tuple[float, ...]:
    """Has `write` fill the folder, unless that exists. Returns the seconds and peak MB it took.

    Another process writes, so that its memory does not count in any later peak. The folder gets its
    name last, so that an interrupted conversion is never reused.
    """
    if folder.exists():
        return ()
    unfinished = folder.with_name(f"{folder.name}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    cost = in_new_process(_cost_of, partial(write, unfinished))
    unfinished.rename(folder)
    return cost


def _cost_of(work: Callable[[], object]) -> tuple[float, float]:
    start = time.perf_counter()
    work()
    of_children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return time.perf_counter() - start, max(megabytes("VmHWM"), of_children)


def _load(name: str, folder: Path, threads: int) -> float:
    """Opens the model, and returns the seconds that this took without the library's import."""
    load = BACKENDS[name].loader(threads)
    start = time.perf_counter()
    _loaded.append(load(folder))
    return time.perf_counter() - start


def _call(texts: object, parameters: dict[str, Any]) -> Any:
    return _loaded[0](texts, **parameters)
