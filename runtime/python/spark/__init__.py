"""Runs a bundle on a column of a PySpark DataFrame.

Each function returns `frame` with the column `output`, and with `<output>_truncated` and
`<output>_error`. `bundle` is a path on the driver, `column` holds the texts, and `parameters` are
those of the method of `Bundle` that has the same name. A null text gives nulls. A refused text
gives nulls and its error, and so does a constrained answer that is cut short.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

from onnxbake.bundle import Bundle
from onnxbake.calling.incomplete import incomplete_message, is_constrained
from onnxbake.calling.outputs import Result
from onnxbake.encoder_methods import ZERO_SHOT, encode
from onnxbake.errors import InputError

try:
    import pandas  # noqa: F401
    import pyarrow  # noqa: F401 (without this, Spark would fail only once the job runs)
    from pyspark.sql import Column, DataFrame, functions

    from onnxbake.spark.columns import Job, Record, text_column, with_results
except ModuleNotFoundError as error:
    message = f"onnxbake.spark needs {error.name}: run `pip install 'pyspark[sql]>=4.0'`"
    raise ModuleNotFoundError(message, name=error.name) from None

__all__ = ["classify", "embed", "entities", "generate", "rerank"]

_ENCODER_BATCH_SIZE = 128
_ENTITY = "struct<label: string, text: string, score: float, start: int, end: int>"
_OR_A_LITERAL = ', or give one text for all rows as lit("...")'


def generate(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    output: str = "output",
    batch_size: int = 16,
    **parameters: Any,
) -> DataFrame:
    """Adds the generated text: a string, or an array if `num_return_sequences` is above 1."""
    job = Job("generate", _generated, _generated_types)
    inputs = {"text": text_column(frame, column)}
    return with_results(frame, bundle, job, inputs, output, batch_size, parameters)


def embed(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    output: str = "embedding",
    batch_size: int = _ENCODER_BATCH_SIZE,
    **parameters: Any,
) -> DataFrame:
    """Adds each text's embedding, as an array of floats."""
    job = _encoder_job("embed", {"": "array<float>"}, lambda vector: (vector,))
    inputs = {"text": text_column(frame, column)}
    return with_results(frame, bundle, job, inputs, output, batch_size, parameters)


def rerank(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    query: str | Column,
    output: str = "score",
    batch_size: int = _ENCODER_BATCH_SIZE,
    **parameters: Any,
) -> DataFrame:
    """Adds each text's score for the column `query`. A null query gives nulls."""
    job = _encoder_job("rerank", {"": "float"}, lambda score: (score,))
    inputs = {"text": text_column(frame, column), "query": text_column(frame, query, _OR_A_LITERAL)}
    return with_results(frame, bundle, job, inputs, output, batch_size, parameters)


def classify(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    text_pair: str | Column | None = None,
    output: str = "label",
    batch_size: int = _ENCODER_BATCH_SIZE,
    **parameters: Any,
) -> DataFrame:
    """Adds each text's best label, its `<output>_score`, and the map `<output>_scores` of all.

    `text_pair` is the column of second texts. Where it is null or empty, a text is read alone.
    A zero-shot bundle needs a list of `labels` instead, which all rows share.
    """
    types = {"": "string", "_score": "float", "_scores": "map<string, float>"}
    task = ZERO_SHOT if parameters.get("labels") is not None else "text-classification"
    job = _encoder_job(task, types, lambda it: (it.label, it.score, it.scores))
    inputs = {"text": text_column(frame, column)}
    if text_pair is not None:
        if task == ZERO_SHOT:
            raise InputError("labels and text_pair cannot be combined: give one of them")
        pairs = text_column(frame, text_pair, _OR_A_LITERAL)
        inputs["text_pair"] = functions.coalesce(pairs, functions.lit(""))
    return with_results(frame, bundle, job, inputs, output, batch_size, parameters)


def entities(
    frame: DataFrame,
    bundle: str | os.PathLike[str],
    column: str | Column,
    *,
    output: str = "entities",
    batch_size: int = _ENCODER_BATCH_SIZE,
    **parameters: Any,
) -> DataFrame:
    """Adds each text's entities, as an array of structs with the fields of `Entity`."""
    types = {"": f"array<{_ENTITY}>"}
    job = _encoder_job("token-classification", types, lambda found: ([*map(vars, found)],))
    inputs = {"text": text_column(frame, column)}
    return with_results(frame, bundle, job, inputs, output, batch_size, parameters)


def _generated(
    bundle: Bundle, texts: Mapping[str, list[str]], parameters: Mapping[str, Any]
) -> list[Record]:
    """An incomplete answer to a constraint is null, and its text is in the row's error."""
    constrained = is_constrained(bundle.metadata, parameters)

    def record(results: list[Result]) -> Record:
        cut = [it for it in results if constrained and it.finish_reason != "eos"]
        outputs = [None if it in cut else it.output for it in results]
        error = None
        if cut:
            message = incomplete_message(bundle.metadata, parameters, cut[0])
            error = f"{message} (the text so far is {cut[0].output!r})"
        return outputs if len(outputs) > 1 else outputs[0], results[0].truncated, error

    return [record(results) for results in bundle.run(texts["text"], **parameters)]


def _generated_types(record: Record) -> dict[str, str]:
    return {"": "array<string>" if isinstance(record[0], list) else "string"}


def _encoder_job(task: str, types: Mapping[str, str], values: Callable[[Any], Record]) -> Job:
    """`values` converts one text's result to the values that `types` describes."""

    def call(
        bundle: Bundle, texts: Mapping[str, list[str]], parameters: Mapping[str, Any]
    ) -> list[Record]:
        rows = encode(bundle, task, texts, **parameters)
        return [(*values(row.result), row.truncated, None) for row in rows]

    return Job(task, call, lambda _: types)
