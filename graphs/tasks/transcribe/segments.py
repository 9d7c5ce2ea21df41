"""Cuts the tokens of a window into segments, and finds where the next window starts.

Two timestamps in a row end one segment and open the next. The window may have cut its last segment
short, so unless a lone timestamp closes that, it is dropped, and the next window starts with it.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    full,
    maximum,
    nonzero,
    pad,
    previous,
    where,
)
from onnxbake.graphs.core.trace import scope

FRAMES_A_TIMESTAMP = 2


class Segments(NamedTuple):
    """Some segments, in order."""

    tokens: Array
    """The tokens of all of them, end to end."""

    lengths: Array
    starts: Array
    ends: Array
    """These three are [segments]: how many tokens each has, and its times in frames."""

    @staticmethod
    def none() -> "Segments":
        return Segments(*[full([0], 0)] * len(Segments._fields))

    def then(self, later: "Segments", offset: Array) -> "Segments":
        """Add the `later` segments, whose times count from the frame `offset`."""
        later = later._replace(starts=later.starts + offset, ends=later.ends + offset)
        return Segments(*(concat([old, new]) for old, new in zip(self, later, strict=True)))

    def rows(self) -> Array:
        """Return the tokens of each segment [segments, length], padded with -1."""
        columns = arange(pad(self.lengths, 0, 1, 0).max())
        places = self.lengths.cumsum(exclusive=True)[:, None] + columns
        places = where(columns < self.lengths[:, None], places, self.tokens.size())
        return pad(self.tokens, 0, 1, -1)[places]


@scope("segments")
def cut(tokens: Array, first_timestamp: int, frames: Array) -> tuple[Segments, Array]:
    """Return the segments of a window of so many `frames`, and how many frames they account for.

    `tokens` is a vector, without EOS.
    """
    is_time = tokens >= first_timestamp
    times = maximum(tokens - first_timestamp, 0) * FRAMES_A_TIMESTAMP
    closings = nonzero(is_time & following(is_time, False))

    def at_pairs() -> list[Array]:
        is_closed = is_time[-1] & ~is_time[-2]
        lasts = concat([closings, (tokens.size() - 1)[None][: where(is_closed, 1, 0)]])
        firsts = previous(lasts + 1, 0)
        # As in transformers, the timestamp that opens a dropped segment stays with the one before.
        kept = lasts[-1] + where(is_closed, 1, 2)
        segments = Segments(
            tokens[:kept], following(firsts, kept) - firsts, times[firsts], times[lasts]
        )
        # A pair at time 0 would have the same window read for ever.
        resumed = where(is_closed | (segments.ends[-1] == 0), frames, segments.ends[-1])
        return [*segments, resumed]

    def as_one() -> list[Array]:
        last_time = pad(times[is_time], 1, 0, 0)[-1]
        end = where(last_time > 0, last_time, frames - frames % FRAMES_A_TIMESTAMP)
        return [*Segments(tokens, tokens.size()[None], full([1], 0), end[None]), frames]

    *segments, advance = cond(closings.size() > 0, at_pairs, as_one)
    return Segments(*segments), advance
