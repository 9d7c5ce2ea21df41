"""Strings that stand for a caller's messages while a chat template is rendered at bake time.

A placeholder is an ordinary string, so Jinja joins, stores and trims it as it would any message. It
has a numbered core, with two layers of unusual white space on each side:

    NEWLINES  spaces  core  spaces  NEWLINES

The outer layer stands for the line breaks at that end of a message, and the inner one for its other
white space. So the layers that are left in a rendering show how the template trims each end.
"""

import re

from onnxbake.builders.tokenizers.chat.source import MARK
from onnxbake.graphs.tasks.generate.chat.template import Markup, Trim

# `str.strip` removes all of these characters, and no template writes them.
NEWLINES, _SPACES, _TALLY = "\x0b", "\x1c\x1d\x1e", "\x1f"

PLACEHOLDER = re.compile(
    f"(?P<newlines_before>{NEWLINES})?(?P<spaces_before>{_SPACES}{_TALLY}*)?"
    f"{MARK}(?P<number>[0-9]+);"
    f"(?P<spaces_after>{_SPACES}{_TALLY}*)?(?P<newlines_after>{NEWLINES})?"
)
"""Matches the placeholder of `any_text`, however it was trimmed."""

_PRINTED_LAYERS = r"(?:\\x0b|\\x1[c-f])"
PRINTED = f"(?:{_PRINTED_LAYERS}*{MARK}[0-9]+;{_PRINTED_LAYERS}*|{_PRINTED_LAYERS}+)"
"""A regex for either kind of placeholder as `repr` prints it, with its white space escaped."""


def any_text(number: int = 0) -> str:
    """Return the placeholder for any message that is not only white space.

    The white space holds a tally of `number` too, so that no part of one placeholder equals
    the same part of another.
    """
    spaces = _SPACES + _TALLY * number
    return f"{NEWLINES}{spaces}{MARK}{number};{spaces}{NEWLINES}"


def any_spaces() -> str:
    """Return the placeholder for any message that is only white space, and not empty."""
    return NEWLINES + _SPACES + NEWLINES


def is_message(value: object) -> bool:
    """Return whether this is a string with a placeholder somewhere in it."""
    return isinstance(value, str) and (MARK in value or _SPACES in value)


def find_messages(rendering: str) -> tuple[list[int], list[Markup]]:
    """Return the numbers of the `any_text` placeholders in a rendering, and the markup of each.

    The markup has one more entry, for the text after the last placeholder.
    """

    def trim(newlines: str | None, spaces: str | None) -> Trim:
        return Trim.NOTHING if newlines else Trim.NEWLINES if spaces else Trim.SPACES

    numbers, markups, position = [], [], 0
    for found in PLACEHOLDER.finditer(rendering):
        trims_start = trim(found["newlines_before"], found["spaces_before"])
        trims_end = trim(found["newlines_after"], found["spaces_after"])
        numbers.append(int(found["number"]))
        markups.append(Markup(rendering[position : found.start()], trims_start, trims_end))
        position = found.end()
    return numbers, [*markups, Markup(rendering[position:])]
