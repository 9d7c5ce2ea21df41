"""Runs many rows in batches of similar length, so that a bad row does not fail the others.

`onnxbake run` and Spark use this to report an error for each row. `Bundle` does not: it splits its
lists by `batch_rule`, and one bad row fails its whole call.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from onnxbake.errors import BundleError, InputError, OnnxbakeError

Row = TypeVar("Row")
Output = TypeVar("Output")


def run_by_length(
    call: Callable[[list[Row]], list[Output]],
    rows: Sequence[Row],
    length: Callable[[Row], int],
    batch_size: int,
) -> Iterator[Output | OnnxbakeError]:
    """Yields the result or the error of each row, in the rows' order.

    `call` runs one batch. The batch with the earliest waiting row runs first, and a result is
    yielded as soon as all those before it are known.
    """
    order = sorted(range(len(rows)), key=lambda index: length(rows[index]))
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    finished: dict[int, Output | OnnxbakeError] = {}
    next_row = 0
    for batch in sorted(batches, key=min):
        finished.update(
            zip(batch, _run_or_bisect(call, [rows[index] for index in batch]), strict=True)
        )
        while next_row in finished:
            yield finished.pop(next_row)
            next_row += 1


def _run_or_bisect(
    call: Callable[[list[Row]], list[Output]], rows: list[Row]
) -> list[Output | OnnxbakeError]:
    """Returns each row's result or error. A batch that fails is halved to find the bad rows."""
    try:
        return list(call(rows))
    except (InputError, BundleError) as error:
        if len(rows) == 1:
            # Return a copy, because the original's traceback would keep the call's tensors alive.
            return [type(error)(*error.args)]
    half = len(rows) // 2
    return _run_or_bisect(call, rows[:half]) + _run_or_bisect(call, rows[half:])
