"""Running a stream of rows through a bundle: in batches of like length, and in order."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from onnxbake.batches import run_by_length
from onnxbake.bundle import Cancellation
from onnxbake.errors import InputError, OnnxbakeError
from onnxbake.scripts.records.row import Fields, Row

_BATCHES_TO_SORT = 8
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Runner:
    call: Callable[[list[Row], Cancellation], list[list[Fields]]]
    """From rows to the results of each."""

    batch_size: int

    def __call__(self, rows: Iterator[Row]) -> Iterator[tuple[Row, list[Fields]]]:
        """Each row with its results, or with none if it failed or is skipped."""
        for window in _windows(rows, self.batch_size * _BATCHES_TO_SORT):
            results = run_by_length(self.run, window, lambda row: len(row.text), self.batch_size)
            for row, found in zip(window, results, strict=True):
                if isinstance(found, OnnxbakeError):
                    yield replace(row, error=str(found)), []
                else:
                    yield row, found

    def run(self, rows: list[Row]) -> list[list[Fields]]:
        """The call has a thread of its own, so that this one can see Ctrl-C and cancel it."""
        if error := next((row.error for row in rows if row.error), None):
            raise InputError(error)
        cancellation, wanted = Cancellation(), [row for row in rows if not row.is_skipped]
        with ThreadPoolExecutor(1) as worker:
            try:
                found = iter(worker.submit(self.call, wanted, cancellation).result())
            finally:
                cancellation.cancel()
        return [[] if row.is_skipped else next(found) for row in rows]


def _windows(rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
    """Up to `size` rows at a time, and fewer when the input pauses, as a person or a pipe may."""
    waiting: queue.Queue[Row | Exception | None] = queue.Queue(size)

    def read() -> None:
        try:
            for row in rows:
                waiting.put(row)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[Row] = []
    while True:
        try:
            item = waiting.get(timeout=_PAUSE_SECONDS if window else None)
        except queue.Empty:
            yield window
            window = []
            continue
        if not isinstance(item, Row):
            break
        window.append(item)
        if len(window) == size:
            yield window
            window = []
    yield window
    if item is not None:
        raise InputError(f"cannot read the input: {item}") from item
