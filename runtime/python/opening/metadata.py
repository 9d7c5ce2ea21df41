"""Reads a bundle's metadata, and fills in what a bundle from before 0.3.0 does not say.

`released_facts.json` has those facts, for all three wrappers. It describes released bundles only,
so a new task or input never goes there.
"""

import json
import pkgutil
from pathlib import Path
from typing import Any

from onnxbake.errors import BundleError
from onnxbake.opening.open_file import COPY_AGAIN
from onnxbake.opening.wire import Field

FORMAT = 1
"""The bundle format that a bake writes, which is also the newest that this wrapper can read."""

METADATA_KEY = "onnxbake"
BAKE_ONE = "make one with `onnxbake build MODEL -o FILE`"

_METADATA_PROPS = 14  # In ModelProto.
_KEY, _VALUE = 1, 2  # In StringStringEntryProto.


def stored_text(path: Path) -> bytes | None:
    """Walks over the model's fields, which fails at once if its end is missing or all zeros."""
    entries = {}
    try:
        for field in Field.of_file(path).fields():
            if field.number == _METADATA_PROPS:
                entry = {part.number: part.value() for part in field.fields()}
                entries[entry.get(_KEY)] = entry.get(_VALUE)
    except ValueError:
        problem = f"{path} is no bundle, is damaged, or is cut short"
        raise BundleError(f"{problem}: {COPY_AGAIN}, or {BAKE_ONE}") from None
    return entries.get(METADATA_KEY.encode())


def parsed_metadata(path: object, text: str | bytes | None) -> dict[str, Any]:
    """Returns the metadata in `text`, or raises unless it is that of a bundle that we can read."""
    if text is None:
        raise BundleError(f"{path} is an ONNX model but no bundle: {BAKE_ONE}")
    try:
        stored: dict[str, Any] = json.loads(text)
        if stored["format"] <= FORMAT:
            return stored if "method" in stored else _with_released_facts(stored)
    except (KeyError, TypeError, ValueError):
        raise BundleError(f"{path} is damaged in its metadata: {COPY_AGAIN}") from None
    formats = f"format {stored['format']}, and this onnxbake reads up to {FORMAT}"
    raise BundleError(f"{path} is a bundle of the newer {formats}: upgrade onnxbake")


def _with_released_facts(stored: dict[str, Any]) -> dict[str, Any]:
    released = json.loads(pkgutil.get_data("onnxbake.opening", "released_facts.json") or b"")
    metadata = {**released["every task"], **released[stored["task"]], **stored}
    chat = stored.get("chat") or {}
    template = stored.get("prefix", "") + chat.get("before", "") + chat.get("after", "")
    metadata["batch"]["template_bytes"] = len(template.encode())
    if stored["task"] == "generate" and "options" not in stored:
        # 0.1.0 did not record which defaults the user had set, so all count as set.
        chosen = {**stored["defaults"], "prefix": stored["prefix"]}
        options = {"preset": None, "chat": bool(chat), "set": chosen, "template_options": {}}
        metadata |= {"options": options, "limits": {"new_tokens": 2**30, **stored["limits"]}}
    return metadata
