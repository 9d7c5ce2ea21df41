r"""The characters of a regex's class, on which the dialects of regexes disagree.

`\d` has the digits of every script in Python and .NET, and only ten in JavaScript, Java and Go. So
a class has two readings. The narrow one has what every dialect matches, and the widest one what any
does. Negating a class swaps the two.
"""

import re
import string
from functools import cache, lru_cache

import numpy as np

from onnxbake.errors import InputError
from onnxbake.grammar.characters import (
    CODE_POINTS,
    Characters,
    all_but,
    characters_of,
    common,
    joined,
)
from onnxbake.grammar.regex_syntax import Class
from onnxbake.grammar.size import spend

_NARROW = {"d": string.digits, "w": f"{string.ascii_letters}{string.digits}_", "s": " \t\n\r\f"}
_WIDEST = {"d": r"\d", "w": r"[\w\p{N}]", "s": r"[\s\x1c-\x1f\u180e\ufeff]"}
"""These are in the syntax of the library `regex`."""

_LINE_ENDS = "\n\r\x85\u2028\u2029"
"""Some dialect's `.` leaves out each of these, and every dialect's the first."""

_POSIX_NAMES = frozenset(
    {"alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space"}
    | {"upper", "xdigit"}
)
"""In Java, these properties have only ASCII characters."""

_ASCII: Characters = ((0, 0x80),)
_LIKE_ASCII = characters_of("\u0130\u0131\u017f\u212a")
"""Only some dialects take these for another case of i, s or k."""

_END_OF_CASES = 0x20000
_STEPS_A_SCAN = 100_000
_STEPS_A_CASED_CHARACTER = 10


@lru_cache(maxsize=1024)
def members(node: Class, *, widest: bool) -> Characters:
    widest ^= node.is_negated
    # A set and its opposite, as in `[\s\S]`, are everything in each dialect.
    escapes = set(node.escapes)
    if any(it[0].isupper() and it[0].lower() + it[1:] in escapes for it in escapes):
        return () if node.is_negated else ((0, CODE_POINTS),)
    named = [_named(escape, node.flags, widest) for escape in escapes]
    spend(10 + 4 * (len(node.ranges) + sum(map(len, named))))
    characters = joined(node.ranges, *named)
    if node.flags & re.IGNORECASE:
        others = _in_any_case(characters, node.flags)
        characters = joined(characters, others if widest else common(others, all_but(_LIKE_ASCII)))
    return all_but(characters) if node.is_negated else characters


def _named(escape: str, flags: int, widest: bool) -> Characters:
    if escape[0].isupper():
        return all_but(_named(escape[0].lower() + escape[1:], flags, not widest))
    if escape == ".":
        line_ends = "" if flags & re.DOTALL else _LINE_ENDS[0] if widest else _LINE_ENDS
        return all_but(characters_of(line_ends))
    if escape in _NARROW and not widest:
        return characters_of(_NARROW[escape])
    if escape in _NARROW:
        return (
            common(_scan(_WIDEST[escape]), _ASCII) if flags & re.ASCII else _scan(_WIDEST[escape])
        )
    characters, name = _scan(f"\\{escape}"), escape[1:].strip("{}").lower()
    if name in _POSIX_NAMES and not widest:
        return common(characters, _ASCII)
    return joined(characters, characters_of(string.punctuation if name == "punct" else ""))


@lru_cache(maxsize=64)
def _scan(character_class: str) -> Characters:
    import regex  # It knows Unicode's properties. Most patterns do without it.

    spend(_STEPS_A_SCAN)
    try:
        runs = regex.compile(f"{character_class}+").finditer(_characters_below(CODE_POINTS))
    except regex.error:
        cure = r"use a name such as \p{L}, \p{Lu} or \p{Script=Greek}"
        raise InputError(f"the regex has the unknown property {character_class}: {cure}") from None
    return tuple(run.span() for run in runs)


def _in_any_case(characters: Characters, flags: int) -> Characters:
    """Returns the letters that Python matches with one of the `characters`, ignoring their case."""
    letters, cased = _cased()
    ranges = common(characters, cased)
    spend(len(letters) // 10 + _STEPS_A_CASED_CHARACTER * sum(b - a for a, b in ranges))
    source = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in ranges)
    flags &= re.ASCII | re.IGNORECASE
    return characters_of(re.findall(f"[{source}]", letters, flags)) if ranges else ()


@cache
def _cased() -> tuple[str, Characters]:
    letters = "".join(it for it in _characters_below(_END_OF_CASES) if it.lower() != it.upper())
    return letters, characters_of(letters)


def _characters_below(stop: int) -> str:
    return np.arange(stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
