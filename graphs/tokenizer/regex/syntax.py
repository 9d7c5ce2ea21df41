"""Parses the regular expressions of `Split` and `Replace`, which are in Oniguruma's syntax.

The tree holds only what `matching.py` can compile without a loop, and any other feature is refused
by name. A character class is not parsed: its source is kept, and the tokenizer's own engine is
later asked which characters it has.
"""

import re
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from onnxbake.graphs.core.errors import UnsupportedError


@dataclass(frozen=True)
class Literal:
    character: str


@dataclass(frozen=True)
class CharacterClass:
    r"""A set of characters as the pattern writes it, such as `[a-z]` or `\p{L}`."""

    source: str


Character: TypeAlias = Literal | CharacterClass


@dataclass(frozen=True)
class Repeat:
    """One character or class with a quantifier. A `max_count` of None means no limit."""

    character: Character
    min_count: int
    max_count: int | None
    modifier: str
    """Empty for greedy, `?` for lazy and `+` for possessive."""


@dataclass(frozen=True)
class Lookaround:
    """A lookahead or lookbehind of one character. Anchors are written with these too."""

    character: Character
    behind: bool
    negative: bool


@dataclass(frozen=True)
class Concatenation:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Alternation:
    options: tuple["Node", ...]


Node: TypeAlias = Character | Repeat | Lookaround | Concatenation | Alternation

_ANY = CharacterClass(r"[\s\S]")
_START = Lookaround(_ANY, behind=True, negative=True)
_AFTER_NEWLINE = Lookaround(Literal("\n"), behind=True, negative=False)
_ANCHORS: dict[str, Node] = {
    "^": Alternation(
        (_START, Concatenation((_AFTER_NEWLINE, Lookaround(_ANY, behind=False, negative=False))))
    ),
    "$": Lookaround(CharacterClass(r"[^\n]"), behind=False, negative=True),
    r"\A": _START,
    r"\z": Lookaround(_ANY, behind=False, negative=True),
}
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[sSdDwWhHrntfvae])"
_MAX_GROUP_REPEATS = 16
"""A repeated group is written out as copies, so its count has a limit."""

_CASE_FOLDS = frozenset(fold for code in range(0x10000) if len(fold := chr(code).casefold()) > 1)
"""The strings that one character may equal when case is ignored, such as "ss" for "ß"."""


_QUANTIFIERS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def parse(pattern: str) -> Node:
    """The tree of a pattern. Raises `UnsupportedError` for one that cannot be compiled."""
    parser = _Parser(pattern)
    node = parser.alternation(ignore_case=False)
    if parser.rest:
        parser.refuse(f"the unmatched {parser.rest[0]}")
    if min_length(node) == 0:
        parser.refuse("a match of no characters")
    return node


def literal(text: str) -> Node:
    """The tree that matches exactly this text."""
    if not text:
        raise UnsupportedError("an empty pattern in the tokenizer")
    return Concatenation(tuple(map(Literal, text)))


def min_length(node: Node) -> int:
    """The fewest characters that a match can have."""
    match node:
        case Concatenation(parts):
            return sum(map(min_length, parts))
        case Alternation(options):
            return min(map(min_length, options))
        case Repeat():
            return node.min_count
        case _:
            return int(not isinstance(node, Lookaround))


class _Parser:
    """A recursive-descent parser. `rest` is the part of the pattern that is still to be read."""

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

    def alternation(self, ignore_case: bool) -> Node:
        options = [self.concatenation(ignore_case)]
        while self.take(r"\|"):
            options.append(self.concatenation(ignore_case))
        return options[0] if len(options) == 1 else Alternation(tuple(options))

    def concatenation(self, ignore_case: bool) -> Node:
        parts: list[Node] = []
        before = self.rest
        while self.rest and self.rest[0] not in "|)":
            parts.append(self.quantified(self.atom(ignore_case)))
        source = before.removesuffix(self.rest).casefold()
        if ignore_case and (folds := sorted(fold for fold in _CASE_FOLDS if fold in source)):
            self.refuse(f"ignoring the case of {folds[0]}, which may be one character or more,")
        return parts[0] if len(parts) == 1 else Concatenation(tuple(parts))

    def atom(self, ignore_case: bool) -> Node:
        if self.take(r"\(\?i\)"):  # It holds to the end of the enclosing group.
            return self.alternation(ignore_case=True)
        if opening := self.take(r"\((?:\?(?:i?:|<?[=!])|(?!\?))"):
            return self.group(opening, ignore_case or opening == "(?i:")
        if anchor := self.take(r"[$^]|\\[Az]"):
            return _ANCHORS[anchor]
        if source := self.take(rf"\.|{_ESCAPE}") or self.bracketed():
            return CharacterClass(f"(?i:{source})" if ignore_case else source)
        if other := self.take(r"\(\?.|\\[0-9A-Za-z]|[?*+]"):
            self.refuse(other)
        character = self.take(r"\\?.")[-1]
        has_case = ignore_case and character.lower() != character.upper()
        return CharacterClass(f"(?i:{character})") if has_case else Literal(character)

    def group(self, opening: str, ignore_case: bool) -> Node:
        inner = self.alternation(ignore_case)
        if not self.take(r"\)"):
            self.refuse(f"the unclosed {opening}")
        if opening[-1] not in "=!":
            return inner
        if not isinstance(inner, Character):
            self.refuse(f"{opening}...) around more than one character")
        return Lookaround(inner, behind="<" in opening, negative=opening[-1] == "!")

    def bracketed(self) -> str:
        """Consume and return a class in brackets, which may nest, or "" if none starts here."""
        source = self.take(r"\[\^?\]?")
        while source and not self.take(r"\]"):
            source += self.bracketed() or self.take(r"\\?.") or self.refuse("the unclosed [")
        return source and source + "]"

    def quantified(self, node: Node) -> Node:
        """Apply the quantifiers that come next, if any, to `node`."""
        min_count: int
        max_count: int | None
        if sign := self.take(r"[?*+]"):
            min_count, max_count = _QUANTIFIERS[sign]
            modifier = self.take(r"[?+]")
        elif braces := self.take(r"\{(?:\d+,?\d*|,\d+)\}"):
            low, comma, high = braces[1:-1].partition(",")
            min_count = int(low or 0)
            if comma:
                max_count = int(high) if high else None
                modifier = self.take(r"\?")
            else:  # In Oniguruma, a `?` after an exact count is a quantifier of its own.
                max_count = min_count
                modifier = ""
        else:
            return node
        return self.quantified(self.repeated(node, min_count, max_count, modifier))

    def repeated(self, node: Node, min_count: int, max_count: int | None, modifier: str) -> Node:
        """A `Repeat` of a character, or the copies of a group: `(ab){1,2}` is `ab(?:ab|)`."""
        if max_count is not None and max_count < min_count:
            self.refuse(f"the reversed count {{{min_count},{max_count}}}")
        if isinstance(node, Character):
            return Repeat(node, min_count, max_count, modifier)
        if max_count is None or max_count > _MAX_GROUP_REPEATS or modifier == "+":
            self.refuse(f"a group that repeats possessively or over {_MAX_GROUP_REPEATS} times")
        optional: Node = Concatenation(())
        for _ in range(max_count - min_count):
            options = (Concatenation((node, optional)), Concatenation(()))
            optional = Alternation(options[::-1] if modifier == "?" else options)
        return Concatenation((*[node] * min_count, optional))
