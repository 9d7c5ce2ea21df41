"""`Characters`, a set of code points, and the operations on such sets."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import TypeAlias

Characters: TypeAlias = tuple[tuple[int, int], ...]
"""A set of code points, as ascending ranges `[start, stop)` that do not overlap."""

CODE_POINTS = 0x110000

ANY_CHARACTER: Characters = ((0, 0xD800), (0xE000, CODE_POINTS))
"""All that UTF-8 can hold, which leaves out the surrogates."""


def characters_of(text: Iterable[str]) -> Characters:
    return joined((code, code + 1) for code in map(ord, text))


def joined(*sets: Iterable[tuple[int, int]]) -> Characters:
    """Returns the characters that are in any of the ranges, which may come in any order."""
    ranges: list[tuple[int, int]] = []
    for start, stop in sorted(chain(*sets)):
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(stop, ranges[-1][1])
        else:
            ranges.append((start, stop))
    return tuple(ranges)


def common(first: Characters, second: Characters) -> Characters:
    """Returns the characters that are in both sets."""
    ranges = []
    for start, stop in first:
        index = bisect_right(second, start, key=itemgetter(1))
        while index < len(second) and second[index][0] < stop:
            ranges.append((max(start, second[index][0]), min(stop, second[index][1])))
            index += 1
    return tuple(ranges)


def all_but(characters: Characters) -> Characters:
    ends = [0, *chain(*characters), CODE_POINTS]
    return tuple((a, b) for a, b in zip(ends[::2], ends[1::2], strict=True) if a < b)
