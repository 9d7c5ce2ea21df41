r"""Parses a regex into a small tree. This is the one module that uses Python's private parser.

No published parser has Python's syntax. What other dialects add, such as `\p{L}`, is rewritten
before Python reads the pattern. `tests/runtime/grammar/test_regex_syntax.py` fails if the private
parser changes.
"""

import re
from collections.abc import Iterable
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple, TypeAlias

from onnxbake.errors import InputError


class Class(NamedTuple):
    """One character. A literal is a class too."""

    ranges: tuple[tuple[int, int], ...]
    escapes: tuple[str, ...]
    """Its named sets, without their backslash, such as `d`, `W`, `p{L}` or `.`."""

    is_negated: bool
    flags: int


class Choice(NamedTuple):
    options: list[list["Node"]]


class Repeat(NamedTuple):
    nodes: list["Node"]
    fewest: int
    most: int | None


class Anchor(NamedTuple):
    is_start: bool


class Lookahead(NamedTuple):
    nodes: list["Node"]
    is_negated: bool


Node: TypeAlias = Class | Choice | Repeat | Anchor | Lookahead

_CATEGORIES = {"DIGIT": "d", "SPACE": "s", "WORD": "w"}
_UNSUPPORTED = {
    "ASSERT": "a lookbehind",
    "ASSERT_NOT": "a lookbehind",
    "AT": r"\b, \B, or an anchor under (?m)",
    "ATOMIC_GROUP": "an atomic group",
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
    "POSSESSIVE_REPEAT": "a possessive quantifier",
}

_PROPERTY = r"[pP](?:\{[^{}\\]{0,80}\}|[A-Z])"
_FOREIGN = re.compile(
    rf"""(?P<before>-(?=\\[dswDSWpP]))
    | \\(?P<set>[dswDSW]|{_PROPERTY})(?P<after>-?)
    | \\u\{{(?P<code>[0-9a-fA-F]{{1,6}})\}}
    | \\u(?P<high>[dD][89abAB][0-9a-fA-F]{{2}})\\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{{2}})
    | \\c(?P<control>[A-Za-z])
    | \\.""",
    re.VERBOSE | re.DOTALL,
)
_PARTS = re.compile(
    r"(?P<group>\(\?<[A-Za-z_$][\w$]*>)|\[\^?\]?(?:\\.|[^\]\\])*|(?:\\[^z]|[^\\\[(])+|\\z|.",
    re.DOTALL,
)


def parse(pattern: str) -> list[Node]:
    """Returns the nodes that follow each other in the pattern."""
    return _Parser(pattern).nodes


def check_brackets(pattern: str) -> None:
    """Refuses `[]` and `[^]`. JavaScript takes each for a whole class, and Python does not."""
    if any(part[0].startswith(("[]", "[^]")) for part in _PARTS.finditer(pattern)):
        problem = f"the regex {pattern!r:.80} has [] or [^], which validators read in two ways"
        raise InputError(rf"{problem}: write \] for a bracket, or [\s\S] for any character")


def unsupported(pattern: str, what: str) -> InputError:
    problem = f"the regex {pattern!r:.80} has {what}"
    return InputError(f"{problem}, which a grammar cannot enforce: write it without")


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        # Python gets a surrogate in place of each property. No text has those.
        written = {int(it, 16) for it in re.findall("(?i)(?=(d[89a-f][0-9a-f]{2}))", pattern)}
        self._unused = sorted(set(range(0xD800, 0xE000)) - written - set(map(ord, pattern)))
        self._stand_ins: dict[str, int] = {}
        try:
            parsed = _parser.parse(_PARTS.sub(self._part_in_python, pattern))
        except (re.error, OverflowError, ValueError) as error:
            reason = error.msg if isinstance(error, re.error) else error
            problem = f"the regex {pattern!r:.80} is not valid in Python"
            raise InputError(f"{problem}: {reason}") from None
        self._properties = {code: name for name, code in self._stand_ins.items()}
        self.nodes = self._all_of(parsed, parsed.state.flags)

    def _part_in_python(self, part: re.Match[str]) -> str:
        if part["group"]:
            return "("
        return r"\Z" if part[0] == r"\z" else _FOREIGN.sub(self._escape_in_python, part[0])

    def _escape_in_python(self, found: re.Match[str]) -> str:
        if found["before"]:  # Beside a named set, a hyphen stands for itself.
            return r"\-"
        if name := found["set"]:
            if len(name) > 1 and name not in self._stand_ins:
                if not self._unused:
                    raise unsupported(self._pattern, "too many properties")
                self._stand_ins[name] = self._unused.pop()
            escape = f"u{self._stand_ins[name]:x}" if len(name) > 1 else name
            return f"\\{escape}" + r"\-" * len(found["after"])
        if found["high"]:
            pair = bytes.fromhex(found["high"] + found["low"]).decode("utf-16-be")
            return rf"\U{ord(pair):08x}"
        if found["control"]:
            return rf"\x{ord(found['control']) % 32:02x}"
        return rf"\U{found['code']:0>8}" if found["code"] else found[0]

    def _all_of(self, parsed: Iterable[Any], flags: int) -> list[Node]:
        return [node for code, value in parsed for node in self._nodes(str(code), value, flags)]

    def _nodes(self, opcode: str, value: Any, flags: int) -> list[Node]:
        match opcode:
            case "LITERAL" | "NOT_LITERAL":
                negation = [("NEGATE", None)] * (opcode == "NOT_LITERAL")
                return [self._class([*negation, ("LITERAL", value)], flags)]
            case "IN":
                return [self._class([(str(kind), item) for kind, item in value], flags)]
            case "ANY":
                return [Class((), (".",), False, flags)]
            case "BRANCH":
                return [Choice([self._all_of(option, flags) for option in value[1]])]
            case "FAILURE" | "ASSERT_NOT" if not value or not value[1]:  # This is `(?!)`.
                return [Choice([])]
            case "SUBPATTERN":
                _, added, removed, inner = value
                removed |= re.ASCII if added & re.UNICODE else 0
                return self._all_of(inner, (flags | added) & ~int(removed))
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, inner = value
                most = None if most == _parser.MAXREPEAT else most
                return [Repeat(self._all_of(inner, flags), fewest, most)]
            case "AT" if "BOUNDARY" not in str(value) and (
                "STRING" in str(value) or not flags & re.MULTILINE
            ):
                return [Anchor("BEGINNING" in str(value))]
            case "ASSERT" | "ASSERT_NOT" if value[0] > 0:
                return [Lookahead(self._all_of(value[1], flags), opcode == "ASSERT_NOT")]
        raise unsupported(self._pattern, _UNSUPPORTED.get(opcode, opcode))

    def _class(self, items: list[tuple[str, Any]], flags: int) -> Class:
        ranges, escapes = [], []
        for kind, value in items:
            if kind == "RANGE":
                ranges.append((value[0], value[1] + 1))
            elif kind == "LITERAL" and value in self._properties:
                escapes.append(self._properties[value])
            elif kind == "LITERAL":
                ranges.append((value, value + 1))
            elif kind == "CATEGORY":
                letter = _CATEGORIES[str(value).rpartition("_")[2]]
                escapes.append(letter.upper() if "_NOT_" in str(value) else letter)
        return Class(tuple(ranges), tuple(escapes), items[0][0] == "NEGATE", flags)
