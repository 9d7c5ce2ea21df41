"""Reads and writes JSON so that no value of the input is altered.

Python's own numbers would turn 19.90 into 19.9 and 1e400 into Infinity, and would round a long
decimal. So a number is kept as the text that the file has.
"""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxbake.tensors import Tensor

_NUMBER_MARKER = os.urandom(16).hex()
"""Marks a string that stands for a number, because `json.dumps` cannot write unquoted text.

A `Number` is dumped as a string with this in front, and then the marker and quotes are removed.
"""

_MARKED_NUMBER = re.compile(f'"{_NUMBER_MARKER}([^"]*)"')
_QUOTED_CHARACTERS = 20


@dataclass(frozen=True)
class Number:
    text: str


class RepeatedKeyError(ValueError):
    """An object has a key twice. One value would be lost, and we cannot know which is meant."""


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):
        ((key, _),) = Counter(key for key, _ in members).most_common(1)
        raise RepeatedKeyError(f"an object has the field {key!r} twice: rename or remove one")
    return found


DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, object_pairs_hook=_object)


def fault(error: json.JSONDecodeError) -> str:
    """Returns what is wrong and near which text. The caller adds the line number."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("]", "}")):
        return f"a comma must not come before {after[0]!r}"
    if not after.strip():
        return "it ends too soon"
    return f"{error.msg.removesuffix(' at')} at {after[:_QUOTED_CHARACTERS].splitlines()[0]!r}"


def dumps(value: object) -> str:
    text = _ENCODER.encode(value)
    return _MARKED_NUMBER.sub(r"\1", text) if _NUMBER_MARKER in text else text


def _encodable(value: Number | Tensor) -> object:
    if isinstance(value, Number):
        return _NUMBER_MARKER + value.text
    # This gives the fewest digits that restore each float32, which is about half of them.
    digits = value.astype(str)
    if np.isfinite(value).all():  # Otherwise only `json` has the right words, such as NaN.
        return f"{_NUMBER_MARKER}[{', '.join(digits.tolist())}]"
    return digits.astype(float).tolist()


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_encodable)
