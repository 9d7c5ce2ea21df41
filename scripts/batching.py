"""Running a stream of rows through a bundle: in batches of like length, and in order."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from onnxbake.bundle import Cancellation
from onnxbake.errors import BundleError, InputError
from onnxbake.scripts.rows import Row

Fields = dict[str, Any]
"""One result, by output name."""

_BATCHES_TO_SORT = 8
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Runner:
    call: Callable[[list[Row], Cancellation], list[list[Fields]]]
    """From rows to the results of each."""

    batch_size: int

    def __call__(self, rows: Iterator[Row]) -> Iterator[tuple[Row, list[Fields]]]:
        """Each row with its results, or with an error and none."""
        for window in _windows(rows, self.batch_size * _BATCHES_TO_SORT):
            done: dict[int, tuple[Row, list[Fields]]] = {}
            order = sorted(range(len(window)), key=lambda index: len(window[index].text))
            size = self.batch_size
            batches = [order[start : start + size] for start in range(0, len(order), size)]
            written = 0
            for batch in sorted(batches, key=min):
                done.update(zip(batch, self._isolate([window[i] for i in batch]), strict=True))
                while written in done:
                    yield done.pop(written)
                    written += 1

    def _isolate(self, rows: list[Row]) -> list[tuple[Row, list[Fields]]]:
        """Halve a batch that fails until the bad rows stand alone."""
        error = next((row.error for row in rows if row.error), None)
        if error is None:
            try:
                return list(zip(rows, self.run(rows), strict=True))
            except (InputError, BundleError) as failure:
                error = str(failure)
        if len(rows) == 1:
            return [(replace(rows[0], error=error), [])]
        return self._isolate(rows[: len(rows) // 2]) + self._isolate(rows[len(rows) // 2 :])

    def run(self, rows: list[Row]) -> list[list[Fields]]:
        """The call has a thread of its own, so that this one can see Ctrl-C and cancel it."""
        cancellation = Cancellation()
        with ThreadPoolExecutor(1) as worker:
            try:
                return worker.submit(self.call, rows, cancellation).result()
            finally:
                cancellation.cancel()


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
