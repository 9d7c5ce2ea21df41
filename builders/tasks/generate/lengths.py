"""Whether a prompt fits the length limit that a bundle was baked with."""

from collections.abc import Mapping, Sequence
from typing import Any


def leaves_room(ids: Sequence[int], defaults: Mapping[str, Any]) -> bool:
    """A decoder-only model's `max_length` counts the prompt, which must leave one token."""
    counts_prompt = defaults["decoder_start_token_id"] is None and "max_new_tokens" not in defaults
    return not counts_prompt or len(ids) < defaults["max_length"]
