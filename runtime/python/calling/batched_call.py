"""Runs a list of any length through a bundle's graph, a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from onnxbake import tensors
from onnxbake.calling import batch_rule
from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation
from onnxbake.errors import InputError
from onnxbake.tensors import Tensors

_Output = TypeVar("_Output")
_Texts = Mapping[str, Sequence[object]]
"""The rows of each text input, by its name."""


def call_in_batches(
    caller: Caller,
    task: str,
    texts: _Texts,
    parameters: Mapping[str, Any],
    cancellation: Cancellation | None,
    read: Callable[[Tensors], list[_Output]],
) -> list[_Output]:
    """Returns one result for each row, in the rows' order.

    `read` converts a batch's output tensors to results. All batches get the same parameters.
    """
    caller.require(task)
    # This checks all the texts, before any batch is run.
    columns = {name: tensors.encoded(name, column) for name, column in texts.items()}
    lengths = _row_lengths(columns)
    feeds = caller.parameter_feeds(parameters)
    integers = {name: it.item(0) for name, it in feeds.items() if it.dtype.kind == "i" and it.size}
    fitting = partial(batch_rule.rows_that_fit, caller.metadata, integers)
    batches = batch_rule.split(lengths, fitting)

    def run(rows: list[int]) -> list[_Output]:
        given = caller.with_seed(feeds, len(rows))
        for name, column in columns.items():
            part = column if len(batches) == 1 else [column[row] for row in rows]
            given |= caller.text_feeds(name, part)
        return read(caller.run(given, cancellation))

    if len(batches) == 1:  # Its rows are in order.
        return run(batches[0])
    results = {row: it for rows in batches for row, it in zip(rows, run(rows), strict=True)}
    return [results[row] for row in range(len(lengths))]


def _row_lengths(texts: Mapping[str, list[bytes]]) -> list[int]:
    """Returns the total bytes of each row's texts."""
    columns = [list(map(len, column)) for column in texts.values()]
    if len({len(column) for column in columns}) > 1:
        problem = f"{' and '.join(texts)} must have the same number of rows"
        raise InputError(f"{problem}: repeat the one that is short")
    return list(map(sum, zip(*columns, strict=True))) if len(columns) > 1 else columns[0]
