"""Runs a stream of rows through a bundle in batches of similar length, keeping their order."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from onnxbake.calling.by_length import run_by_length
from onnxbake.calling.cancellation import Cancellation
from onnxbake.errors import BundleError, InputError, OnnxbakeError
from onnxbake.scripts.interruptible import run_interruptibly
from onnxbake.scripts.records.row import Fields, Row

_BATCHES_TO_SORT = 8
"""Rows are sorted by length within windows of this many batches, to reduce padding."""

_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Runner:
    """Runs rows as they arrive, and turns the failure of one into an error on that row alone.

    A fault of the whole bundle is raised instead, since every later row would fail too.
    """

    call: Callable[[list[Row], Cancellation], list[list[Fields]]]
    """Runs one batch on the bundle, and returns a list of results for each row."""

    batch_size: int

    example: Row
    """A short text that a sound bundle can run."""

    def __call__(self, rows: Iterator[Row]) -> Iterator[tuple[Row, list[Fields]]]:
        """Yields each row with its results. A row that failed or is skipped has none."""
        for window in _windows(rows, self.batch_size * _BATCHES_TO_SORT):
            results = run_by_length(self.run, window, lambda row: len(row.text), self.batch_size)
            for row, outputs in zip(window, results, strict=True):
                if isinstance(outputs, OnnxbakeError):
                    yield row._replace(error=str(outputs)), []
                else:
                    yield row, outputs

    def run(self, rows: list[Row]) -> list[list[Fields]]:
        """Returns the results of one batch, or raises if any of its rows is bad."""
        if error := next((row.error for row in rows if row.error), None):
            raise InputError(error)
        wanted = [row for row in rows if not row.is_skipped]
        try:
            outputs = iter(run_interruptibly(partial(self.call, wanted)))
        except BundleError:
            if len(wanted) == 1:  # A larger batch is halved first.
                self.check_bundle()
            raise
        return [[] if row.is_skipped else next(outputs) for row in rows]

    def check_bundle(self) -> None:
        """Raises if the bundle fails on the example too, so that no row is to blame."""
        try:
            with suppress(InputError):  # The parameters need not suit the example.
                run_interruptibly(partial(self.call, [self.example]))
        except BundleError as error:
            raise OnnxbakeError(str(error)) from error  # A BundleError would fail only one row.


def _windows(rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
    """Yields lists of up to `size` rows, which a background thread reads ahead.

    A shorter list is yielded when the input pauses, so that a person or a pipe gets the results of
    the rows so far without having to end the input.
    """
    waiting: queue.SimpleQueue[Row | Exception | None] = queue.SimpleQueue()
    # Each permit is for `size` rows. A bounded queue would wake the other thread for every row.
    room = threading.Semaphore(2)

    def read() -> None:
        try:
            for number, row in enumerate(rows):
                if number % size == 0:
                    room.acquire()
                waiting.put(row)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[Row] = []
    taken = 0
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
        if (taken := taken + 1) % size == 0:
            room.release()
        if len(window) == size:
            yield window
            window = []
    yield window
    if item is not None:
        raise InputError(f"cannot read the input: {item}") from item
