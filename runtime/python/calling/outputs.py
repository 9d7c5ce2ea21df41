"""`Result`, `Response` and `Answer`, and how they are read from the output tensors of a call."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from onnxbake import tensors
from onnxbake.tensors import Tensors

PAUSED = "paused"
"""The finish reason of each call of a stream but the last. A caller never sees it."""

CUT_CALLS = ("length_in_tool_calls", "stop_in_tool_calls")
"""The finish reasons of a turn that was cut short in its calls, or before a required one."""

_FINISH_REASONS = ("eos", "length", "stop", PAUSED, "tool_calls", *CUT_CALLS)


@dataclass(frozen=True)
class Result:
    """One generated sequence, and the input that it came from."""

    output: str
    output_ids: list[int]
    score: float
    finish_reason: str
    """One of "eos", "length" and "stop", or "tool_calls" for a turn that ended with calls."""

    input_ids: list[int]
    truncated: bool


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for. To run it is up to the caller."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Response(Result):
    """A turn with its parts. Each result of a bundle with `reasoning` or `tools` is one."""

    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)

    @staticmethod
    def of(result: Result) -> "Response":
        return result if isinstance(result, Response) else Response(**vars(result))

    @property
    def content(self) -> str:
        """The text, without the reasoning and the calls. It is the same as `output`."""
        return self.output

    @property
    def message(self) -> dict[str, Any]:
        """The turn as a message, which goes before the results of its calls."""
        calls = [{"type": "function", "function": asdict(call)} for call in self.tool_calls]
        message = {"role": "assistant", "content": self.output}
        return {**message, "tool_calls": calls} if calls else message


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
    rows = [
        [
            Result(next(texts), next(ids), score, _FINISH_REASONS[reason], [*read], truncated)
            for score, reason in zip(scores, reasons, strict=True)
        ]
        for scores, reasons, truncated, read in zip(*by_row, read_ids(outputs), strict=True)
    ]
    has_parts = "reasoning" in outputs or "reasoning_utf8" in outputs
    return _with_parts(rows, outputs) if has_parts else rows


def _with_parts(rows: list[list[Result]], outputs: Tensors) -> list[list[Result]]:
    reasonings, calls = iter(read_texts(outputs, "reasoning")), outputs.get("tool_calls_utf8")

    def calls_at(*place: int) -> list[ToolCall]:
        texts = [] if calls is None else tensors.from_utf8_rows(calls[place])
        return [ToolCall(**json.loads(text)) for text in texts if text]

    return [
        [
            Response(**vars(result), reasoning=next(reasonings), tool_calls=calls_at(row, number))
            for number, result in enumerate(results)
        ]
        for row, results in enumerate(rows)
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
