"""Tells the caller that the model has read only a part of an input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxbake.errors import TruncationWarning, warn

if TYPE_CHECKING:
    from onnxbake.bundle import Bundle
    from onnxbake.calling.caller import Caller

TEXT, CONVERSATION = "the text", "the conversation"
_MOST_LISTED = 8


def warn_if_truncated(caller: "Caller", truncated: Sequence[bool], only: str | None) -> None:
    """`truncated` has a flag for each input. `only` names the input if the call had no list."""
    if rows := [row for row, is_truncated in enumerate(truncated) if is_truncated]:
        more = f" and {len(rows) - _MOST_LISTED} more" if len(rows) > _MOST_LISTED else ""
        which = only or f"the texts at {rows[:_MOST_LISTED]}{more}"
        warn(truncation_message(caller, which), TruncationWarning)


def truncation_message(bundle: "Bundle | Caller", which: str) -> str:
    cure = truncation_cure(bundle, "shorten it" if which == CONVERSATION else "split it")
    return f"the model read only a part of {which}: {cure}"


def truncation_cure(bundle: "Bundle | Caller", first_cure: str = "split it") -> str:
    """Returns the advice that ends a warning about a truncated input."""
    positions = bundle.metadata["limits"]["positions"]
    how = "give" if "max_input_length" in bundle.parameters else "bake with"
    limit = f" (the model has {positions} positions)" if positions else ""
    return f"{first_cure}, or {how} a higher max_input_length{limit}"
