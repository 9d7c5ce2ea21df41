"""`Result` and `Answer`, and how they are read from the output tensors of a call."""

from dataclasses import dataclass

from onnxbake import tensors
from onnxbake.tensors import Tensors

PAUSED = "paused"
"""The finish reason of each call of a stream but the last. A caller never sees it."""

_FINISH_REASONS = ("eos", "length", "stop", PAUSED)


@dataclass(frozen=True)
class Result:
    """One generated sequence, and the input that it came from."""

    output: str
    output_ids: list[int]
    score: float
    finish_reason: str
    """One of "eos", "length" and "stop"."""

    input_ids: list[int]
    truncated: bool


@dataclass(frozen=True)
class Answer:
    """A span of the context: `answer` is `context[start:end]`.

    When there is no answer, `answer` is the empty string and both offsets are 0.
    """

    answer: str
    score: float
    start: int
    end: int


def read_results(outputs: Tensors) -> list[list[Result]]:
    # These have an entry for each sequence, and the others one for each row.
    texts, ids = iter(read_texts(outputs, "output")), iter(read_ids(outputs, "output_ids"))
    by_row = (outputs[name].tolist() for name in ("scores", "finish_reason", "truncated"))
    return [
        [
            Result(next(texts), next(ids), score, _FINISH_REASONS[reason], [*read], truncated)
            for score, reason in zip(scores, reasons, strict=True)
        ]
        for scores, reasons, truncated, read in zip(*by_row, read_ids(outputs), strict=True)
    ]


def read_answers(outputs: Tensors) -> list[Answer]:
    numbers = (outputs[name].tolist() for name in ("scores", "start", "end"))
    return list(map(Answer, read_texts(outputs, "answer"), *numbers))


def read_ids(outputs: Tensors, name: str = "input_ids") -> list[list[int]]:
    return tensors.from_id_rows(outputs[name])


def read_texts(outputs: Tensors, name: str) -> list[str]:
    """Returns all the texts of an output, from its `_utf8` twin if the bundle has that."""
    as_bytes = outputs.get(f"{name}_utf8")
    return [*outputs[name].flat] if as_bytes is None else tensors.from_utf8_rows(as_bytes)
