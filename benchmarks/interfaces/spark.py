"""Times a job of `onnxbake.spark` beside that of a plain `pandas_udf` with a raw session."""

import functools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.timing import take_turns
from benchmarks.interfaces.cases import Case, Pair, in_bulk
from benchmarks.interfaces.raw import Raw

_FIELDS = {"label": "string", "text": "string", "score": "float", "start": "int", "end": "int"}
_ENTITY = f"struct<{', '.join(f'{name}: {kind}' for name, kind in _FIELDS.items())}>"
_TYPES = {
    "generate": "string",
    "embed": "array<float>",
    "rerank": "float",
    "classify": "struct<label: string, scores: array<float>>",
    "entities": f"array<{_ENTITY}>",
}
"""The methods that `onnxbake.spark` has, with the type of the raw function's column."""

_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.log.level": "ERROR",
}


def in_spark(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    from pyspark.sql import SparkSession

    from onnxbake import spark

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = _SETTINGS | {"spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2])}
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        for case in cases:
            if case.method in _TYPES:
                bulk = in_bulk(case)
                rows = [*zip(*bulk.texts.values(), strict=True)]
                frame = session.createDataFrame(rows, [*case.texts]).localCheckpoint()
                others = {name: name for name in case.texts if name != "text"}
                method = getattr(spark, case.method)
                wrapped = method(frame, case.bundle, "text", **others, **case.parameters)
                raw = frame.select("*", _raw_function(case)(*case.texts))
                jobs = (it.write.format("noop").mode("overwrite").save for it in (raw, wrapped))
                yield Pair("Spark", bulk, *take_turns(next(jobs), next(jobs), seconds))


def _raw_function(case: Case) -> Any:
    """Returns a function of the text columns, which runs them in batches of the case's size."""
    import pandas as pd
    from pyspark.sql.functions import pandas_udf

    def run(*columns: pd.Series) -> pd.Series:
        raw = _opened(case.bundle, tuple(case.parameters.items()), tuple(case.outputs))
        results = []
        for start in range(0, len(columns[0]), case.rows):
            batch = [column[start : start + case.rows].tolist() for column in columns]
            outputs = raw.call(dict(zip(case.texts, batch, strict=True)))
            results += _by_row(case.method, outputs, len(batch[0]))
        return pd.DataFrame(results) if case.method == "classify" else pd.Series(results)

    return pandas_udf(run, _TYPES[case.method])


@functools.cache
def _opened(path: str, parameters: tuple[tuple[str, int], ...], outputs: tuple[str, ...]) -> Raw:
    return Raw(path, dict(parameters), [*outputs])


def _by_row(method: str, outputs: list[Any], rows: int) -> list[Any]:
    if method != "entities":
        return [*zip(*outputs, strict=True)] if method == "classify" else [*outputs[0]]
    found: list[list[Any]] = [[] for _ in range(rows)]
    for row, *entity in zip(*outputs, strict=True):
        found[row].append(dict(zip(_FIELDS, entity, strict=True)))
    return found
