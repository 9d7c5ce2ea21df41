"""A text's characters and words in plain Python, for the oracles of the tasks that give spans."""

from bisect import bisect_left, bisect_right

import regex

_CHARACTER = regex.compile(r"\X")
_EMOJI = r"\p{Extended_Pictographic}\u20e3\ufe0f"
_MARK = rf"[[\p{{WB=Extend}}\p{{WB=Format}}\p{{WB=ZWJ}}]--[{_EMOJI}]]"
_LETTER = rf"[[\p{{WB=ALetter}}\p{{WB=Hebrew_Letter}}\p{{WB=Numeric}}]--[{_EMOJI}]]"
_KATAKANA = r"\p{WB=Katakana}"
_RUN = regex.compile(rf"(?:{_LETTER}{_MARK}*)+|(?:{_KATAKANA}{_MARK}*)+", regex.VERSION1)


class ReferenceSegments:
    """The grapheme clusters of a text, or with `words`, its words."""

    def __init__(self, text: str, *, words: bool = False) -> None:
        starts = {match.start() for match in _CHARACTER.finditer(text)}
        for run in _RUN.finditer(text if words else ""):
            starts.difference_update(range(run.start() + 1, run.end()))
        self._bounds = [*sorted(starts), len(text)]

    def start_of(self, position: int) -> int:
        """Return where the segment starts that holds this position."""
        return self._bounds[bisect_right(self._bounds, position) - 1]

    def widen(self, start: int, end: int) -> tuple[int, int]:
        """Return the span, widened to whole segments. An empty span stays as it is."""
        if start >= end:
            return start, end
        return self.start_of(start), self._bounds[bisect_left(self._bounds, end)]
