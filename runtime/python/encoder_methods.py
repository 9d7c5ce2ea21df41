"""The methods of `Bundle` for the tasks that read a text with an encoder."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from onnxbake import tensors
from onnxbake.calling.batched_call import call_in_batches
from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.encoder_outputs import READERS, Classification, Entity, RowResult
from onnxbake.calling.truncation import TEXT, warn_if_truncated
from onnxbake.errors import InputError
from onnxbake.tensors import Tensor

ZERO_SHOT = "zero-shot-classification"


class EncoderMethods:
    """Each method gives one result for a str, and a list of them for a list.

    A text that is too long for the model is truncated, with a `TruncationWarning`. Each method also
    takes the parameter `max_input_length`, and a `cancellation`.
    """

    _caller: Caller

    def embed(
        self, texts: str | Iterable[str], prompt: str | None = None, **parameters: Any
    ) -> Tensor:
        """Returns the float32 embedding [size] of a str, or [texts, size] for a list.

        `prompt` names one of `metadata["prompts"]`, such as "query". The empty string is none, even
        if the checkpoint has a default.
        """
        found = self._results("embed", texts, {}, parameters | {"prompt": prompt})
        if isinstance(texts, str):
            return np.array(found)
        return np.array(found, np.float32).reshape(-1, self._caller.metadata["dimensions"])

    @overload
    def rerank(self, query: str, texts: str, **parameters: Any) -> float: ...

    @overload
    def rerank(
        self, query: str | Iterable[str], texts: Iterable[str], **parameters: Any
    ) -> list[float]: ...

    def rerank(
        self, query: str | Iterable[str], texts: str | Iterable[str], **parameters: Any
    ) -> Any:
        """Returns each text's score, in the order of the texts. A higher one fits `query` better.

        `query` may also be a list with a query for each text.
        """
        return self._results("rerank", texts, {"query": query}, parameters)

    @overload
    def classify(
        self, texts: str, text_pair: str | None = None, **parameters: Any
    ) -> Classification: ...

    @overload
    def classify(
        self, texts: Iterable[str], text_pair: str | Iterable[str] | None = None, **parameters: Any
    ) -> list[Classification]: ...

    def classify(
        self,
        texts: str | Iterable[str],
        text_pair: str | Iterable[str] | None = None,
        **parameters: Any,
    ) -> Any:
        """Returns each text's best label, and the scores of all labels.

        For a model of pairs, `text_pair` is the second text: one for all, or one for each.

        A zero-shot bundle needs a list of `labels` instead, and also takes `hypothesis_template`
        and `multi_label`.
        """
        others = {} if text_pair is None else {"text_pair": text_pair}
        if self._caller.metadata["task"] != ZERO_SHOT:
            return self._results("text-classification", texts, others, parameters)
        if others:
            raise InputError("this bundle takes labels=[...], and no pairs: leave text_pair out")
        return self._results(ZERO_SHOT, texts, {}, parameters)

    @overload
    def entities(self, texts: str, **parameters: Any) -> list[Entity]: ...

    @overload
    def entities(self, texts: Iterable[str], **parameters: Any) -> list[list[Entity]]: ...

    def entities(self, texts: str | Iterable[str], **parameters: Any) -> Any:
        """Returns each text's entities, in order. A long text is read whole, in windows."""
        return self._results("token-classification", texts, {}, parameters)

    def _results(
        self,
        task: str,
        texts: str | Iterable[str],
        others: Mapping[str, str | Iterable[str]],
        parameters: Mapping[str, Any],
    ) -> Any:
        listed = tensors.as_list(texts)
        columns = {"text": listed} | {
            name: [other] * len(listed) if isinstance(other, str) else tensors.as_list(other)
            for name, other in others.items()
        }
        rows = encode(self, task, columns, **parameters)
        only = TEXT if isinstance(texts, str) else None
        warn_if_truncated(self._caller, [row.truncated for row in rows], only)
        return rows[0].result if only else [row.result for row in rows]


def encode(
    bundle: EncoderMethods,
    task: str,
    columns: Mapping[str, Sequence[object]],
    /,
    cancellation: Cancellation | None = None,
    **parameters: Any,
) -> list[RowResult]:
    """Returns each row's result, and whether it was truncated. `columns` are by input name."""
    caller, metadata = bundle._caller, bundle._caller.metadata
    if isinstance(labels := parameters.get("labels"), str | Mapping):
        kind = "one string" if isinstance(labels, str) else "a dict"
        raise InputError(f'labels must be a list, such as ["billing", "shipping"], not {kind}')
    if labels is not None:
        parameters["labels"] = tensors.as_list(labels)
        metadata = {**metadata, "labels": parameters["labels"]}
    return call_in_batches(
        caller, task, columns, parameters, cancellation, lambda it: READERS[task](it, metadata)
    )
