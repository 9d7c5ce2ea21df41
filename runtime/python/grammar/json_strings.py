"""The `Language` of a JSON string with a length, a pattern or a format."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.formats import format_pattern, longest
from onnxbake.grammar.language import (
    ANY_CHARACTER,
    Characters,
    Language,
    characters_of,
    common,
    either,
    literal,
    one_of,
    repeat,
    sequence,
)
from onnxbake.grammar.regex import regex_language

STRING_KEYWORDS = frozenset({"minLength", "maxLength", "pattern", "format"})

_UNESCAPED: Characters = ((0x20, 0x22), (0x23, 0x5C), (0x5D, 0x110000))
_ESCAPED = characters_of(['"', "\\", *map(chr, range(0x20))])
_QUOTE = literal('"')
_ANY_TEXT = repeat(one_of(ANY_CHARACTER))

_HEX = "[0-9a-fA-F]"
_CODE_UNIT = f"(?:[0-9a-cA-CefEF]{_HEX}|[dD][0-7]){_HEX}{{2}}"
_SURROGATE_PAIR = rf"[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ANY_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|u(?:{_CODE_UNIT}|{_SURROGATE_PAIR})))*"'


def string(schema: Mapping[str, Any]) -> Language:
    """A string with no keyword may use any escape, and others only those that JSON requires."""
    if not STRING_KEYWORDS & schema.keys():
        return regex_language(_ANY_STRING)
    most = schema.get("maxLength")
    fewest, most = int(schema.get("minLength", 0)), None if most is None else int(most)
    contents = []
    if "format" in schema:
        form = format_pattern(schema["format"], most)
        contents.append(regex_language(form))
        if most is not None and longest(form) <= most:
            most = None
    if "pattern" in schema:  # It may match anywhere in the string.
        pattern = regex_language(schema["pattern"], in_any_dialect=True)
        contents.append(sequence(_ANY_TEXT, pattern, _ANY_TEXT))
    contents.append(repeat(one_of(ANY_CHARACTER), fewest, most))
    return _quoted(Dfa.of(*contents))


def string_other_than(texts: list[str]) -> Language:
    if not texts:
        return string({})
    return _quoted(Dfa.of(_ANY_TEXT, without=either(*map(literal, texts))))


def _quoted(contents: Dfa) -> Language:
    return sequence(_QUOTE, contents.language(_spelled), _QUOTE)


@lru_cache(maxsize=256)
def _spelled(characters: Characters) -> Language:
    """Returns one of the characters, as `json.dumps` writes it with `ensure_ascii=False`."""
    codes = [code for span in common(characters, _ESCAPED) for code in range(*span)]
    # Escapes that differ only in their last character share their states.
    last_characters = defaultdict(list)
    for code in codes:
        escape = json.dumps(chr(code))[1:-1]
        last_characters[escape[:-1]].append(escape[-1])
    escapes = (
        sequence(literal(start), one_of(characters_of(last)))
        for start, last in last_characters.items()
    )
    return either(one_of(common(characters, _UNESCAPED)), *escapes)
