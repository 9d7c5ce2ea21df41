"""Text on its way through the tokenizer: a *tape*, the whole batch as one vector of code points.

Numbers past Unicode are markers. `ROW` stands before each row and after the last, `SPLIT` stands
between words, and `TOKEN + id` is a finished token. After pre-tokenization on white space, the
batch ["a bc", "d"] is:

    ROW a SPLIT b c ROW d ROW

No step matches, changes or reads across a marker. So a step can work on all positions at once, and
rows and words need no bookkeeping of their own.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, Size, op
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
from onnxbake.graphs.core.ragged import Spans, covered, follow, last_true, repeat
from onnxbake.graphs.text.utf8 import ROW, to_bytes
from onnxbake.graphs.tokenizer.tables.lookup import look_up

SPLIT = ROW + 1
"""The marker between two words or, when decoding, after each token."""


TOKEN = ROW + 2
"""`TOKEN + id` is the marker for a finished token, such as an added token.

On a tape, its origin is that of the token's last character. A `SPLIT` stands before it, and has
the origin of the first character.
"""


KEEP, DELETE = -2, -1
"""The choices of `Tape.rewrite` that are not the index of a replacement."""


class Tape(NamedTuple):
    """A batch of text as code points and markers. Its vectors are [length]."""

    codes: Array
    origins: Array | None = None
    """The index of the character, in its original row, that each code came from.

    The `tokenizers` library calls these alignments. The offsets of tokens are read from them. They
    are None where nothing needs them, since a branch or a loop computes even its unused results.
    """

    @classmethod
    def of(cls, codes: Array, with_origins: bool = True) -> Self:
        """A tape of unchanged text, in which each character is its own origin."""
        if not with_origins:
            return cls(codes)
        return cls(codes, arange(codes.size()) - last_true(codes == ROW) - 1)

    @property
    def vectors(self) -> list[Array]:
        """What a branch or a loop has to carry. `Tape(*vectors)` is the tape again."""
        return [vector for vector in self if vector is not None]

    @property
    def known_origins(self) -> Array:
        assert self.origins is not None, "this step needs a tape with origins"
        return self.origins

    @property
    def length(self) -> Array:
        return self.codes.size()

    @property
    def is_text(self) -> Array:
        return self.codes < ROW

    @property
    def is_word_start(self) -> Array:
        """True for a character that follows a marker."""
        return self.is_text & ~previous(self.is_text, False)

    @property
    def is_word_end(self) -> Array:
        """True for a character that a marker follows."""
        return self.is_text & ~following(self.is_text, False)

    @property
    def words(self) -> Spans:
        """The stretches of text between markers. When decoding, these are the tokens."""
        return Spans(nonzero(self.is_word_start), nonzero(self.is_word_end) + 1)

    def with_codes(self, codes: Array) -> "Tape":
        return Tape(codes, self.origins)

    def take(self, positions: Array) -> "Tape":
        return Tape(*(vector[positions] for vector in self.vectors))

    def keep(self, mask: Array) -> "Tape":
        return self.take(nonzero(mask))

    def insert(self, before: Array, code: int) -> "Tape":
        """Insert `code` before each true position of a mask. It takes that position's origin."""
        sizes = where(before, 2, 1)
        moved = sizes.cumsum() - 1
        longer = op.Expand(scalar(code), op.ReduceSum(sizes)).declare(INT64, 1)
        codes = scatter(longer, moved, self.codes)
        if self.origins is None:
            return Tape(codes)
        origins = scatter(longer, sizes.cumsum(exclusive=True), self.origins)
        return Tape(codes, scatter(origins, moved, self.origins))

    def rewrite(self, choices: Array, replacements: Sequence[Sequence[int]]) -> "Tape":
        """Turn each code into the sequence `replacements[choice]`, whose codes take its origin.

        `choices` is [length], and may also hold `KEEP` or `DELETE`. Within a replacement, `KEEP`
        stands for the code that is replaced.
        """
        entries = [*replacements, [KEEP], []]  # `KEEP` and `DELETE` index these from the end.
        lengths = np.array([len(entry) for entry in entries])
        source, index_in_entry = repeat(table(lengths)[choices])
        start = table(lengths.cumsum() - lengths)[choices[source]]
        codes = table([code for entry in entries for code in entry])[start + index_in_entry]
        taken = self.take(source)
        return taken.with_codes(where(codes == KEEP, taken.codes, codes))

    def replace(self, ends: Array, contents: Sequence[str], which: Size = 0) -> "Tape":
        """Replace each match by `contents[which]`, from the left and without overlaps.

        `ends` [length] says where the match from each position ends, or is -1. `which` is one
        index, or one for each position. A replacement takes the origin of its match's last
        character.
        """

        def replaced() -> Tape:
            spans = leftmost_matches(ends)
            chosen = scalar(which).expand(self.length)[spans.starts]
            choices = where(covered(*spans, self.length), DELETE, KEEP)
            choices = scatter(choices, spans.ends - 1, chosen)
            return self.rewrite(choices, [code_points(content) for content in contents])

        return self.change_if(ends.max() >= 0, replaced)

    def translate(self, mapping: Mapping[int, str]) -> "Tape":
        """Replace characters as `str.translate` does.

        Replacing one character by another takes only a look-up. The slower `rewrite` runs only if
        the text has a character that is deleted or expanded.
        """
        shifts = np.zeros(ROW, np.int64)
        choices = np.full(ROW, KEEP)
        entries: dict[tuple[int, ...], int] = {}
        for code, text in mapping.items():
            if len(text) == 1:
                shifts[code] = ord(text) - code
            else:
                # `KEEP` stands for the character itself. So all Chinese characters, which BERT
                # puts between spaces, share one entry.
                entry = tuple(KEEP if other == code else other for other in code_points(text))
                choices[code] = entries.setdefault(entry, len(entries))
        shifted = self
        if shifts.any():
            shifted = self.with_codes(self.codes + look_up(shifts, self.codes))
        if not entries:
            return shifted
        chosen = look_up(choices, self.codes, KEEP)
        return shifted.change_if(
            chosen.max() > KEEP, lambda: shifted.rewrite(chosen, list(entries))
        )

    def as_bytes(self) -> "Tape":
        """The tape with each character replaced by its UTF-8 bytes."""

        def widened() -> Tape:
            data, source = to_bytes(self.codes)
            return self.take(source).with_codes(data)

        return self.change_if((self.is_text & (self.codes >= 0x80)).any(), widened)

    def change_if(self, needed: Array, change: Callable[[], "Tape"]) -> "Tape":
        """`change()` if the scalar `needed` is true at run time, and otherwise this tape.

        Most texts do not need most changes, and an `If` saves them the work.
        """
        return Tape(*cond(needed, lambda: change().vectors, lambda: self.vectors))


