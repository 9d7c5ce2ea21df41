"""Running many rows in batches of like length, so that a bad row fails alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from onnxbake.errors import BundleError, InputError, OnnxbakeError

Row = TypeVar("Row")
Found = TypeVar("Found")


def run_by_length(
    call: Callable[[list[Row]], list[Found]],
    rows: Sequence[Row],
    length: Callable[[Row], int],
    batch_size: int,
) -> Iterator[Found | OnnxbakeError]:
    """The result or the error of each row, in order, as soon as those before it are known."""
    order = sorted(range(len(rows)), key=lambda index: length(rows[index]))
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    done: dict[int, Found | OnnxbakeError] = {}
    written = 0
    for batch in sorted(batches, key=min):
        done.update(zip(batch, _isolate(call, [rows[index] for index in batch]), strict=True))
        while written in done:
            yield done.pop(written)
            written += 1


def _isolate(
    call: Callable[[list[Row]], list[Found]], rows: list[Row]
) -> list[Found | OnnxbakeError]:
    """Halve a batch that fails until the bad rows stand alone."""
    try:
        return list(call(rows))
    except (InputError, BundleError) as error:
        if len(rows) == 1:
            return [type(error)(*error.args)]  # A traceback would keep the call's tensors alive.
    half = len(rows) // 2
    return _isolate(call, rows[:half]) + _isolate(call, rows[half:])
