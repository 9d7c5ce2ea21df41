"""Checks messages, which are dicts as in transformers, and converts them to input tensors."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from onnxbake import tensors
from onnxbake.calling.caller import Caller
from onnxbake.chat.tool_messages import TOOL_KEYS, call_rows, with_results_in_order
from onnxbake.errors import InputError

Message = Mapping[str, Any]
"""A `role`, which is one of `ROLES`, and a `content`. With tools there are a few more keys."""

ROLES = ("system", "user", "assistant", "tool")
"""The graph's input `role` holds indices of this, and `_CALL`."""

_CALL = len(ROLES)
_EXAMPLE = '{"role": "user", "content": "Hello"}'


def message_feeds(caller: Caller, messages: object) -> dict[str, tensors.Tensor]:
    """Returns the tensors of a conversation: rows of `text`, and a `role` for each row."""
    checked = checked_messages(messages)
    if not checked:  # The graph would take this for an empty batch.
        raise InputError("there are no messages: give at least one of the user's")
    if any(message["role"] == "tool" or message.get("tool_calls") for message in checked):
        caller.require("generate", "tools")
    roles, texts = zip(*_rows(checked), strict=True)
    feeds = caller.text_feeds("text", tensors.encoded("text", texts))
    return feeds | {"role": np.array(roles, np.int64)}


def checked_messages(messages: object) -> list[dict[str, Any]]:
    """Returns a copy of the messages, or raises if a bundle could not read all of one.

    The order of the roles is left to the graph, since that depends on the chat template.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        kind = type(messages).__name__
        raise InputError(f"messages must be a list such as [{_EXAMPLE}], not {kind}")
    return [_checked(message, f"messages[{index}]") for index, message in enumerate(messages)]


def _rows(messages: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    """Yields the role and the text of each row. Each call of a tool has a row of its own."""
    last_role = None
    for message in with_results_in_order(messages):
        calls = call_rows(message, "a message")
        # With no row of their own message, calls would join the assistant's message before them.
        if message.get("content") or not calls or last_role == "assistant":
            yield ROLES.index(message["role"]), message.get("content") or ""
        yield from ((_CALL, call) for call in calls)
        last_role = message["role"]


def _checked(message: object, name: str) -> dict[str, Any]:
    if not isinstance(message, Mapping):
        raise InputError(f"{name} must be a dict such as {_EXAMPLE}, not {type(message).__name__}")
    role, content = message.get("role"), message.get("content")
    if "role" in message and role not in ROLES:
        roles = "system, user, assistant or tool"
        raise InputError(f"the role of {name} must be {roles}, not {role!r}")
    keys = ("role", "content", *TOOL_KEYS.get(str(role), ()))
    if others := [str(key) for key in message if key not in keys]:
        cure = f"keep only {' and '.join(keys)}"
        raise InputError(f"{name} has {' and '.join(others)}, which a bundle cannot read: {cure}")
    if call_rows(message, name) and content is None:  # Calls need no text beside them.
        return deepcopy(dict(message))
    if missing := [key for key in ("role", "content") if key not in message]:
        raise InputError(f"{name} has no {' and no '.join(missing)}: write it as {_EXAMPLE}")
    if not isinstance(content, str):
        raise InputError(f"the content of {name} must be a str, not {type(content).__name__}")
    return deepcopy(dict(message))
