"""The Python wrapper. It only feeds and reads tensors: the graph does all the work."""

import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

from onnxbake import batch_size, data_file, out_of_memory, tensors
from onnxbake.errors import BundleError, CancelledError, InputError, TruncationWarning, one_line
from onnxbake.mapping import WriteGuard
from onnxbake.session import failed_check, open_session, run_options

_FINISH_REASONS = ("eos", "length", "stop")
_TEXT_INPUTS = ("text", "question", "context")
_METHOD_BY_TASK = {"question-answering": "answer"}
_CLEARING_VALUES: dict[str, list[object]] = {
    "suppress_tokens": [-1],
    "eos_token_id": [-1],
    "stop": [""],
}
"""What is fed when the caller gives an empty list, in order to clear a baked default.

An empty tensor cannot be used, because to the graph it means "use the default".
"""

_RowResult = TypeVar("_RowResult")
_Tensors = Mapping[str, tensors.Tensor]
_Texts = Mapping[str, Sequence[object]]
"""The rows of each text input, by its name."""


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


class Cancellation:
    """Pass this to calls, and `cancel` ends them from any thread. It cannot be reset."""

    def __init__(self) -> None:
        self._options = run_options()

    def cancel(self) -> None:
        self._options.terminate = True

    @property
    def cancelled(self) -> bool:
        return bool(self._options.terminate)


class Bundle:
    """A baked model. Any number of threads may share one.

    A list may have any length: it is run in batches, and its results keep their order.
    `threads` is how many cores a call may use. The default is all of them.
    """

    def __init__(self, path: str | os.PathLike[str], *, threads: int | None = None) -> None:
        self._session, self._metadata = open_session(path, threads)
        self._write_guards = [WriteGuard(file) for file in data_file.files(Path(path))]
        self._inputs = {item.name: item for item in self._session.get_inputs()}
        self._outputs = [item.name for item in self._session.get_outputs()]

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The source model, the task, the baked defaults and the limits."""
        return self._metadata

    @property
    def parameters(self) -> list[str]:
        """The names that `generate`, `run` or `answer` take for this bundle."""
        return [name for name in self._inputs if name.removesuffix("_utf8") not in _TEXT_INPUTS]

    @overload
    def generate(
        self, text: str, *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> str: ...

    @overload
    def generate(
        self, text: Iterable[str], *, cancellation: Cancellation | None = None, **parameters: Any
    ) -> list[str]: ...

    def generate(
        self,
        text: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Any:
        """Returns the generated text: a str for a str, and a list for a list.

        When `num_return_sequences` is above 1, each str is a list of that many instead. If an input
        is too long for the model, it is truncated with a `TruncationWarning`.
        """
        rows = self.run(text, cancellation=cancellation, **parameters)
        if truncated := [row for row, results in enumerate(rows) if results[0].truncated]:
            which = "the text" if isinstance(text, str) else f"the texts at {truncated}"
            kept = f"only {len(rows[truncated[0]][0].input_ids)} tokens of {which}"
            message = f"the model read {kept}: {truncation_cure(self)}"
            warnings.warn(message, TruncationWarning, stacklevel=2)
        outputs = [[result.output for result in results] for results in rows]
        plain = [texts[0] if len(texts) == 1 else texts for texts in outputs]
        return plain[0] if isinstance(text, str) else plain

    def run(
        self,
        text: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> list[list[Result]]:
        """Returns, for each text, its `num_return_sequences` results with all their details."""
        texts = {"text": tensors.as_list(text)}
        return self._call("generate", texts, parameters, cancellation, _read_results)

    @overload
    def answer(
        self,
        question: str,
        context: str,
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Answer: ...

    @overload
    def answer(
        self,
        question: str | Iterable[str],
        context: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> list[Answer]: ...

    def answer(
        self,
        question: str | Iterable[str],
        context: str | Iterable[str],
        *,
        cancellation: Cancellation | None = None,
        **parameters: Any,
    ) -> Any:
        """Returns an `Answer` if both arguments are a str, and otherwise a list of them.

        If one is a str and the other a list, the str is paired with each entry of the list.
        """
        questions, contexts = tensors.as_list(question), tensors.as_list(context)
        texts = {
            "question": questions * len(contexts) if isinstance(question, str) else questions,
            "context": contexts * len(questions) if isinstance(context, str) else contexts,
        }
        answers = self._call("question-answering", texts, parameters, cancellation, _read_answers)
        return answers[0] if isinstance(question, str) and isinstance(context, str) else answers

    @overload
    def tokenize(self, text: str, *, cancellation: Cancellation | None = None) -> list[int]: ...  # type: ignore[overload-overlap]

    @overload
    def tokenize(
        self, text: Iterable[str], *, cancellation: Cancellation | None = None
    ) -> list[list[int]]: ...

    def tokenize(
        self, text: str | Iterable[str], *, cancellation: Cancellation | None = None
    ) -> Any:
        """Returns the token ids of a str, or of each str in a list. The task must be `tokenize`."""
        rows = self._call("tokenize", {"text": tensors.as_list(text)}, {}, cancellation, _read_ids)
        return rows[0] if isinstance(text, str) else rows

    def _call(
        self,
        task: str,
        texts: _Texts,
        parameters: Mapping[str, Any],
        cancellation: Cancellation | None,
        read: Callable[[_Tensors], list[_RowResult]],
    ) -> list[_RowResult]:
        """Runs the texts in batches, and returns one result for each row, in the rows' order.

        `read` converts a batch's output tensors to results. All batches get the same parameters and
        the same seed.
        """
        if (baked_task := self._metadata["task"]) != task:
            method = _METHOD_BY_TASK.get(baked_task, baked_task)
            cure = f"call Bundle.{method}, or bake with --task {task}"
            raise BundleError(f"this bundle's task is {baked_task}: {cure}")
        lengths = _row_lengths(texts)
        feeds = self._parameter_feeds(parameters)
        integers = {name: int(v[0]) for name, v in feeds.items() if v.dtype == "int64" and v.size}
        results: dict[int, _RowResult] = {}
        for rows in batch_size.cut(lengths, batch_size.token_estimate(self._metadata, integers)):
            outputs = self._run(feeds | self._text_feeds(texts, rows), cancellation)
            results.update(zip(rows, read(outputs), strict=True))
        return [results[row] for row in range(len(lengths))]

    def _parameter_feeds(self, parameters: Mapping[str, Any]) -> dict[str, tensors.Tensor]:
        """Returns a tensor for every input of the graph. The text inputs are still empty."""
        feeds = {name: tensors.empty(i.type, len(i.shape)) for name, i in self._inputs.items()}
        given = {name: value for name, value in parameters.items() if value is not None}
        if "seed" in feeds and "seed" not in self._metadata["defaults"]:
            given.setdefault("seed", secrets.randbits(63))
        for name, value in given.items():
            if name not in self.parameters:
                takes = f"it takes {', '.join(self.parameters) or 'none'}"
                cure = "check the name, or bake with --expose"
                raise InputError(f"{name} is not a parameter of this bundle ({takes}): {cure}")
            values = tensors.as_list(value) or _CLEARING_VALUES.get(name, [])
            feeds[name] = tensors.to_tensor(name, values, self._inputs[name].type)
        return feeds

    def _text_feeds(self, texts: _Texts, rows: list[int]) -> dict[str, tensors.Tensor]:
        """Returns the text tensors of one batch, as UTF-8 bytes if the bundle takes those."""
        feeds = {}
        for name, column in texts.items():
            batch = [column[row] for row in rows]
            if f"{name}_utf8" in self._inputs:
                feeds[f"{name}_utf8"] = tensors.to_utf8(name, batch)
            else:
                feeds[name] = tensors.to_strings(name, batch)
        return feeds

    def _run(self, feeds: _Tensors, cancellation: Cancellation | None) -> _Tensors:
        cancellation = cancellation or Cancellation()
        for guard in self._write_guards:
            guard.check()
        try:
            outputs = self._session.run(self._outputs, feeds, cancellation._options)
        except Exception as error:
            if cancellation.cancelled:
                raise CancelledError("the call was cancelled") from None
            if out_of_memory.caused(error):
                raise out_of_memory.in_a_call(self._metadata["task"]) from error
            fallback = BundleError(f"ONNX Runtime failed: {one_line(error)}")
            raise failed_check(error) or fallback from error
        return dict(zip(self._outputs, outputs, strict=True))


def _row_lengths(texts: _Texts) -> list[int]:
    """Returns the total bytes of each row's texts. It also checks them, before any batch is run."""
    columns = [tensors.utf8_lengths(name, column) for name, column in texts.items()]
    if len({len(column) for column in columns}) > 1:
        problem = f"{' and '.join(texts)} must have the same number of rows"
        raise InputError(f"{problem}: repeat the one that is short")
    return [sum(row) for row in zip(*columns, strict=True)]


