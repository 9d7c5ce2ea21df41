"""The `Language` of a JSON string with a length, a pattern or a format."""

import json
from collections import defaultdict
from functools import lru_cache

from onnxbake.grammar.characters import ANY_CHARACTER, Characters, characters_of, common
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.language import (
    ANY_TEXT,
    NO_BOUND,
    NOTHING,
    Language,
    either,
    literal,
    one_of,
    repeat,
    sequence,
)
from onnxbake.grammar.regex import Bounded, regex_language
from onnxbake.grammar.size import spend

_UNESCAPED: Characters = ((0x20, 0x22), (0x23, 0x5C), (0x5D, 0x110000))
_ESCAPED = characters_of(['"', "\\", *map(chr, range(0x20))])
_QUOTE = literal('"')

_HEX = "[0-9a-fA-F]"
_CODE_UNIT = f"(?:[0-9a-cA-CefEF]{_HEX}|[dD][0-7]){_HEX}{{2}}"
_SURROGATE_PAIR = rf"[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ANY_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|u(?:{_CODE_UNIT}|{_SURROGATE_PAIR})))*"'


def string_in(
    *languages: Language, without: Language = NOTHING, fewest: int = 0, most: int | None = None
) -> Language:
    """Returns the strings whose contents are in all `languages`, and not in `without`.

    A string with no limit at all may use any escape, and others only those that JSON requires.
    """
    bounds = [it.most for it in languages if isinstance(it, Bounded)]
    most = min([NO_BOUND if most is None else most, *bounds])
    if fewest > most:
        return NOTHING
    if not languages and without is NOTHING and not fewest and most == NO_BOUND:
        return regex_language(_ANY_STRING)
    endless = tuple(it.endless if isinstance(it, Bounded) else it for it in languages)
    return sequence(_QUOTE, _contents(endless, without, fewest).at_most(most, _spelled), _QUOTE)


@lru_cache(maxsize=32)
def _contents(languages: tuple[Language, ...], without: Language, fewest: int) -> Dfa:
    """It is cached because schemas use the same few formats again and again."""
    if fewest:
        languages += (repeat(one_of(ANY_CHARACTER), fewest),)
    return Dfa.of(*languages or [ANY_TEXT], without=without)


@lru_cache(maxsize=256)
def _spelled(characters: Characters) -> Language:
    """Returns one of the characters, as `json.dumps` writes it with `ensure_ascii=False`."""
    codes = [code for span in common(characters, _ESCAPED) for code in range(*span)]
    spend(20 + 8 * (len(codes) + len(characters)))
    if not codes:
        return one_of(characters)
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
