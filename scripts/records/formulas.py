"""Keeps a spreadsheet from taking a result, or a part of one, for a formula.

Quotes around a cell are no protection. A spreadsheet that expects another separator than the file
has does not see them, and starts a new cell at its own separator and at each line break.
"""

import json
import re

_BREAK = r",;\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
"""The characters after which a spreadsheet may start a new cell."""

_IGNORED = r"""\s'"\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff"""
"""Spaces, quotes and invisible characters, which it may drop from the start of a cell.

The apostrophe is among them, so a text that already has one before a sign gets another. A reader
can then always restore the text by removing one.
"""

_SIGN = "[-=+@－＝＋＠]"
_LEAD = f"(?:(?![{_BREAK}])[{_IGNORED}])*"
"""What may stand between a break and a sign. It stops at the next break, to take linear time."""

# On the first line of a file, `sep=` would make Excel split at any character that follows it.
_FORMULA_START = re.compile(
    rf"\A(?=[{_IGNORED}]*(?:{_SIGN}|(?i:sep=)))|(?<=[{_BREAK}])(?={_LEAD}{_SIGN})"
)
_SIGN_AFTER_BREAK = re.compile(f"([{_BREAK}]{_LEAD})({_SIGN})")
_JSON_STRING = re.compile(r'(?:, *)?"(?:[^"\\]|\\.)*+"')
"""A string, with the comma before it. No other part of JSON can hold more than a number."""


def as_text(result: str) -> str:
    """Returns the result with an apostrophe at each place where a formula could start.

    An answer that is a JSON object or list must stay valid, so it is escaped instead.
    """
    if not _FORMULA_START.search(result):
        return result
    return as_inert_json(result) if _is_json_line(result) else _FORMULA_START.sub("'", result)


def as_inert_json(text: str) -> str:
    """Returns one line of JSON with the same value, in which no sign can start a formula."""

    def escape_sign(found: re.Match[str]) -> str:
        return rf"{found[1]}\u{ord(found[2]):04x}"

    return _JSON_STRING.sub(lambda string: _SIGN_AFTER_BREAK.sub(escape_sign, string[0]), text)


def _is_json_line(text: str) -> bool:
    if not text.lstrip(" ").startswith(("{", "[")) or re.search("[\t\n\r]", text):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