def _read_results(outputs: _Tensors) -> list[list[Result]]:
    def result(row: int, number: int) -> Result:
        at = row, number
        return Result(
            output=_text(outputs, "output", at),
            output_ids=tensors.from_ids(outputs["output_ids"][at]),
            score=float(outputs["scores"][at]),
            finish_reason=_FINISH_REASONS[outputs["finish_reason"][at]],
            input_ids=tensors.from_ids(outputs["input_ids"][row]),
            truncated=bool(outputs["truncated"][row]),
        )

    rows, returns = outputs["scores"].shape
    return [[result(row, number) for number in range(returns)] for row in range(rows)]


def _read_answers(outputs: _Tensors) -> list[Answer]:
    numbers = zip(*(outputs[name].tolist() for name in ("scores", "start", "end")), strict=True)
    return [Answer(_text(outputs, "answer", row), *rest) for row, rest in enumerate(numbers)]


def _read_ids(outputs: _Tensors) -> list[list[int]]:
    return [tensors.from_ids(row) for row in outputs["input_ids"]]


def _text(outputs: _Tensors, name: str, at: int | tuple[int, int]) -> str:
    """Returns one text of an output, from its `_utf8` twin if the bundle has that."""
    as_bytes = outputs.get(f"{name}_utf8")
    return str(outputs[name][at]) if as_bytes is None else tensors.from_utf8(as_bytes[at])


def truncation_cure(bundle: Bundle) -> str:
    """Returns the advice that ends a warning about a truncated input."""
    positions = bundle.metadata["limits"].get("positions")
    how = "give" if "max_input_length" in bundle.parameters else "bake with"
    limit = f" (the model has {positions} positions)" if positions else ""
    return f"split it, or {how} a higher max_input_length{limit}"
