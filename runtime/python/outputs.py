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
    def result(row: int, number: int) -> Result:
        at = row, number
        return Result(
            output=read_text(outputs, "output", at),
            output_ids=tensors.from_ids(outputs["output_ids"][at]),
            score=float(outputs["scores"][at]),
            finish_reason=_FINISH_REASONS[outputs["finish_reason"][at]],
            input_ids=tensors.from_ids(outputs["input_ids"][row]),
            truncated=bool(outputs["truncated"][row]),
        )

    rows, returns = outputs["scores"].shape
    return [[result(row, number) for number in range(returns)] for row in range(rows)]


def read_answers(outputs: Tensors) -> list[Answer]:
    numbers = zip(*(outputs[name].tolist() for name in ("scores", "start", "end")), strict=True)
    return [Answer(read_text(outputs, "answer", row), *rest) for row, rest in enumerate(numbers)]


def read_ids(outputs: Tensors) -> list[list[int]]:
    return [tensors.from_ids(row) for row in outputs["input_ids"]]


def read_text(outputs: Tensors, name: str, at: int | tuple[int, int]) -> str:
    """Returns one text of an output, from its `_utf8` twin if the bundle has that."""
    as_bytes = outputs.get(f"{name}_utf8")
    return str(outputs[name][at]) if as_bytes is None else tensors.from_utf8(as_bytes[at])
