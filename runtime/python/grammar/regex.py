"""The `Language` of a regular expression.

`regex_syntax.py` parses it, and `regex_classes.py` says which characters each class has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.language import (
    ANY_TEXT,
    Language,
    either,
    literal,
    one_of,
    optional,
    repeat,
    sequence,
    text_end,
    text_start,
)
from onnxbake.grammar.nfa import Nfa
from onnxbake.grammar.regex_classes import members
from onnxbake.grammar.regex_syntax import (
    Anchor,
    Choice,
    Class,
    Lookahead,
    Node,
    Repeat,
    check_brackets,
    parse,
    unsupported,
)
from onnxbake.grammar.size import spend

_STEPS_A_CHARACTER = 30
_START, _END = Anchor(is_start=True), Anchor(is_start=False)

_LONG_RUN = 10
"""A repeated class with a higher bound than this is worth a counter."""


@dataclass(frozen=True)
class Bounded:
    """The language of the texts of `endless` that have at most so many characters."""

    endless: Language
    most: int

    def __call__(self, nfa: Nfa, then: int) -> int:
        return self._counted(nfa, then)

    @cached_property
    def _counted(self) -> Language:
        return Dfa.of(self.endless).at_most(self.most)


@lru_cache(maxsize=32)
def regex_language(pattern: str) -> Language:
    """Returns the texts that the pattern matches in full, in every dialect. `.` is Python's."""
    translator = _Translator(pattern, widest=False, has_widest_dot=True)
    return translator.from_start(_parsed(pattern), to_end=True)


@lru_cache(maxsize=32)
def pattern_language(pattern: str, *, widest: bool = False) -> Language:
    """Returns the texts in which every dialect finds the pattern, or with `widest`, any does."""
    check_brackets(pattern)
    nodes, translator = _parsed(pattern), _Translator(pattern, widest)
    # A leading lookahead can be held only at the start, which leaves out some texts that fit.
    if nodes and (nodes[0] == _START or (isinstance(nodes[0], Lookahead) and not widest)):
        return translator.from_start(nodes, to_end=False)
    return sequence(ANY_TEXT, translator.all_of(nodes), ANY_TEXT)


def pattern_matches(pattern: str, text: str, *, widest: bool = False) -> bool:
    """Returns whether the text is in `pattern_language`. Unlike `re`, it never backtracks."""
    return bool(Dfa.of(literal(text), pattern_language(pattern, widest=widest)).edges)


def _parsed(pattern: str) -> list[Node]:
    spend(_STEPS_A_CHARACTER * len(pattern))
    return parse(pattern)


class _Translator:
    def __init__(self, pattern: str, widest: bool, has_widest_dot: bool = False) -> None:
        self._pattern, self._widest, self._has_widest_dot = pattern, widest, has_widest_dot

    def from_start(self, nodes: Sequence[Node], *, to_end: bool) -> Language:
        """Returns the texts that begin with a match, or that are one.

        A lookahead at the start is a condition on the whole text, which an automaton can hold.
        """
        required, excluded, first = [], [], 0
        for node in nodes:
            if isinstance(node, Lookahead) and node.is_negated:
                opposite = _Translator(self._pattern, not self._widest, self._has_widest_dot)
                excluded.append(opposite.from_start(node.nodes, to_end=False))
            elif isinstance(node, Lookahead):
                required.append(self.from_start(node.nodes, to_end=False))
            elif node != _START:
                break
            first += 1
        nodes = nodes[first:]
        if nodes[-1:] == [_END] and not self._widest:
            nodes, to_end = nodes[:-1], True
        rest = self._to_end(nodes) if to_end else sequence(self.all_of(nodes), ANY_TEXT)
        if required or excluded:
            return Dfa.of(rest, *required, without=either(*excluded)).language()
        return rest

    def all_of(self, nodes: Sequence[Node]) -> Language:
        return sequence(*map(self._node, nodes))

    def _to_end(self, nodes: Sequence[Node]) -> Language:
        """A long run of one class, among single characters, only bounds the length of the text."""
        match [node for node in nodes if not isinstance(node, Class)]:
            case [Repeat([Class()], _, int(most)) as run] if most > _LONG_RUN:
                endless = [run._replace(most=None) if node is run else node for node in nodes]
                return Bounded(self.all_of(endless), most + len(nodes) - 1)
        return self.all_of(nodes)

    def _node(self, node: Node) -> Language:
        match node:
            case Class():
                widest = self._widest or (self._has_widest_dot and "." in node.escapes)
                characters = members(node, widest=widest)
                spend(4 * len(characters))
                return one_of(characters)
            case Choice(options):
                return either(*map(self.all_of, options))
            case Repeat(nodes, fewest, most):
                return repeat(self.all_of(nodes), fewest, most)
            case Anchor(is_start=True):
                return text_start
            case Anchor():  # In most dialects, `$` also matches before a line break at the end.
                return sequence(optional(literal("\n")), text_end) if self._widest else text_end
        raise unsupported(self._pattern, "a lookahead that is not right after a leading ^")
