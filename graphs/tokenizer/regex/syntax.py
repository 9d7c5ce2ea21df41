"""Parsing the regular expressions of `Split` and `Replace`, in Oniguruma's syntax.

A character class is not parsed: its source is kept, and the tokenizer's own engine says which
characters it has.
"""

import re
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from onnxbake.graphs.core.errors import UnsupportedError


@dataclass(frozen=True)
class Literal:
    character: str


@dataclass(frozen=True)
class Class:
    source: str


Character: TypeAlias = Literal | Class


@dataclass(frozen=True)
class Repeat:
    character: Character
    least: int
    most: int | None
    manner: str
    """Empty for greedy, `?` for lazy and `+` for possessive."""


@dataclass(frozen=True)
class Look:
    character: Character
    behind: bool
    negative: bool


@dataclass(frozen=True)
class Chain:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Node", ...]


Node: TypeAlias = Character | Repeat | Look | Chain | Choice

_ANY = Class(r"[\s\S]")
_START = Look(_ANY, behind=True, negative=True)
_AFTER_NEWLINE = Look(Literal("\n"), behind=True, negative=False)
_ANCHORS: dict[str, Node] = {
    "^": Choice((_START, Chain((_AFTER_NEWLINE, Look(_ANY, behind=False, negative=False))))),
    "$": Look(Class(r"[^\n]"), behind=False, negative=True),
    r"\A": _START,
    r"\z": Look(_ANY, behind=False, negative=True),
}
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[sSdDwWhHrntfvae])"
_MOST_COPIES = 16
_FOLDS = frozenset(fold for code in range(0x10000) if len(fold := chr(code).casefold()) > 1)
"""What one character may equal when case is ignored, such as "ss" for "ß"."""

_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def parse(pattern: str) -> Node:
    parser = _Parser(pattern)
    node = parser.choice(ignore_case=False)
    if parser.rest:
        parser.refuse(f"the unmatched {parser.rest[0]}")
    if shortest(node) == 0:
        parser.refuse("a match of no characters")
    return node


def literal(text: str) -> Node:
    if not text:
        raise UnsupportedError("an empty pattern in the tokenizer")
    return Chain(tuple(map(Literal, text)))


def shortest(node: Node) -> int:
    """The fewest characters that a match can have."""
    match node:
        case Chain(parts):
            return sum(map(shortest, parts))
        case Choice(options):
            return min(map(shortest, options))
        case Repeat():
            return node.least
        case _:
            return int(not isinstance(node, Look))


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern = self.rest = pattern

    def refuse(self, feature: str) -> NoReturn:
        raise UnsupportedError(f"{feature} in the tokenizer's regular expression {self.pattern!r}")

    def take(self, token: str) -> str:
        """Consume and return what the regular expression `token` matches here, if anything."""
        found = re.match(token, self.rest, re.DOTALL)
        text = found[0] if found else ""
        self.rest = self.rest[len(text) :]
        return text

    def choice(self, ignore_case: bool) -> Node:
        options = [self.chain(ignore_case)]
        while self.take(r"\|"):
            options.append(self.chain(ignore_case))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def chain(self, ignore_case: bool) -> Node:
        parts: list[Node] = []
        before = self.rest
        while self.rest and self.rest[0] not in "|)":
            parts.append(self.repeats(self.atom(ignore_case)))
        source = before.removesuffix(self.rest).casefold()
        if ignore_case and (folds := sorted(fold for fold in _FOLDS if fold in source)):
            self.refuse(f"ignoring the case of {folds[0]}, which may be one character or more,")
        return parts[0] if len(parts) == 1 else Chain(tuple(parts))

    def atom(self, ignore_case: bool) -> Node:
        if self.take(r"\(\?i\)"):  # It holds to the end of the enclosing group.
            return self.choice(ignore_case=True)
        if opening := self.take(r"\((?:\?(?:i?:|<?[=!])|(?!\?))"):
            return self.group(opening, ignore_case or opening == "(?i:")
        if anchor := self.take(r"[$^]|\\[Az]"):
            return _ANCHORS[anchor]
        if source := self.take(rf"\.|{_ESCAPE}") or self.bracketed():
            return Class(f"(?i:{source})" if ignore_case else source)
        if other := self.take(r"\(\?.|\\[0-9A-Za-z]|[?*+]"):
            self.refuse(other)
        character = self.take(r"\\?.")[-1]
        has_case = ignore_case and character.lower() != character.upper()
        return Class(f"(?i:{character})") if has_case else Literal(character)

    def group(self, opening: str, ignore_case: bool) -> Node:
        inner = self.choice(ignore_case)
        if not self.take(r"\)"):
            self.refuse(f"the unclosed {opening}")
        if opening[-1] not in "=!":
            return inner
        if not isinstance(inner, Character):
            self.refuse(f"{opening}...) around more than one character")
        return Look(inner, behind="<" in opening, negative=opening[-1] == "!")

    def bracketed(self) -> str:
        """A class in brackets, which may hold further ones."""
        source = self.take(r"\[\^?\]?")
        while source and not self.take(r"\]"):
            source += self.bracketed() or self.take(r"\\?.") or self.refuse("the unclosed [")
        return source and source + "]"

    def repeats(self, node: Node) -> Node:
        least: int
        most: int | None
        if sign := self.take(r"[?*+]"):
            (least, most), manner = _SIGNS[sign], self.take(r"[?+]")
        elif braces := self.take(r"\{(?:\d+,?\d*|,\d+)\}"):
            low, comma, high = braces[1:-1].partition(",")
            least, most = int(low or 0), int(high) if high else None if comma else int(low)
            manner = self.take(r"\?") if comma else ""
        else:
            return node
        return self.repeats(self.repeated(node, least, most, manner))

    def repeated(self, node: Node, least: int, most: int | None, manner: str) -> Node:
        if most is not None and most < least:
            self.refuse(f"the reversed count {{{least},{most}}}")
        if isinstance(node, Character):
            return Repeat(node, least, most, manner)
        if most is None or most > _MOST_COPIES or manner == "+":
            self.refuse(f"a group that repeats possessively or over {_MOST_COPIES} times")
        optional: Node = Chain(())
        for _ in range(most - least):
            options = (Chain((node, optional)), Chain(()))
            optional = Choice(options[::-1] if manner == "?" else options)
        return Chain((*[node] * least, optional))
