"""Spells parsed JSON as a chat template does: as its filter `tojson` does, or Python's `str`."""

import json
from typing import Any, NamedTuple

import numpy as np

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import arange, clip, following, previous, table, where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.tasks.generate.chat.json_reading import (
    ESCAPES,
    MAX_DEPTH,
    SYNTAX,
    depths,
    is_syntax,
)
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.tables.lookup import look_up
from onnxbake.graphs.tokenizer.tape import DELETE, KEEP, Tape, code_points

_DIGIT = 2 * SYNTAX
"""In a replacement, `_DIGIT + n` is the hex digit, n from the right, of the character replaced."""


class Spelling(NamedTuple):
    """One way to write a JSON value. The default is that of `tojson`."""

    is_python: bool = False
    """Whether it is written as Python prints a dict, with single quotes and `True`."""

    is_compact: bool = False
    """Whether commas and colons have no space after them."""

    indent: int = 0
    margin: int = 0
    """With an indent, each item has its own line. `margin` more spaces start all but the first."""

    escapes_outermost: bool = True
    """False if the template itself writes the outermost object, and puts its strings in quotes."""

    def spell(self, value: dict[str, Any]) -> str:
        """Return what `write_json` gives for this object. This adds no nodes."""
        if self.is_python:
            return str(value)
        if not self.escapes_outermost:
            items = (
                f'"{key}": ' + (f'"{it}"' if isinstance(it, str) else Spelling().spell(it))
                for key, it in value.items()
            )
            return "{" + ", ".join(items) + "}"
        separators, indent = (",", ":") if self.is_compact else None, self.indent or None
        text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
        return text.replace("\n", "\n" + " " * self.margin)


class _Replacements(list[list[int]]):
    """The sequences of codes that `Tape.rewrite` chooses among."""

    def add(self, *parts: str | int) -> int:
        """Add the sequence of these texts and codes, and return its index."""
        codes = ([it] if isinstance(it, int) else code_points(it) for it in parts)
        self.append([code for part in codes for code in part])
        return len(self) - 1

    def add_hex(self, start: str, digits: int) -> int:
        return self.add(start, *reversed(range(_DIGIT, _DIGIT + digits)))


def write_json(parsed: Array, spelling: Spelling) -> Array:
    """Return the code points of parsed JSON in this spelling, with its `ROW` markers.

    Plain text has no syntax, so it gets just the escapes that it would have in a string.
    """
    replacements = _Replacements()
    choices = (_python_choices if spelling.is_python else _json_choices)(parsed, replacements)
    if not spelling.escapes_outermost:
        choices = where(depths(parsed) == 1, KEEP, choices)
    if not spelling.is_compact:
        choices = where(is_syntax(parsed, ",:"), replacements.add(KEEP, " "), choices)
    if spelling.indent:
        choices = _with_line_breaks(parsed, spelling, choices, replacements)

    codes, origins = Tape(parsed, arange(parsed.size())).rewrite(choices, replacements)
    assert origins is not None
    digits = parsed[origins] // table(16 ** np.arange(8))[clip(codes - _DIGIT, 0, 7)] % 16
    codes = where(codes >= _DIGIT, table(code_points("0123456789abcdef"))[digits], codes)
    return codes % SYNTAX


def _json_choices(parsed: Array, replacements: _Replacements) -> Array:
    """Choose the escapes that `json.dumps` writes, if it need not keep to ASCII."""
    escapes = np.full(128, KEEP)
    escapes[: ord(" ")] = replacements.add_hex(r"\u", 4)
    for letter, character in ESCAPES.items():
        escapes[ord(character)] = replacements.add("\\", letter)
    return look_up(escapes, parsed, KEEP)


def _python_choices(parsed: Array, replacements: _Replacements) -> Array:
    """Choose the escapes, the quotes and the words that Python's `repr` writes."""
    escapes = np.full(ROW, replacements.add_hex(r"\U", 8))
    escapes[:0x10000] = replacements.add_hex(r"\u", 4)
    escapes[:0x100] = replacements.add_hex(r"\x", 2)
    escapes[[chr(code).isprintable() for code in range(ROW)]] = KEEP
    for letter in "\\nrt":
        escapes[ord(ESCAPES[letter])] = replacements.add("\\", letter)
    choices = look_up(escapes, parsed, KEEP)

    # A string has single quotes, unless it holds a single quote and no double one.
    is_quote = is_syntax(parsed, '"')
    strings = (is_quote.cumsum() + 1) // 2  # Each string has a number, which its quotes share.
    has_single, has_double = (
        histogram(strings[parsed == ord(quote)], parsed.size())[strings] > 0 for quote in "'\""
    )
    choices = where(is_quote & (has_double | ~has_single), replacements.add("'"), choices)
    choices = where((parsed == ord("'")) & has_double, replacements.add(r"\'"), choices)

    # The first letter of a word becomes the whole word. A number's `e` has no letter beside it.
    is_letter = is_syntax(parsed, "truefalsn")
    follows_letter = previous(is_letter, False)
    for first, word in {"t": "True", "f": "False", "n": "None"}.items():
        choices = where(is_syntax(parsed, first), replacements.add(word), choices)
    return where(is_letter & follows_letter, DELETE, choices)


def _with_line_breaks(
    parsed: Array, spelling: Spelling, choices: Array, replacements: _Replacements
) -> Array:
    """Choose a line break after each comma, and inside the brackets of what is not empty."""
    opens, closes = is_syntax(parsed, "{["), is_syntax(parsed, "}]")
    ends_line = is_syntax(parsed, ",") | (opens & ~following(closes, False))
    starts_line = closes & ~previous(opens, False)
    depth = depths(parsed)
    spaces = depth[ends_line | starts_line].sum() * spelling.indent
    message = "with the chat template's indents, JSON must be at most 1 MiB: nest it less deeply"
    depth = require(depth, spaces <= limits.TEXT_BYTES, message)

    levels = range(MAX_DEPTH + 1)
    breaks = ["\n" + " " * (spelling.margin + level * spelling.indent) for level in levels]
    choices = where(ends_line, table([replacements.add(KEEP, it) for it in breaks])[depth], choices)
    return where(starts_line, table([replacements.add(it, KEEP) for it in breaks])[depth], choices)
