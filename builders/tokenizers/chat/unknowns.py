"""The values that a chat template computes from the placeholder of a message.

A template may join, store and trim a placeholder. Whatever else it computes from one, such as its
lower case, is an `Unknown`. A template may test an `Unknown`, but not write it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn

from onnxbake.builders.tokenizers.chat.placeholders import PRINTED, is_message

_LONGEST_QUOTE = 160


def quoted(construct: str) -> str:
    """The source text of a construct for an error message, with `content` for each placeholder."""
    quote = re.sub(PRINTED, "{content}", re.sub(f"'{PRINTED}'", "content", construct))
    return f"`{quote:.{_LONGEST_QUOTE}}`"


class MessageUseError(Exception):
    """What a template writes depends on what a message says. The text quotes the construct."""

    def __init__(self, problem: str, construct: str) -> None:
        super().__init__(f"{problem} ({quoted(construct)})")


class Unknown:
    """A value that differs from one message to another. `construct` is its source text.

    Testing it asks `decide`. Writing it or looping over it raises `MessageUseError`.
    """

    def __init__(self, construct: str, decide: Callable[[str], bool]) -> None:
        self._construct = construct
        self._decide = decide

    def __repr__(self) -> str:
        return self._construct

    def __bool__(self) -> bool:
        return self._decide(self._construct)

    def __str__(self) -> NoReturn:
        raise MessageUseError("changes a message", self._construct)

    def __iter__(self) -> NoReturn:
        raise MessageUseError("loops over parts of a message", self._construct)


class UnknownLength(Unknown):
    """The length of a placeholder, which is at least 1."""

    def __bool__(self) -> bool:
        return True


class Items:
    """An iterator whose items can be looked at without using them up."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._all = list(items)
        self._rest = iter(self._all)

    def __iter__(self) -> Iterator[Any]:
        return self._rest

    def __repr__(self) -> str:
        return repr(self._all)


def varies(*values: object) -> bool:
    """Whether any of the values, or anything in them, differs from one message to another."""
    for value in values:  # A bake spends most of its time on a template here.
        if isinstance(value, str):
            if is_message(value):
                return True
        elif isinstance(value, Unknown) or varies(*_parts(value)):
            return True
    return False


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, Items):
        return value._all
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    return value if isinstance(value, Collection) else ()


def may_be_equal(left: Any, right: Any) -> bool:
    """False only if the two differ whatever the messages say."""
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return True
    if isinstance(left, str) and isinstance(right, str) and varies(left, right):
        return bool(left and right)
    if isinstance(left, dict) and isinstance(right, dict) and not varies(*left, *right):
        return left.keys() == right.keys() and all(may_be_equal(left[k], right[k]) for k in left)
    return bool(left == right) or (type(left) is type(right) and varies(left, right))
