"""Regular expressions, matched at every position of a stream at once and with no loop.

A pattern is compiled from right to left. Given `then`, which says for each position where the
rest of the pattern ends if it starts there (or -1), each part says the same for itself followed
by that rest. Taking the first option that succeeds gives a backtracking engine's answer.
"""

from collections.abc import Iterator

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, following, minimum, pad, previous, where
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.tables.lookup import flags, look_up


def match_ends(codes: Array, pattern: syntax.Node, unicode: Unicode) -> Array:
    """Where the match that starts at each position ends, or -1."""
    matcher = _Matcher(codes, sorted(set(_classes(pattern))), unicode)
    return matcher.ends(pattern, matcher.positions)


def pattern_of(step: Step) -> syntax.Node:
    """The `pattern` of a step: `{"String": ...}` or `{"Regex": ...}`."""
    pattern = step["pattern"]
    return (
        syntax.parse(pattern["Regex"]) if "Regex" in pattern else syntax.literal(pattern["String"])
    )


class _Matcher:
    def __init__(self, codes: Array, classes: list[str], unicode: Unicode) -> None:
        self.codes = codes
        self.positions = arange(codes.size())
        self.tests: dict[syntax.Character, Array] = {}
        # Characters that are in the same classes are of one kind. Kind 0 is in none.
        masks = [np.append(unicode.matching(source), False) for source in classes]
        kinds = np.zeros(ROW + 1 if classes else 0, np.int64)
        for mask in masks:
            kinds = kinds * 2 + mask
            kinds = ((np.bincount(kinds) > 0).cumsum() - 1)[kinds]  # Without gaps.
        if classes:
            kind = look_up(kinds[:ROW], codes)
            for source, mask in zip(classes, masks, strict=True):
                members = np.bincount(kinds[mask], minlength=kinds.max() + 1) > 0
                self.tests[syntax.Class(source)] = flags(members)[kind]

    def test(self, character: syntax.Character) -> Array:
        if isinstance(character, syntax.Literal) and character not in self.tests:
            self.tests[character] = self.codes == ord(character.character)
        return self.tests[character]

    def ends(self, node: syntax.Node, then: Array) -> Array:
        match node:
            case syntax.Chain(parts):
                for part in reversed(parts):
                    then = self.ends(part, then)
                return then
            case syntax.Choice(options):
                *earlier, result = (self.ends(option, then) for option in options)
                for ends in reversed(earlier):
                    result = where(ends >= 0, ends, result)
                return result
            case syntax.Look(character, behind, negative):
                seen = previous(self.test(character), False) if behind else self.test(character)
                return where(~seen if negative else seen, then, -1)
            case syntax.Repeat():
                return self.repeat(node, then)
            case _:
                return where(self.test(node), following(then, -1), -1)

    def repeat(self, node: syntax.Repeat, then: Array) -> Array:
        """Go on from the farthest (or, if lazy, nearest) position in reach where `then` works."""
        nearest = self.positions + node.least
        farthest = next_true(~self.test(node.character))
        if node.most is not None:
            farthest = minimum(farthest, self.positions + node.most)
        if node.manner == "?":
            resume = next_true(then >= 0)[minimum(nearest, farthest)]
            then = pad(then, 0, 1, -1)
        elif node.manner == "+" or then is self.positions:
            resume = farthest
        else:
            resume = last_true(then >= 0)[farthest]
        in_reach = (resume >= nearest) & (resume <= farthest)
        return where(in_reach, then[resume], -1)


def _classes(node: syntax.Node) -> Iterator[str]:
    match node:
        case syntax.Class(source):
            yield source
        case syntax.Repeat(character) | syntax.Look(character):
            yield from _classes(character)
        case syntax.Chain(children) | syntax.Choice(children):
            for child in children:
                yield from _classes(child)
