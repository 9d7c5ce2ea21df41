"""NFD, NFKD, NFC and NFKC: decompose, put combining marks in order, and compose."""

import itertools
from collections.abc import Mapping

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import nonzero, previous, scalar, scatter, top_k
from onnxbake.graphs.core.ragged import last_true, mask_at
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream
from onnxbake.graphs.tokenizer.tables.lookup import Integers, PairTable, look_up, member

_NFD, _NFC = {"type": "NFD"}, {"type": "NFC"}
_LOWEST_MARK, _HIGHEST_MARK = "\u0334", "\u0345"


def decomposed(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    classes = _combining_classes(unicode)
    return _in_order(stream.translate(unicode.mapping(step)), classes)


def composed(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    classes, pairs = _combining_classes(unicode), _compositions(unicode)
    unstable = classes > 0
    unstable[[*unicode.mapping(step), *(second for _, second in pairs)]] = True

    def normalized() -> Stream:
        parts = decomposed(stream, {"type": step["type"].replace("C", "D")}, unicode)
        return _compose(parts, classes, pairs)

    return stream.when(member(unstable, stream.codes).any(), normalized)


def _in_order(stream: Stream, classes: Integers) -> Stream:
    """Sort each run of marks by class, and keep the order within a class."""
    kind = look_up(classes, stream.codes)

    def sort() -> Stream:
        marks = nonzero(kind > 0)
        run = (marks != previous(marks, -1) + 1).cumsum()
        _, order = top_k(-(run * 256 + kind[marks]), marks.size())
        return stream.with_codes(scatter(stream.codes, marks, stream.codes[marks[order]]))

    return stream.when(((kind > 0) & (kind < previous(kind, 0))).any(), sort)


def _compose(stream: Stream, classes: Integers, pairs: Mapping[tuple[int, int], int]) -> Stream:
    """In each turn, every starter takes up the first character that it can."""
    composites = PairTable(pairs)

    def turn(_changes: Array, codes: Array, origins: Array) -> list[Array]:
        kind = look_up(classes, codes)
        starter = previous(last_true(kind == 0), 0)
        before = previous(kind, 0)
        composite = composites.get(codes[starter], codes)
        able = nonzero((composite >= 0) & ((before == 0) | (before < kind)))
        taken = able[starter[able] != previous(starter[able], -1)]
        joined = Stream(scatter(codes, starter[taken], composite[taken]), origins)
        return [taken.size(), *joined.keep(~mask_at(taken, codes.size()))]

    return Stream(*while_loop(lambda changes, *_: changes > 0, turn, [scalar(1), *stream])[1:])


def _combining_classes(unicode: Unicode) -> Integers:
    """Each character's place in the order of marks, or 0. It is read off how NFD sorts them."""

    def swaps(first: str, second: str) -> bool:
        return unicode.normalize(_NFD, first + second) != first + second

    whole = set(np.flatnonzero(unicode.having("Mark")).tolist()) - set(unicode.mapping(_NFD))
    marks = [
        c for c in map(chr, sorted(whole)) if swaps(_HIGHEST_MARK, c) or swaps(c, _LOWEST_MARK)
    ]
    ordered = unicode.normalize(_NFD, "".join(marks))
    classes = np.zeros(ROW, np.int64)
    rises = [swaps(later, earlier) for earlier, later in itertools.pairwise(ordered)]
    classes[[ord(mark) for mark in ordered]] = np.cumsum([True, *rises])
    return classes


def _compositions(unicode: Unicode) -> dict[tuple[int, int], int]:
    """The pair of characters that each composite is made from."""
    excluded = unicode.mapping(_NFC)
    return {
        (ord(unicode.normalize(_NFC, parts[:-1])), ord(parts[-1])): code
        for code, parts in unicode.mapping(_NFD).items()
        if code not in excluded
    }
