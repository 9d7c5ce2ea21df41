"""Runs a bundle on a column of a PySpark DataFrame."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnxbake.batches import run_by_length
from onnxbake.bundle import Bundle
from onnxbake.errors import BundleError, InputError, OnnxbakeError
from onnxbake.outputs import Result

try:
    import pandas as pd
    import pyarrow  # noqa: F401 (without this, Spark would fail only once the job runs)
    from pyspark import TaskContext
    from pyspark.errors import AnalysisException
    from pyspark.sql import Column, DataFrame, functions
    from pyspark.sql.types import StringType

    from onnxbake import spark_files
except ModuleNotFoundError as error:
    message = f"onnxbake.spark needs {error.name}: run `pip install 'pyspark[sql]>=4.0'`"
    raise ModuleNotFoundError(message, name=error.name) from None

__all__ = ["generate"]

_BATCHES_TO_SORT = 32
"""Rows are sorted by length within windows of this many batches, to reduce padding."""


def generate(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    output: str = "output",
    batch_size: int = 16,
    **parameters: Any,
) -> DataFrame:
    """Returns `frame` with three more columns: `output`, `<output>_truncated`, `<output>_error`.

    `bundle` is a path on the driver, `column` holds the texts, and `parameters` are those of
    `Bundle.generate`. With `num_return_sequences` above 1, `output` is an array of strings. A null
    text gives three nulls. A refused text gives two nulls and its error.
    """
    if not isinstance(batch_size, int) or batch_size < 1:
        raise InputError(f"batch_size must be an integer of at least 1, not {batch_size!r}")
    texts = _text_column(frame, column)
    names = _new_names(frame, output)
    has_several_outputs = len(_trial_call(bundle, parameters)) > 1
    sent = spark_files.send(frame.sparkSession.sparkContext, Path(bundle))

    def onnxbake_generate(chunks: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        opened = spark_files.receive(sent, threads=TaskContext.get().cpus())
        return _generate_chunks(chunks, opened, parameters, batch_size)

    output_type = "array<string>" if has_several_outputs else "string"
    schema = f"output {output_type}, truncated boolean, error string"
    # Spark would run a deterministic function again wherever its result is used, as in a filter.
    function = functions.pandas_udf(onnxbake_generate, schema).asNondeterministic()
    struct = f"onnxbake_{uuid.uuid4().hex}"
    fields = [functions.col(struct)[field].alias(name) for field, name in names.items()]
    # The texts go as bytes: Spark's strings may hold invalid UTF-8, which would fail the task.
    with_struct = frame.select("*", function(texts.cast("binary")).alias(struct))
    return with_struct.select("*", *fields).drop(struct)


def _text_column(frame: DataFrame, column: str | Column) -> Column:
    try:
        types = [field.dataType for field in frame.select(column).schema]
    except AnalysisException as error:
        cure = f"choose among {', '.join(frame.columns)}, with `backticks` if the name has a dot"
        raise InputError(f"{column} is a missing or ambiguous column: {cure}") from error
    if len(types) != 1 or not isinstance(types[0], StringType):
        kinds = ", ".join(kind.simpleString() for kind in types)
        raise InputError(f"the column {column} holds {kinds}: choose a string column, or cast it")
    return functions.col(column) if isinstance(column, str) else column


def _new_names(frame: DataFrame, output: str) -> dict[str, str]:
    """Returns the name of the new column for each field of a result."""
    if not isinstance(output, str) or not output:
        raise InputError(f"output must be the name of a new column, not {output!r}")
    names = {"output": output, "truncated": f"{output}_truncated", "error": f"{output}_error"}
    for name in frame.columns:
        if name.lower() in map(str.lower, names.values()):
            raise InputError(f"the column {name} exists already: drop it, or give another output=")
    return names


def _trial_call(path: str | os.PathLike[str], parameters: dict[str, Any]) -> list[Result]:
    """Runs one short text on the driver, so that a bad parameter fails once and not on each row."""
    for name, value in parameters.items():
        if isinstance(value, Column):
            raise InputError(f"{name} cannot be a column: give one value for all rows")
    bundle = Bundle(path)
    if (task := bundle.metadata["task"]) != "generate":
        raise BundleError(f"the task of {path} is {task}: give a bundle of the task generate")
    return bundle.run("a", **parameters)[0]


def _generate_chunks(
    chunks: Iterator[pd.Series], bundle: Bundle, parameters: dict[str, Any], batch_size: int
) -> Iterator[pd.DataFrame]:
    def call(rows: list[bytes]) -> list[list[Result]]:
        max_bytes = bundle.metadata["limits"]["text_bytes"]
        return bundle.run([_decoded(row, max_bytes) for row in rows], **parameters)

    size = batch_size * _BATCHES_TO_SORT
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            rows = chunk.iloc[start : start + size].tolist()
            found = run_by_length(call, [row for row in rows if row is not None], len, batch_size)
            records = [(None, None, None) if row is None else _record(next(found)) for row in rows]
            yield pd.DataFrame(records, columns=["output", "truncated", "error"], dtype=object)


def _decoded(row: bytes, max_bytes: int) -> str:
    if len(row) > max_bytes:  # The graph would say so only after the batch was padded to it.
        raise InputError("text must be at most 1 MiB a row: split the text")
    try:
        return row.decode()
    except UnicodeDecodeError:
        cure = "read it in its own encoding, or repair it with make_valid_utf8"
        raise InputError(f"the text is not valid UTF-8: {cure}") from None


def _record(found: list[Result] | OnnxbakeError) -> tuple[object, bool | None, str | None]:
    """Returns the output, the truncation flag and the error message of one row."""
    if isinstance(found, InputError):
        return None, None, str(found)
    if isinstance(found, OnnxbakeError):
        # The row is not at fault, as when memory runs out. Fail the task, which Spark may retry.
        raise found
    outputs = [result.output for result in found]
    return outputs if len(outputs) > 1 else outputs[0], found[0].truncated, None