class Tokens(NamedTuple):
    """A model's result, as vectors: `TOKEN + id` for each token, among the tape's markers."""

    codes: Array
    starts: Array
    ends: Array
    """The offsets: the range of the original row that each token came from.

    They mean nothing if the tape has no origins.
    """

    words: Array
    """For each token, how many words and added tokens have begun in the tape, with its own."""

    @classmethod
    def of(cls, tape: Tape, starts: Array, ids: Array) -> Self:
        """Cut a tape into tokens, which begin at `starts` and have these `ids`.

        Every marker must be among the starts. It keeps its code, and its id is not read.
        """
        first = Tape(tape.codes[starts])
        codes = where(first.is_text, TOKEN + ids, first.codes)
        words = (tape.is_word_start | (tape.codes >= TOKEN)).cumsum()[starts]
        if tape.origins is None:
            return cls(codes, starts, starts, words)
        origins, last = tape.origins[starts], following(starts, tape.length) - 1
        begins = where(first.codes >= TOKEN, previous(origins, 0), origins)
        return cls(codes, begins, tape.origins[last] + 1, words)


def code_points(text: str) -> list[int]:
    return [ord(character) for character in text]


def leftmost_matches(ends: Array) -> Spans:
    """The matches that a scan from the left takes, skipping those that overlap an earlier one.

    `ends` [length] says where the match from each position ends, or is -1. The matches of "aa" in
    "aaaaa" start at 0, 1, 2 and 3, and the scan takes those at 0 and 2.
    """
    matches = ends >= 0
    starts = nonzero(matches)
    ends = ends[starts]
    # From each match the scan goes on to the first that starts at or after its end.
    jump = pad(matches.cumsum(exclusive=True)[ends], 0, 1, starts.size())
    # A match that no jump passes over is surely taken, so the scan can start from all such at once.
    skipped = covered(arange(jump.size())[:-1] + 1, jump[:-1], jump.size())
    taken = nonzero(follow(jump, ~skipped)[:-1])
    return Spans(starts[taken], ends[taken])
