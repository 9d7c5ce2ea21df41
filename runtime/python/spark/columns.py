"""Adds the results of a bundle to a DataFrame, whatever the bundle's task."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark import TaskContext
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import StringType

from onnxbake.bundle import Bundle
from onnxbake.calling.by_length import run_by_length
from onnxbake.errors import BundleError, InputError, OnnxbakeError
from onnxbake.spark import files

Record = tuple[Any, ...]
"""The values of one row's new columns."""

_Row = tuple[bytes, ...]

_BATCHES_TO_SORT = 32
"""Rows are sorted by length within windows of this many batches, to reduce padding."""


@dataclass(frozen=True)
class Job:
    """How to run one task on rows of texts. It is sent to the executors."""

    task: str
    call: Callable[[Bundle, Mapping[str, list[str]], Mapping[str, Any]], list[Record]]
    """Takes the texts by input, and the parameters. A record has `types`, `truncated`, `error`."""

    types: Callable[[Record], Mapping[str, str]]
    """Returns the SQL type of each value of such a record, by the suffix of its column's name."""


def with_results(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    job: Job,
    inputs: Mapping[str, Column],
    output: str,
    batch_size: int,
    parameters: Mapping[str, Any],
) -> DataFrame:
    """Returns `frame` with the job's columns. `inputs` has a column for each text input."""
    if not isinstance(batch_size, int) or batch_size < 1:
        raise InputError(f"batch_size must be an integer of at least 1, not {batch_size!r}")
    own_types = job.types(_trial_call(bundle, job, [*inputs], parameters))
    types = {**own_types, "_truncated": "boolean", "_error": "string"}
    names = _new_names(frame, output, [*types])
    fields = [f"output{suffix}" for suffix in types]
    sent = files.send(frame.sparkSession.sparkContext, Path(bundle))

    def run(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        opened = files.receive(sent, threads=TaskContext.get().cpus())
        for records in _run_chunks(chunks, opened, job, parameters, batch_size, len(fields)):
            yield pd.DataFrame(records, columns=fields, dtype=object)

    run.__name__ = f"onnxbake_{job.task.replace('-', '_')}"  # Spark's plans show this name.
    schema = ", ".join(f"output{suffix} {kind}" for suffix, kind in types.items())
    # Spark would run a deterministic function again wherever its result is used, as in a filter.
    function = functions.pandas_udf(run, schema).asNondeterministic()
    # The texts go as bytes: Spark's strings may hold invalid UTF-8, which would fail the task.
    texts = functions.struct(*(it.cast("binary").alias(name) for name, it in inputs.items()))
    struct = f"onnxbake_{uuid.uuid4().hex}"
    added = [functions.col(struct)[it].alias(name) for it, name in zip(fields, names, strict=True)]
    return frame.select("*", function(texts).alias(struct)).select("*", *added).drop(struct)


def text_column(frame: DataFrame, column: str | Column, other_cure: str = "") -> Column:
    """Returns the column, or raises if it is missing or holds no strings."""
    try:
        types = [field.dataType for field in frame.select(column).schema]
    except AnalysisException as error:
        cure = f"choose among {', '.join(frame.columns)}, with `backticks` if the name has a dot"
        problem = f"{column} is a missing or ambiguous column"
        raise InputError(f"{problem}: {cure}{other_cure}") from error
    if len(types) != 1 or not isinstance(types[0], StringType):
        kinds = ", ".join(kind.simpleString() for kind in types)
        raise InputError(f"the column {column} holds {kinds}: choose a string column, or cast it")
    return functions.col(column) if isinstance(column, str) else column


def _new_names(frame: DataFrame, output: str, suffixes: Sequence[str]) -> list[str]:
    if not isinstance(output, str) or not output:
        raise InputError(f"output must be the name of a new column, not {output!r}")
    names = [output + suffix for suffix in suffixes]
    for name in frame.columns:
        if name.lower() in map(str.lower, names):
            raise InputError(f"the column {name} exists already: drop it, or give another output=")
    return names


def _trial_call(
    path: str | os.PathLike[str], job: Job, inputs: Sequence[str], parameters: Mapping[str, Any]
) -> Record:
    """Runs one short text on the driver, so that a bad parameter fails once and not on each row."""
    for name, value in parameters.items():
        if isinstance(value, Column):
            raise InputError(f"{name} cannot be a column: give one value for all rows")
    bundle = Bundle(path)
    if (task := bundle.metadata["task"]) != job.task:
        other_cure = ", or call classify with labels" if "labels" in bundle.parameters else ""
        cure = f"give a bundle of the task {job.task}{other_cure}"
        raise BundleError(f"the task of {path} is {task}: {cure}")
    return job.call(bundle, {name: ["a"] for name in inputs}, parameters)[0]


def _run_chunks(
    chunks: Iterator[pd.DataFrame],
    bundle: Bundle,
    job: Job,
    parameters: Mapping[str, Any],
    batch_size: int,
    width: int,
) -> Iterator[list[Record]]:
    """Yields records of `width` values for the rows, in order. A null in a row gives all nulls."""
    max_bytes = bundle.metadata["limits"]["text_bytes"]
    nulls = (None,) * width
    size = batch_size * _BATCHES_TO_SORT
    names: list[str] = []

    def call(rows: list[_Row]) -> list[Record]:
        texts = {
            name: [_decoded(name, row[index], max_bytes) for row in rows]
            for index, name in enumerate(names)
        }
        return job.call(bundle, texts, parameters)

    for chunk in chunks:
        names = [*chunk.columns]
        for start in range(0, len(chunk), size):
            rows = [*chunk.iloc[start : start + size].itertuples(index=False, name=None)]
            wanted = [row for row in rows if None not in row]
            found = run_by_length(call, wanted, lambda row: sum(map(len, row)), batch_size)
            yield [nulls if None in row else _record(next(found), nulls) for row in rows]


def _decoded(name: str, text: bytes, max_bytes: int) -> str:
    if len(text) > max_bytes:  # The graph would say so only after the batch was padded to it.
        raise InputError(f"{name} must be at most 1 MiB a row: split the text")
    try:
        return text.decode()
    except UnicodeDecodeError:
        cure = "read it in its own encoding, or repair it with make_valid_utf8"
        raise InputError(f"the {name} is not valid UTF-8: {cure}") from None


def _record(found: Record | OnnxbakeError, nulls: Record) -> Record:
    """Returns one row's values, which end in its error message."""
    if isinstance(found, InputError):
        return *nulls[:-1], str(found)
    if isinstance(found, OnnxbakeError):
        # The row is not at fault, as when memory runs out. Fail the task, which Spark may retry.
        raise found
    return found
