"""Text on its way through the tokenizer: the whole batch as one vector of code points.

Numbers past Unicode are marks. No step matches, changes or reads across a mark, so rows and
words need no bookkeeping of their own. A stream starts and ends with a `ROW`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, Size
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    following,
    nonzero,
    pad,
    previous,
    scalar,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import covered, follow, last_true, repeat
from onnxbake.graphs.text.utf8 import ROW, to_bytes
from onnxbake.graphs.tokenizer.tables.lookup import look_up

SPLIT = ROW + 1
"""Between two words, or two tokens when decoding."""

TOKEN = ROW + 2
"""`TOKEN + id` is a finished token, such as an added one.

In a stream its origin is its last character's, and a `SPLIT` before it has that of its first.
"""

KEEP, DELETE = -2, -1
"""Choices for `Stream.rewrite`, beside the index of a replacement."""


class Spans(NamedTuple):
    """Ranges `[start, end)` of a stream, in order."""

    starts: Array
    ends: Array


class Stream(NamedTuple):
    codes: Array
    origins: Array
    """Where in its row of the original text each code came from, in code points."""

    @classmethod
    def of(cls, codes: Array) -> Self:
        return cls(codes, arange(codes.size()) - last_true(codes == ROW) - 1)

    @property
    def length(self) -> Array:
        return self.codes.size()

    @property
    def is_text(self) -> Array:
        return self.codes < ROW

    @property
    def opens_piece(self) -> Array:
        """True for a character that follows a mark."""
        return self.is_text & ~previous(self.is_text, False)

    @property
    def closes_piece(self) -> Array:
        """True for a character that a mark follows."""
        return self.is_text & ~following(self.is_text, False)

    @property
    def words(self) -> Spans:
        """The stretches of text between marks."""
        return Spans(nonzero(self.opens_piece), nonzero(self.closes_piece) + 1)

    def with_codes(self, codes: Array) -> "Stream":
        return Stream(codes, self.origins)

    def take(self, positions: Array) -> "Stream":
        return Stream(self.codes[positions], self.origins[positions])

    def keep(self, mask: Array) -> "Stream":
        return self.take(nonzero(mask))

    def insert(self, before: Array, code: int) -> "Stream":
        """Put `code` before each position of a mask. It takes the origin of that position."""
        source, _ = repeat(before.astype(INT64) + 1)
        positions = nonzero(before)
        longer = self.take(source)
        return longer.with_codes(scatter(longer.codes, positions + arange(positions.size()), code))

    def rewrite(self, choices: Array, replacements: Sequence[Sequence[int]]) -> "Stream":
        """Turn each code into `replacements[choice]`, or `KEEP` or `DELETE` it."""
        entries = [*replacements, [KEEP], []]  # Where the negative choices point.
        lengths = np.array([len(entry) for entry in entries])
        source, number = repeat(table(lengths)[choices])
        start = table(lengths.cumsum() - lengths)[choices[source]]
        codes = table([code for entry in entries for code in entry])[start + number]
        return Stream(where(codes == KEEP, self.codes[source], codes), self.origins[source])

    def replace(self, ends: Array, contents: Sequence[str], which: Size = 0) -> "Stream":
        """Put `contents[which]` in the place of each match.

        `ends` is as for `leftmost`. `which` is one number, or one for each position.
        """

        def replaced() -> Stream:
            spans = leftmost(ends)
            chosen = scalar(which).expand(self.length)[spans.starts]
            choices = where(covered(*spans, self.length), DELETE, KEEP)
            choices = scatter(choices, spans.ends - 1, chosen)
            return self.rewrite(choices, [code_points(content) for content in contents])

        return self.when(ends.max() >= 0, replaced)

    def translate(self, mapping: Mapping[int, str]) -> "Stream":
        """Like `str.translate`. One character for another takes only a look-up."""
        shifts, choices = np.zeros(ROW, np.int64), np.full(ROW, KEEP)
        entries: dict[tuple[int, ...], int] = {}
        for code, text in mapping.items():
            if len(text) == 1:
                shifts[code] = ord(text) - code
            else:  # With KEEP for the character itself, all that are only padded share an entry.
                entry = tuple(KEEP if other == code else other for other in code_points(text))
                choices[code] = entries.setdefault(entry, len(entries))
        shifted = (
            self.with_codes(self.codes + look_up(shifts, self.codes)) if shifts.any() else self
        )
        if not entries:
            return shifted
        chosen = look_up(choices, self.codes, KEEP)
        return shifted.when(chosen.max() > KEEP, lambda: shifted.rewrite(chosen, list(entries)))

    def as_bytes(self) -> "Stream":
        """Each character as its UTF-8 bytes."""

        def widened() -> Stream:
            data, source = to_bytes(self.codes)
            return Stream(data, self.origins[source])

        return self.when((self.is_text & (self.codes >= 0x80)).any(), widened)

    def when(self, needed: Array, change: Callable[[], "Stream"]) -> "Stream":
        """Skip a change that most texts do not need."""
        return Stream(*cond(needed, change, lambda: self))


class Pieces(NamedTuple):
    """What a model makes of a stream: `TOKEN + id` for each piece, among the stream's marks."""

    codes: Array
    starts: Array
    ends: Array
    """The range of the original text that each piece came from."""

    words: Array
    """How many words and added tokens the stream has, up to and with each piece."""

    @classmethod
    def of(cls, stream: Stream, starts: Array, ids: Array) -> Self:
        """Cut a stream at `starts`. Each mark is a piece of its own, whose id is not read."""
        first = stream.take(starts)
        last = following(starts, stream.length) - 1
        codes = where(first.is_text, TOKEN + ids, first.codes)
        begins = where(first.codes >= TOKEN, previous(first.origins, 0), first.origins)
        words = (stream.opens_piece | (stream.codes >= TOKEN)).cumsum()[starts]
        return cls(codes, begins, stream.origins[last] + 1, words)


def code_points(text: str) -> list[int]:
    return [ord(character) for character in text]


def leftmost(ends: Array) -> Spans:
    """The matches that a scan from the left takes, skipping those that overlap an earlier one.

    `ends` holds, for each position, where its match ends, or -1.
    """
    matches = ends >= 0
    starts = nonzero(matches)
    ends = ends[starts]
    # From each match the scan goes on to the first that starts at or after its end.
    jump = pad(matches.cumsum(exclusive=True)[ends], 0, 1, starts.size())
    skipped = covered(arange(jump.size())[:-1] + 1, jump[:-1], jump.size())
    taken = nonzero(follow(jump, ~skipped)[:-1])
    return Spans(starts[taken], ends[taken])
