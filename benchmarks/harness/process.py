"""A rival in a process of its own, so that its memory and its threads are its own."""

import multiprocessing
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.peers import RIVALS
from benchmarks.peers.peer import Generate, Output
from benchmarks.resident import megabytes

_BATCH = 10
_loaded: list[Generate] = []


class Process:
    """Converts the model into a folder under `store`, unless that is there, and opens it."""

    def __init__(self, name: str, model: str, precision: str, store: Path, threads: int) -> None:
        self.folder = folder = store / f"{Path(model).name}-{precision}-{name}"
        if not folder.exists():
            with _process() as converter:
                converter.submit(_convert, name, model, precision, folder).result()
        self.file_bytes = sum(file.stat().st_size for file in folder.iterdir())
        self._process = _process()
        self.load_seconds = self._process.submit(_load, name, folder, threads).result()

    def generate(self, texts: list[str], **parameters: Any) -> list[Output]:
        return self._process.submit(_generate, texts, parameters).result()

    def in_batches(self, texts: list[str], **parameters: Any) -> list[Output]:
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return [output for batch in batches for output in self.generate(batch, **parameters)]

    def peak_megabytes(self) -> float:
        return self._process.submit(megabytes, "VmHWM").result()

    def close(self) -> None:
        self._process.shutdown()


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _convert(name: str, model: str, precision: str, folder: Path) -> None:
    unfinished = folder.with_name(f"{folder.name}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    RIVALS[name].convert(model, precision, unfinished)
    unfinished.rename(folder)


def _load(name: str, folder: Path, threads: int) -> float:
    load, start = RIVALS[name].loader(threads), time.perf_counter()
    _loaded.append(load(folder))
    return time.perf_counter() - start


def _generate(texts: list[str], parameters: dict[str, Any]) -> list[Output]:
    return _loaded[0](texts, **parameters)
