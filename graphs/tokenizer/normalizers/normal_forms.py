"""The Unicode normal forms `NFD`, `NFKD`, `NFC` and `NFKC`, as in Unicode Standard Annex 15.

All four decompose each character, and sort combining marks by their combining class. The C forms
then compose again. The tables are worked out from the `tokenizers` library's answers, so that they
have its version of Unicode.
"""

import itertools
from collections.abc import Mapping

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import nonzero, previous, scalar, scatter, top_k
from onnxbake.graphs.core.ragged import last_true, mask_at
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tables.hash_table import PairTable
from onnxbake.graphs.tokenizer.tables.lookup import Integers, look_up, member
from onnxbake.graphs.tokenizer.tape import Tape

_NFD, _NFC = {"type": "NFD"}, {"type": "NFC"}
_LOWEST_MARK, _HIGHEST_MARK = "\u0334", "\u0345"
"""Combining marks of the lowest and of the highest combining class."""


def decomposed(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    """`NFD` or `NFKD`."""
    return sort_marks(tape.translate(unicode.character_map(step)), unicode)


def composed(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    """`NFC` or `NFKC`. The work is skipped if the batch has no character that could change."""
    classes, pairs = _combining_classes(unicode), _compositions(unicode)
    may_change = classes > 0
    may_change[[*unicode.character_map(step), *(second for _, second in pairs)]] = True

    def normalized() -> Tape:
        parts = decomposed(tape, {"type": step["type"].replace("C", "D")}, unicode)
        return _compose(parts, classes, pairs)

    return tape.change_if(member(may_change, tape.codes).any(), normalized)


def sort_marks(tape: Tape, unicode: Unicode) -> Tape:
    """Canonical ordering: a stable sort of each run of combining marks by their class."""
    combining_class = look_up(_combining_classes(unicode), tape.codes)

    def sort() -> Tape:
        marks = nonzero(combining_class > 0)
        run = (marks != previous(marks, -1) + 1).cumsum()
        _, order = top_k(-(run * 256 + combining_class[marks]), marks.size())
        return tape.with_codes(scatter(tape.codes, marks, tape.codes[marks[order]]))

    return tape.change_if(
        ((combining_class > 0) & (combining_class < previous(combining_class, 0))).any(), sort
    )


def _compose(tape: Tape, classes: Integers, pairs: Mapping[tuple[int, int], int]) -> Tape:
    """Canonical composition, in a loop that ends when nothing changes.

    A starter is a character of class 0. In each iteration, every starter is composed with the first
    character after it that forms a composite with it and is not blocked from it.
    """
    composites = PairTable(pairs)

    def compose_once(_changes: Array, codes: Array, *origins: Array) -> list[Array]:
        combining_class = look_up(classes, codes)
        starter = previous(last_true(combining_class == 0), 0)
        class_before = previous(combining_class, 0)
        is_pair, composite = composites.find(codes[starter], codes)
        # A character is blocked by a mark before it whose class is at least its own.
        composable = nonzero(is_pair & ((class_before == 0) | (class_before < combining_class)))
        taken = composable[starter[composable] != previous(starter[composable], -1)]
        joined = Tape(scatter(codes, starter[taken], composite[taken]), *origins)
        return [taken.size(), *joined.keep(~mask_at(taken, codes.size())).vectors]

    return Tape(
        *while_loop(lambda changes, *_: changes > 0, compose_once, [scalar(1), *tape.vectors])[1:]
    )


def _combining_classes(unicode: Unicode) -> Integers:
    """For each code point, a number that sorts as its combining class does, or 0 for a starter.

    The library does not tell the classes, so they are inferred from how its NFD reorders marks.
    """

    def swaps(first: str, second: str) -> bool:
        return unicode.normalize(_NFD, first + second) != first + second

    indivisible = set(np.flatnonzero(unicode.with_property("Mark")).tolist()) - set(
        unicode.character_map(_NFD)
    )
    marks = [
        c
        for c in map(chr, sorted(indivisible))
        if swaps(_HIGHEST_MARK, c) or swaps(c, _LOWEST_MARK)
    ]
    ordered = unicode.normalize(_NFD, "".join(marks))
    classes = np.zeros(ROW, np.int64)
    rises = [swaps(later, earlier) for earlier, later in itertools.pairwise(ordered)]
    classes[[ord(mark) for mark in ordered]] = np.cumsum([True, *rises])
    return classes


def _compositions(unicode: Unicode) -> dict[tuple[int, int], int]:
    """The pair of characters that each composite is made from."""
    excluded = unicode.character_map(_NFC)
    return {
        (ord(unicode.normalize(_NFC, parts[:-1])), ord(parts[-1])): code
        for code, parts in unicode.character_map(_NFD).items()
        if code not in excluded
    }
