"""The `Language` of a regular expression, with the syntax and the meaning of Python's `re`.

`re` parses the pattern, and is also asked which characters each class matches.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from onnxbake.errors import InputError
from onnxbake.grammar.language import (
    Characters,
    Language,
    common,
    either,
    one_of,
    repeat,
    sequence,
    text_end,
    text_start,
)
from onnxbake.grammar.size import spend

_CODE_POINTS = 0x110000
_STEPS_A_CHARACTER = 10
_CODE_POINTS_A_STEP = 100
_CATEGORIES = {"DIGIT": "d", "SPACE": "s", "WORD": "w"}
_CLASS_FLAGS = re.ASCII | re.IGNORECASE | re.DOTALL
_UNSUPPORTED = {
    "ASSERT": "a lookahead or a lookbehind",
    "ASSERT_NOT": "a lookahead or a lookbehind",
    "FAILURE": "a lookahead or a lookbehind",
    "AT": r"\b, \B, or an anchor under (?m)",
    "ATOMIC_GROUP": "an atomic group",
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
    "POSSESSIVE_REPEAT": "a possessive quantifier",
}


def regex_language(pattern: str, *, in_any_dialect: bool = False) -> Language:
    r"""Returns the texts that the pattern matches in full.

    In Python, `\d` and `\w` match beyond ASCII, and in JavaScript they do not. With
    `in_any_dialect`, a class has only the characters that it has under both readings.
    """
    spend(_STEPS_A_CHARACTER * len(pattern))
    try:
        parsed = _parser.parse(pattern)
    except (re.error, OverflowError, ValueError) as error:
        raise InputError(f"the regex {pattern!r:.80} is not valid in Python: {error}") from None
    return _Translator(pattern, in_any_dialect).all_of(parsed, parsed.state.flags)


class _Translator:
    """Translates the nodes that `re` parses a pattern into. Each is an opcode and its argument."""

    def __init__(self, pattern: str, in_any_dialect: bool) -> None:
        self._pattern, self._in_any_dialect = pattern, in_any_dialect

    def all_of(self, nodes: Iterable[Any], flags: int) -> Language:
        return sequence(*(self._node(str(opcode), argument, flags) for opcode, argument in nodes))

    def _node(self, opcode: str, argument: Any, flags: int) -> Language:
        match opcode:
            case "LITERAL" | "NOT_LITERAL":
                negation = [("NEGATE", None)] * (opcode == "NOT_LITERAL")
                return self._class([*negation, ("LITERAL", argument)], flags)
            case "IN":
                return self._class([(str(kind), value) for kind, value in argument], flags)
            case "ANY":
                return one_of(_matched(".", flags & _CLASS_FLAGS, _CODE_POINTS))
            case "BRANCH":
                return either(*(self.all_of(option, flags) for option in argument[1]))
            case "SUBPATTERN":
                _, added, removed, nodes = argument
                removed |= re.ASCII if added & re.UNICODE else 0
                return self.all_of(nodes, (flags | added) & ~int(removed))
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, nodes = argument
                most = None if most == _parser.MAXREPEAT else most
                return repeat(self.all_of(nodes, flags), fewest, most)
            case "AT" if "BOUNDARY" not in str(argument) and not flags & re.MULTILINE:
                return text_start if "BEGINNING" in str(argument) else text_end
        problem = f"the regex {self._pattern!r:.80} has {_UNSUPPORTED.get(opcode, opcode)}"
        raise InputError(f"{problem}, which a grammar cannot enforce: write it without")

    def _class(self, items: list[tuple[str, Any]], flags: int) -> Language:
        source = f"[{''.join(_class_item(*item) for item in items)}]"
        stop = _CODE_POINTS
        if not flags & re.IGNORECASE and all(kind in ("LITERAL", "RANGE") for kind, _ in items):
            stop = 1 + max(value if kind == "LITERAL" else value[1] for kind, value in items)
        characters = _matched(source, flags & _CLASS_FLAGS, stop)
        if self._in_any_dialect:
            characters = common(characters, _matched(source, flags & _CLASS_FLAGS | re.ASCII, stop))
        return one_of(characters)


def _class_item(kind: str, value: Any) -> str:
    match kind:
        case "NEGATE":
            return "^"
        case "LITERAL":
            return rf"\U{value:08x}"
        case "RANGE":
            return rf"\U{value[0]:08x}-\U{value[1]:08x}"
    letter = _CATEGORIES[str(value).rpartition("_")[2]]
    return "\\" + (letter.upper() if "_NOT_" in str(value) else letter)


@lru_cache(maxsize=1024)
def _matched(character_class: str, flags: int, stop: int) -> Characters:
    """Returns the code points below `stop` that the class matches."""
    spend(stop // _CODE_POINTS_A_STEP)
    runs = re.compile(f"{character_class}+", flags).finditer(_every_character(), 0, stop)
    return tuple(run.span() for run in runs)


@cache
def _every_character() -> str:
    return np.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
