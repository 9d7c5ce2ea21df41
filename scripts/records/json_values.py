"""JSON that is written back with the values that it was read with.

Python's own numbers would turn 19.90 into 19.9 and 1e400 into Infinity, and would round a long
decimal. So a number is kept as the text that the file has.
"""

import json
import re
import secrets
from collections import Counter
from dataclasses import dataclass
from typing import Any

_MARK = secrets.token_hex(16)
"""`json.dumps` cannot write a text bare. A number goes in as a string with this in front."""

_MARKED_NUMBER = re.compile(f'"{_MARK}([^"]*)"')
_QUOTED = 20


@dataclass(frozen=True)
class Number:
    text: str


class RepeatedKeyError(ValueError):
    """One of the two values would be lost, and we cannot know which one is meant."""


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):
        ((key, _),) = Counter(key for key, _ in members).most_common(1)
        raise RepeatedKeyError(f"an object has the field {key!r} twice: rename or remove one")
    return found


DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, object_pairs_hook=_object)


def fault(error: json.JSONDecodeError) -> str:
    """What is wrong and where, without a line number, which only the caller knows."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("]", "}")):
        return f"a comma must not come before {after[0]!r}"
    if not after.strip():
        return "it ends too soon"
    return f"{error.msg.removesuffix(' at')} at {after[:_QUOTED].splitlines()[0]!r}"


def dumps(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=lambda number: _MARK + number.text)
    return _MARKED_NUMBER.sub(r"\1", text)
