"""Checks messages, which are dicts as in transformers, and converts them to input tensors."""

from collections.abc import Iterable, Mapping

import numpy as np

from onnxbake import tensors
from onnxbake.calling.caller import Caller
from onnxbake.errors import InputError

Message = Mapping[str, str]
"""A `role`, which is one of `ROLES`, and a `content`."""

ROLES = ("system", "user", "assistant")
"""The graph's input `role` holds indices of this."""

_KEYS = ("role", "content")
_EXAMPLE = '{"role": "user", "content": "Hello"}'


def message_feeds(caller: Caller, messages: object) -> dict[str, tensors.Tensor]:
    """Returns the tensors of a conversation: a row of `text` and a `role` for each message."""
    checked = checked_messages(messages)
    if not checked:  # The graph would take this for an empty batch.
        raise InputError("there are no messages: give at least one of the user's")
    roles = [ROLES.index(message["role"]) for message in checked]
    texts = tensors.encoded("text", [message["content"] for message in checked])
    return caller.text_feeds("text", texts) | {"role": np.array(roles, np.int64)}


def checked_messages(messages: object) -> list[dict[str, str]]:
    """Returns a copy of the messages, or raises if a bundle could not read all of one.

    The order of the roles is left to the graph, since that depends on the chat template.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        kind = type(messages).__name__
        raise InputError(f"messages must be a list such as [{_EXAMPLE}], not {kind}")
    return [_checked(message, f"messages[{index}]") for index, message in enumerate(messages)]


def _checked(message: object, name: str) -> dict[str, str]:
    if not isinstance(message, Mapping):
        raise InputError(f"{name} must be a dict such as {_EXAMPLE}, not {type(message).__name__}")
    if others := [str(key) for key in message if key not in _KEYS]:
        cure = "keep only role and content"
        raise InputError(f"{name} has {' and '.join(others)}, which a bundle cannot read: {cure}")
    if missing := [key for key in _KEYS if key not in message]:
        raise InputError(f"{name} has no {' and no '.join(missing)}: write it as {_EXAMPLE}")
    role, content = message["role"], message["content"]
    if role not in ROLES:
        raise InputError(f"the role of {name} must be system, user or assistant, not {role!r}")
    if not isinstance(content, str):
        raise InputError(f"the content of {name} must be a str, not {type(content).__name__}")
    return {"role": role, "content": content}
