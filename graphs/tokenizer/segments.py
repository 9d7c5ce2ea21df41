"""The segments of a text that a span may not cut: its characters as a reader sees them, or words.

These come from the text alone, so they are the same for every tokenizer and in every window.
"""

from functools import reduce
from operator import or_

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import full, nonzero, pad, previous, where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.tokenizer.description import CodeMask, Unicode
from onnxbake.graphs.tokenizer.normalizers.graphemes import cluster_starts, may_have_clusters
from onnxbake.graphs.tokenizer.tables.lookup import look_up

_EMOJI_MARKS = [0x20E3, 0xFE0F]
"""The keycap and the variation selector, which make an emoji of a digit."""

_ALONE, _LETTER, _KATAKANA, _MARK = range(4)


@scope("characters")
def character_starts(codes: Array, unicode: Unicode) -> Array:
    """Return a mask that is true where a grapheme cluster starts, such as an emoji or a letter."""
    return cond(
        may_have_clusters(codes, unicode),
        lambda: cluster_starts(codes, unicode),
        lambda: full([codes.size()], True),
    )


@scope("words")
def word_starts(codes: Array, unicode: Unicode) -> Array:
    """Return a mask that is true where a word starts. `codes` must start with a marker.

    A word is a run of letters and digits, or of katakana. Any other character is a word of its own:
    punctuation, an emoji, and each character of a script without spaces, such as Chinese or Thai.
    """

    def among(*names: str) -> CodeMask:
        return reduce(or_, (unicode.with_property(f"Word_Break={name}") for name in names))

    is_emoji = unicode.with_property("Extended_Pictographic").copy()
    is_emoji[_EMOJI_MARKS] = True
    classes = {
        _ALONE: is_emoji,
        _LETTER: among("ALetter", "Hebrew_Letter", "Numeric"),
        _KATAKANA: among("Katakana"),
        _MARK: among("Extend", "Format", "ZWJ"),
    }
    kinds = look_up(np.select([*classes.values()], [*classes], _ALONE), codes, _ALONE)
    kinds = kinds[last_true(kinds != _MARK)]  # A mark is of the same kind as what it follows.
    continues = (kinds != _ALONE) & (kinds == previous(kinds, _ALONE))
    return character_starts(codes, unicode) & ~continues


class Segments:
    """The segments that start where the mask `is_start` is true. It is true at position 0."""

    def __init__(self, is_start: Array) -> None:
        is_start = pad(is_start, 0, 1, True)  # An empty span may start where the text ends.
        self._bounds = nonzero(is_start)
        self._numbers = is_start.cumsum() - 1

    def start_of(self, positions: Array) -> Array:
        """Return where the segments start that hold these positions."""
        return self._bounds[self._numbers[positions]]

    def widen(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Return the spans, widened to whole segments. An empty span stays as it is."""
        has_text = starts < ends
        last = self._numbers[where(has_text, ends - 1, 0)]
        return (
            where(has_text, self.start_of(starts), starts),
            where(has_text, self._bounds[last + 1], ends),
        )
