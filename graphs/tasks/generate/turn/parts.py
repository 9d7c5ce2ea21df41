"""Takes finished or paused turns apart into their reasoning, their text and their calls.

It finds the markers where the frame does, but in all bytes at once. A stream does this at every
pause, which a walk through the automaton would make slow.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import UINT8, Array, constant
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    minimum,
    pad,
    table,
    take_along,
    where,
)
from onnxbake.graphs.core.ragged import compact, to_rows
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import NO_BYTE
from onnxbake.graphs.grammar.vocabulary import TokenBytes, as_text
from onnxbake.graphs.tasks.generate.turn.calls import rewritten_calls
from onnxbake.graphs.tasks.generate.turn.gate import Gate
from onnxbake.graphs.tasks.generate.turn.markup import (
    LINE_BREAK,
    LONGEST_GAP,
    STAND_INS,
    CallMarkup,
    ReasoningMarkup,
)
from onnxbake.graphs.tasks.generate.turn.offer import Offer
from onnxbake.graphs.text import utf8

_LAST_TOKENS = 24
"""So many tokens at the end of a prompt hold a marker and the white space after it."""


@scope("turn")
def ends_in_opening(markup: ReasoningMarkup, token_bytes: TokenBytes, prompts: Array) -> Array:
    """Return which `prompts` [rows, width], left-padded with -1, leave the reasoning open."""
    tokens = prompts[:, -_LAST_TOKENS:].reshape(-1)
    # A special token has no bytes, but it does part a marker in a message from the prompt's end.
    barrier = where((tokens >= 0) & (token_bytes.lengths[tokens] == 0), utf8.PADDING, NO_BYTE)
    data = concat([token_bytes.padded(tokens), barrier[:, None]], axis=1)
    data = data.reshape(prompts.size(0), -1)
    is_visible, length = _is_visible(data), len(markup.opening)
    data = pad(compact(data, is_visible, NO_BYTE), length, 0, NO_BYTE)
    last = take_along(data, is_visible.sum(1)[:, None] + table(range(length)), axis=1)
    return (last == table([*markup.opening])).all(1)


def _is_visible(data: Array) -> Array:
    """Return a mask of the bytes that are neither padding nor the white space of ASCII."""
    return constant([not bytes([byte]).isspace() for byte in range(NO_BYTE)] + [False])[data]


class _Span(NamedTuple):
    """A range of columns in each row. Both are [rows, 1]."""

    start: Array
    end: Array


class Parts:
    """The parts of the turns in `tokens` [rows, length].

    `in_reasoning` [rows] says whose prompt has opened the reasoning. A row that `is_open` has met
    no EOS and no stop string, so last bytes that may be the start of a marker are left out. The
    scalar `paused` says whether the one row of a stream goes on.
    """

    @scope("turn")
    def __init__(
        self,
        gate: Gate,
        token_bytes: TokenBytes,
        tokens: Array,
        in_reasoning: Array,
        is_open: Array,
        paused: Array | None,
    ) -> None:
        self._gate, self._is_open, self._paused = gate, is_open, paused
        data = token_bytes.joined(tokens)
        self._data = pad(to_rows(data, data == utf8.ROW, NO_BYTE), 0, 1, NO_BYTE)
        self._columns = arange(self._data.size(1))
        self._length = (self._data != NO_BYTE).sum(1)[:, None]
        self._is_visible = _is_visible(self._data)

        start = self._length * 0
        self._reasoning, self._is_reasoning_open = _Span(start, start), is_open & False
        if gate.markup.reasoning:
            start = self._find_reasoning(gate.markup.reasoning, in_reasoning[:, None])
        self._text, self._first_name = _Span(start, self._length), start
        self.has_calls = is_open & False
        """[rows]: whether the calls have begun."""

        if gate.markup.calls and gate.offer:
            self._find_calls(gate.markup.calls, gate.offer)

    @scope("turn")
    def text(self) -> Array:
        """[rows, width], as padded UTF-8."""
        return self._as_text(self._text, self._paused)

    @scope("turn")
    def reasoning(self) -> Array:
        """[rows, width], as padded UTF-8. Once any text has come, it is final."""
        paused = None if self._paused is None else self._paused & self._is_reasoning_open.any()
        return self._as_text(self._reasoning, paused)

    @scope("turn")
    def calls(self, are_whole: Array) -> Array:
        """Return the calls [rows, calls, width] of the rows whose calls `are_whole`."""
        markup = self._gate.markup.calls
        assert markup is not None

        def rewrite() -> Array:
            is_kept = are_whole[:, None] & (self._columns >= self._marker)
            return rewritten_calls(markup, where(is_kept, self._data, 0), self._first_name[:, 0])

        return cond(
            are_whole.any(), rewrite, lambda: full([are_whole.size(), 0, 0], 0).astype(UINT8)
        )

    def _find_reasoning(self, markup: ReasoningMarkup, reasons: Array) -> Array:
        """Find the reasoning, and return the column at which the answer starts."""
        start = self._length * 0
        if opening := self._gate.markup.own_opening:
            opens = self._occurrences(opening)[:, :1] & ~self._gate.gives_way(opening) & ~reasons
            start, reasons = where(opens, len(opening), start), reasons | opens
        end = self._first(self._occurrences(markup.closing), start)
        after = end + len(markup.closing)
        self._is_reasoning_open = after > self._length
        answer = minimum(self._first(self._data != LINE_BREAK, after), after + LONGEST_GAP)
        end = where(reasons, self._without_spaces(end), 0)
        self._reasoning = _Span(self._first(self._is_visible, start), end)
        return where(reasons, answer, 0)

    def _find_calls(self, markup: CallMarkup, offer: Offer) -> None:
        """Find the marker of the calls, and end the text before it."""
        start, gate = self._text.start, self._gate
        may_start = offer.allows_calls & (
            (self._columns == start) | (~gate.constrains_text & (not markup.is_bare))
        )
        self._marker, marker_end = self._length, self._length + 1
        for marker in markup.markers:
            is_marker = self._occurrences(marker) & may_start & ~gate.gives_way(marker)
            column = self._first(is_marker, start)
            # A whole marker outranks the start of a longer one in the same place.
            is_earlier = (column < self._marker) | (
                (column == self._marker) & (column + len(marker) < marker_end)
            )
            self._marker = where(is_earlier, column, self._marker)
            marker_end = where(is_earlier, column + len(marker), marker_end)
        self.has_calls = (marker_end <= self._length)[:, 0]
        self._first_name = marker_end + len(markup.before_name)

        # White space before a marker is markup, so a stream holds it back until text follows.
        trims = self._marker < self._length
        if self._paused is not None:
            trims = trims | (self._paused & offer.allows_calls)
        end = where(trims, self._without_spaces(self._marker), self._length)
        self._text = _Span(start, where(offer.requires_call, 0, end))

    def _occurrences(self, marker: bytes) -> Array:
        """Return a mask of where `marker` starts. The padding of an open row matches any byte."""
        places = self._columns[:, None] + table(range(len(marker)))
        windows = pad(self._data, 0, len(marker), NO_BYTE)[:, places]  # [rows, width, marker]
        is_to_come = (windows == NO_BYTE) & self._is_open[:, None, None]
        return ((windows == table([*marker])) | is_to_come).all(2)

    def _first(self, mask: Array, start: Array) -> Array:
        """Return each row's first column from `start` on that `mask` has, or else its length."""
        found = where(mask & (self._columns >= start), self._columns, self._length)
        return minimum(found.min(1)[:, None], self._length)

    def _without_spaces(self, end: Array) -> Array:
        """Return the columns `end`, moved back over any white space."""
        is_visible = self._is_visible & (self._columns < end)
        return where(is_visible, self._columns + 1, 0).max(1)[:, None]

    def _as_text(self, span: _Span, unfinished: Array | None) -> Array:
        data, columns = self._data, self._columns
        is_special = (data >= STAND_INS.start) & (data < STAND_INS.stop)
        is_kept = (columns >= span.start) & (columns < span.end) & ~is_special
        flat = pad(pad(where(is_kept, data, NO_BYTE), 1, 0, utf8.ROW).reshape(-1), 0, 1, utf8.ROW)
        return as_text(flat[flat != NO_BYTE], unfinished)
