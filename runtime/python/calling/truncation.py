"""Tells the caller that the model has read only a part of an input."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

from onnxbake.calling.outputs import Result
from onnxbake.errors import TruncationWarning, warn

CONVERSATION = "the conversation"


class _Described(Protocol):
    """A `Bundle`, or its `Caller`."""

    @property
    def metadata(self) -> Mapping[str, Any]: ...

    @property
    def parameters(self) -> Collection[str]: ...


def warn_if_truncated(bundle: _Described, result: Result, which: str) -> None:
    """`which` names the input."""
    if result.truncated:
        warn(truncation_message(bundle, result, which), TruncationWarning)


def truncation_message(bundle: _Described, result: Result, which: str) -> str:
    cure = truncation_cure(bundle, "shorten it" if which == CONVERSATION else "split it")
    return f"the model read only {len(result.input_ids)} tokens of {which}: {cure}"


def truncation_cure(bundle: _Described, first_cure: str = "split it") -> str:
    """Returns the advice that ends a warning about a truncated input."""
    positions = bundle.metadata["limits"].get("positions")
    how = "give" if "max_input_length" in bundle.parameters else "bake with"
    limit = f" (the model has {positions} positions)" if positions else ""
    return f"{first_cure}, or {how} a higher max_input_length{limit}"
