"""Reads a JSON schema from a file."""

import json
import os
from pathlib import Path
from typing import Any

from onnxbake.errors import InputError

_MAX_BYTES = 2**22


def read_schema(path: str | os.PathLike[str]) -> Any:
    """The file may be in UTF-8, UTF-16 or UTF-32, with a byte order mark or without."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        cure = "give the path of a file that holds the schema"
        raise InputError(f"cannot read {path!s:.80} ({error.strerror}): {cure}") from None
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path} has over {_MAX_BYTES >> 20} MiB: cut the schema down")
    try:
        return json.loads(data, object_pairs_hook=_without_repeated_keys)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last value of such a key, and so drop a part of the schema."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"an object has the key {key!r:.80} twice")
        found[key] = value
    return found
