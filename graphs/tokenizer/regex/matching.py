"""Regular expressions, matched at every position of a tape at once and with no loop.

A pattern is compiled from right to left. The vector `rest_ends` says, for each position, where the
match ends if the rest of the pattern starts there, or is -1 if the rest fails there. From it, each
part of the pattern computes the same vector for itself followed by that rest. For `a+b` on "aab":

    position     0   1   2   3
    (nothing)    0   1   2   3
    b           -1  -1   3  -1
    a+b          3   3  -1  -1

Of several alternatives or counts, a part takes the first for which the rest succeeds. That is the
answer that a backtracking engine gives.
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
    """[length]: where the match that starts at each position ends, or -1."""
    matcher = _Matcher(codes, sorted(set(_classes(pattern))), unicode)
    return matcher.ends(pattern, matcher.positions)


def pattern_of(step: Step) -> syntax.Node:
    """The `pattern` of a step: `{"String": ...}` or `{"Regex": ...}`."""
    pattern = step["pattern"]
    if "Regex" in pattern:
        return syntax.parse(pattern["Regex"])
    return syntax.literal(pattern["String"])


class _Matcher:
    """Compiles the parts of a pattern for one vector of codes. `classes` are all that it uses."""

    def __init__(self, codes: Array, classes: list[str], unicode: Unicode) -> None:
        self.codes = codes
        self.positions = arange(codes.size())
        self.tests: dict[syntax.Character, Array] = {}
        # Characters that are in the same classes are of one kind, so one look-up in a large table
        # serves all classes. Kind 0 is in no class, and markers are of that kind.
        masks = [np.append(unicode.in_class(source), False) for source in classes]
        kinds = np.zeros(ROW + 1 if classes else 0, np.int64)
        for mask in masks:
            kinds = kinds * 2 + mask
            kinds = ((np.bincount(kinds) > 0).cumsum() - 1)[kinds]  # Renumber without gaps.
        if classes:
            kind = look_up(kinds[:ROW], codes)
            for source, mask in zip(classes, masks, strict=True):
                members = np.bincount(kinds[mask], minlength=kinds.max() + 1) > 0
                self.tests[syntax.CharacterClass(source)] = flags(members)[kind]

    def test(self, character: syntax.Character) -> Array:
        """A mask of the positions that hold this character, or a character of this class."""
        if isinstance(character, syntax.Literal) and character not in self.tests:
            self.tests[character] = self.codes == ord(character.character)
        return self.tests[character]

    def ends(self, node: syntax.Node, rest_ends: Array) -> Array:
        """Where `node` followed by the rest of the pattern ends, from each position, or -1."""
        match node:
            case syntax.Concatenation(parts):
                for part in reversed(parts):
                    rest_ends = self.ends(part, rest_ends)
                return rest_ends
            case syntax.Alternation(options):
                *earlier, result = (self.ends(option, rest_ends) for option in options)
                for ends in reversed(earlier):
                    result = where(ends >= 0, ends, result)
                return result
            case syntax.Lookaround(character, behind, negative):
                seen = previous(self.test(character), False) if behind else self.test(character)
                return where(~seen if negative else seen, rest_ends, -1)
            case syntax.Repeat():
                return self.repeat(node, rest_ends)
            case _:
                return where(self.test(node), following(rest_ends, -1), -1)

    def repeat(self, node: syntax.Repeat, rest_ends: Array) -> Array:
        """`ends` for a repeated character.

        The rest of the pattern may resume anywhere from `nearest` to `farthest`. A greedy repeat
        takes the last such position at which the rest succeeds, and a lazy one the first. A
        possessive one tries only `farthest`, and so does a greedy one that nothing follows.
        """
        nearest = self.positions + node.min_count
        farthest = next_true(~self.test(node.character))
        if node.max_count is not None:
            farthest = minimum(farthest, self.positions + node.max_count)
        if node.modifier == "?":
            resume = next_true(rest_ends >= 0)[minimum(nearest, farthest)]
            rest_ends = pad(rest_ends, 0, 1, -1)
        elif node.modifier == "+" or rest_ends is self.positions:
            resume = farthest
        else:
            resume = last_true(rest_ends >= 0)[farthest]
        in_reach = (resume >= nearest) & (resume <= farthest)
        return where(in_reach, rest_ends[resume], -1)


def _classes(node: syntax.Node) -> Iterator[str]:
    match node:
        case syntax.CharacterClass(source):
            yield source
        case syntax.Repeat(character) | syntax.Lookaround(character):
            yield from _classes(character)
        case syntax.Concatenation(children) | syntax.Alternation(children):
            for child in children:
                yield from _classes(child)
