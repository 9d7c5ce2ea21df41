"""The results of the tasks with an encoder, and how they are read from a call's output tensors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.calling.outputs import read_texts
from onnxbake.tensors import Tensors

_Metadata = Mapping[str, Any]


@dataclass(frozen=True)
class Classification:
    """The label that scores best, with its score. `scores` has that of every label."""

    label: str
    score: float
    scores: dict[str, float]


@dataclass(frozen=True)
class Entity:
    """A span of a text, with a label such as "PER". Its `text` is that text's `[start:end]`."""

    label: str
    text: str
    score: float
    start: int
    end: int


class RowResult(NamedTuple):
    result: Any
    truncated: bool


def _rows(results: Iterable[object], outputs: Tensors) -> list[RowResult]:
    return list(map(RowResult, results, outputs["truncated"].tolist()))


def _read_classifications(outputs: Tensors, metadata: _Metadata) -> list[RowResult]:
    scores = outputs["scores"].tolist()
    by_label = [dict(zip(metadata["labels"], row, strict=True)) for row in scores]
    found = map(Classification, read_texts(outputs, "label"), map(max, scores), by_label)
    return _rows(found, outputs)


def _read_entities(outputs: Tensors, _metadata: _Metadata) -> list[RowResult]:
    by_row: list[list[Entity]] = [[] for _ in range(len(outputs["truncated"]))]
    texts = (read_texts(outputs, name) for name in ("label", "entity"))
    numbers = (outputs[name].tolist() for name in ("scores", "start", "end"))
    for row, entity in zip(outputs["row"].tolist(), map(Entity, *texts, *numbers), strict=True):
        by_row[row].append(entity)
    return _rows(by_row, outputs)


READERS: dict[str, Callable[[Tensors, _Metadata], list[RowResult]]] = {
    "embed": lambda outputs, _: _rows(outputs["embedding"], outputs),
    "rerank": lambda outputs, _: _rows(outputs["scores"].tolist(), outputs),
    "text-classification": _read_classifications,
    "zero-shot-classification": _read_classifications,
    "token-classification": _read_entities,
}
"""By task. The metadata's `labels` are the call's own, if it gave any."""
