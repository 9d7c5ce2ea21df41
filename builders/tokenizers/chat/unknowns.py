"""Values that stand for a caller's text while a chat template is rendered at bake time.

A placeholder for a message is an ordinary string, so Jinja joins, stores and trims it as it would
any message. Whatever else a template computes from it, such as its lower case, is an `Unknown`. A
template may test an `Unknown`, but not write it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn

from onnxbake.builders.tokenizers.chat.source import MARK

_SPACES = "\x1c\x1d\x1e"
"""Characters that `str.strip` removes, and that no template writes."""

NEWLINES = "\x0b"
"""Stands for the line breaks at one end of a message. No template writes this white space."""

_PRINTED_SPACES = r"(?:(?:\\x0b)?\\x1c\\x1d\\x1e(?:\\x1f)*(?:\\x0b)?)"
_PRINTED = f"(?:{_PRINTED_SPACES}?{MARK}\\d+;{_PRINTED_SPACES}?|{_PRINTED_SPACES})"
"""Matches a placeholder, trimmed or not, as `repr` prints it."""

_LONGEST_QUOTE = 160


def any_text(number: int = 0) -> str:
    """A placeholder for any message that is not only white space. Each message gets its own number.

    Its two ends stand for the message's own white space, so a rendering shows which were trimmed.
    """
    return f"{any_spaces(number)}{MARK}{number};{any_spaces(number)}"


def any_spaces(number: int = 0) -> str:
    """A placeholder for any message that is only white space, and not empty."""
    return _SPACES + "\x1f" * number


def quoted(construct: str) -> str:
    """The source text of a construct for an error message, with `content` for each placeholder."""
    quote = re.sub(_PRINTED, "{content}", re.sub(f"'{_PRINTED}'", "content", construct))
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


def is_message(value: object) -> bool:
    """Whether this is a string with a placeholder somewhere in it."""
    return isinstance(value, str) and (MARK in value or _SPACES in value)


def varies(*values: object) -> bool:
    """Whether any of the values, or anything in them, differs from one message to another."""
    return any(
        isinstance(value, Unknown) or is_message(value) or varies(*_parts(value))
        for value in values
    )


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, Items):
        return value._all
    if isinstance(value, Mapping):
        return value.items()
    return value if isinstance(value, Collection) and not isinstance(value, str) else ()


def may_be_equal(left: Any, right: Any) -> bool:
    """False only if the two differ whatever the messages say."""
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return True
    if isinstance(left, str) and isinstance(right, str) and varies(left, right):
        return bool(left and right)
    if isinstance(left, dict) and isinstance(right, dict) and not varies(*left, *right):
        return left.keys() == right.keys() and all(may_be_equal(left[k], right[k]) for k in left)
    return bool(left == right) or (type(left) is type(right) and varies(left, right))
