"""Stop strings, found where transformers finds them.

That is in the bytes of the tokens, laid end to end, and not in the decoded text. So a stop string
may hold a special token, and it may begin at the end of the prompt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    nonzero,
    pad,
    scalar,
    table,
    where,
)
from onnxbake.graphs.core.ragged import compact, histogram, last_true, repeat
from onnxbake.graphs.text import utf8

_BARRIER = b"\xfe"
"""No stop string matches across this byte, which UTF-8 never uses.

It parts the rows, and stands for an id that the model has and the tokenizer lacks.
"""

_SPACE = ord(" ")


class StopVocabulary(NamedTuple):
    tokens: Sequence[bytes]
    hidden: frozenset[int]
    """The special tokens, which the output leaves out."""


class _Bytes(NamedTuple):
    """The bytes of all rows' tokens, as vectors of one length."""

    values: Array
    rows: Array
    tokens: Array
    is_generated: Array
    opens_row: Array


class StopStrings:
    """The stop strings of one call. `stops` are padded UTF-8, and none of them is empty.

    `openings` [texts, width] are the start tokens or the prompts, padded on the left with -1. The
    methods take `generated` [rows, time], padded with -1, and `texts` [rows], each row's text.
    """

    def __init__(self, vocabulary: StopVocabulary, stops: Array, openings: Array) -> None:
        tokens = [*vocabulary.tokens, _BARRIER, b""]  # The padding, -1, picks the last of them.
        self._barrier = len(vocabulary.tokens)
        self._bytes = constant(np.frombuffer(b"".join(tokens), np.uint8))
        self._lengths = table([len(token) for token in tokens])
        self._starts = self._lengths.cumsum(exclusive=True)
        self._is_shown = table([n not in vocabulary.hidden for n in range(self._barrier)] + [0, 0])
        self._stops, self._has_stops = stops.astype(INT64), stops.size(0) > 0
        # No stop string reaches back over more tokens than it has bytes.
        self._context = openings[:, maximum(openings.size(1) - stops.size(1), 0) :]

    def found(self, generated: Array, texts: Array) -> Array:
        """[rows]: whether a stop string ends in the generated tokens."""
        count = generated.size(0)

        def search() -> Array:
            data = self._token_bytes(generated, texts)
            return histogram(data.rows[self._match_starts(data)], count) > 0

        return cond(self._has_stops, search, lambda: full([count], False))

    def cut(self, text: Array, generated: Array, texts: Array) -> tuple[Array, Array]:
        """End the decoded `text` of each row before its stop string. Also returns `found`."""
        count = generated.size(0)

        def cut_rows() -> tuple[Array, Array]:
            data, output = self._token_bytes(generated, texts), text.astype(INT64)
            starts = self._match_starts(data)
            is_stopped = histogram(data.rows[starts], count) > 0
            is_dropped = (last_true(starts) > last_true(data.opens_row)) & self._is_in_output(data)
            dropped = histogram(data.rows[is_dropped], count)
            non_spaces = histogram(data.rows[is_dropped & (data.values != _SPACE)], count)

            # Mostly the output shows the whole stop string. Otherwise it ends in a part of one.
            from_stop_on = self._matches(output).any(1).cumsum(1) > 0  # [rows, width]
            partial = _last_bytes(output, dropped, non_spaces)
            is_cut = where(from_stop_on.any(1)[:, None], from_stop_on, partial)
            keep = ~(is_cut & is_stopped[:, None]) & (output != utf8.PADDING)
            return compact(text, keep, utf8.PADDING), is_stopped

        return cond(self._has_stops, cut_rows, lambda: (text, full([count], False)))

    def hold_back(self, text: Array, generated: Array, paused: Array) -> Array:
        """If the search has `paused`, drop the end of `text` that `cut` may remove later.

        A paused search has one row. A stop string may already have begun in the decoded text, or
        in the bytes of the tokens, and `cut` may also take the spaces before it.
        """

        def without_end() -> Array:
            data, output = self._token_bytes(generated, arange(1)), text.astype(INT64)
            from_stop_on = self._matches(output, unfinished=True).any(1).cumsum(1) > 0
            starts = self._matches(data.values[None], unfinished=True)[0]  # [stops, bytes]
            ends_later = self._last_bytes_of_matches(data) >= data.values.size()
            in_stop = ((starts & ends_later).any(0).cumsum() > 0) & self._is_in_output(data)
            non_spaces = (in_stop & (data.values != _SPACE)).sum()[None]
            is_held = from_stop_on | _last_bytes(output, output.size(1)[None], non_spaces)
            is_last_kept = ~is_held & (output != _SPACE)
            return text[:, : pad(nonzero(is_last_kept[0]) + 1, 1, 0, 0)[-1]]

        return cond(self._has_stops & paused, without_end, lambda: text)

    def _is_in_output(self, data: _Bytes) -> Array:
        return data.is_generated & (self._is_shown[data.tokens] == 1)

    def _token_bytes(self, generated: Array, texts: Array) -> _Bytes:
        ids = pad(concat([self._context[texts], generated], axis=1), 1, 0, self._barrier)
        width, ids = ids.size(1), where(ids > self._barrier, self._barrier, ids).reshape(-1)
        places, offsets = repeat(self._lengths[ids])
        tokens, columns = ids[places], places % width
        values = self._bytes[self._starts[tokens] + offsets].astype(INT64)
        is_generated = columns > self._context.size(1)
        return _Bytes(values, places // width, tokens, is_generated, opens_row=columns == 0)

    def _match_starts(self, data: _Bytes) -> Array:
        """[bytes]: where a stop string starts that ends in a generated token."""
        last_bytes = self._last_bytes_of_matches(data)
        ends_late = pad(data.is_generated, 0, self._stops.size(1), False)[last_bytes]
        return (self._matches(data.values[None])[0] & ends_late).any(0)

    def _last_bytes_of_matches(self, data: _Bytes) -> Array:
        """[stops, bytes]: where each stop string would end, if it started at each byte."""
        lengths = (self._stops != utf8.PADDING).sum(1)
        return arange(data.values.size()) + lengths[:, None] - 1

    def _matches(self, rows: Array, *, unfinished: bool = False) -> Array:
        """[rows, stops, width]: where each stop string starts in each row of bytes.

        An `unfinished` row matches whatever a stop string has beyond its end.
        """
        stops, width = self._stops, rows.size(1)
        padded = pad(rows, 0, stops.size(1), utf8.PADDING)

        def compare_byte(offset: Array, matches: Array) -> list[Array]:
            wanted = stops[:, offset][:, None]  # [stops, 1]
            found = padded[:, None, offset : offset + width]  # [rows, 1, width]
            fits = (found == wanted) | (wanted == utf8.PADDING)
            return [offset + 1, matches & (fits | (found == utf8.PADDING) if unfinished else fits)]

        start = [scalar(0), full([rows.size(0), stops.size(0), width], True)]
        return while_loop(lambda offset, _: offset < stops.size(1), compare_byte, start)[1]


def _last_bytes(rows: Array, count: Array, non_spaces: Array) -> Array:
    """Marks the last `count` bytes of each padded row, in whole characters.

    Decoding may have removed spaces, so no more than `non_spaces` other bytes are marked.
    """

    def from_here_on(mask: Array) -> Array:
        return mask.sum(1)[:, None] - mask.cumsum(1, exclusive=True)

    is_byte = rows != utf8.PADDING
    marked = from_here_on(is_byte) <= count[:, None]
    marked = marked & (from_here_on(is_byte & (rows != _SPACE)) <= non_spaces[:, None])
    opens_character = rows // 64 != 2
    return (marked & opens_character).cumsum(1) > 0
