"""Self-attention in an encoder, over a *pack* of texts whose tokens lie end to end.

The other layers treat a pack as one long text. Attention runs in a `Loop` over *tiles*. A tile is a
run of short texts of equal length, or a block of the queries of one long text. So each text meets
exactly its own keys, no mask is needed for the others, and memory is linear in its length.

A lone short text is one tile, and skips the `Loop` and its tables. The attention operator gets the
same tensors either way, so the result has the same bits.

An additive bias, such as T5's relative bias, must not be quadratic either. It depends only on the
offset from query to key. So it is built once as a strip, one block of queries high and twice the
longest text wide, and each tile slices its own window out of that. The rows of DeBERTa's
tables of distances come from such a strip too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import FLOAT, INT64, Array, Size, call, constant, op
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    full,
    keeping_reshape,
    maximum,
    minimum,
    nonzero,
    previous,
    scalar,
)
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.description.transformer import Attention, Heads
from onnxbake.graphs.layers.attention.context import Projections, causal_bias, position_bias
from onnxbake.graphs.layers.attention.distances import distance_rows, distance_scores
from onnxbake.graphs.layers.attention.operators import AttentionOperators

QUERY_BLOCK = 256
"""The most queries of one text in a tile."""


class _Tile(NamedTuple):
    """The arguments of the operators that cut out a tile. Together they are a row of a table."""

    keys: Array
    """A range of the pack's tokens, as (start, stop)."""

    key_shape: Array
    """(texts, 1, keys of each)"""

    query_start: Array
    query_stop: Array
    """A range of the pack's tokens, as (token, column 0) and (token)."""

    shape: Array
    """(texts, queries of each, -1)"""

    bias_start: Array
    bias_stop: Array
    """The corners, as (query, key), of the tile's window on the `_bias_strip`."""


_COLUMNS = [2, 3, 2, 1, 3, 2, 2]
"""How many numbers each field of a `_Tile` has."""


class PackedContext:
    """The `Context` of a pack of texts that have these `lengths`, none of which is 0.

    With `visible` [rows, tokens], the pass is a padded batch, as T5's decoder needs it. Each row is
    then a pack of one text as long as the batch is wide, and `visible` is false at its padding. All
    rows have the same tiles, and share each iteration of the `Loop`.
    """

    def __init__(self, lengths: Array, is_causal: bool, visible: Array | None = None) -> None:
        self._lengths, self._is_causal, self._longest = lengths, is_causal, lengths.max()
        self._visible = visible
        self._rows: Size = 1 if visible is None else visible.size(0)
        self._is_one_tile = (lengths.size() == 1) & (self._longest <= QUERY_BLOCK)
        self._tiles_by_window: dict[int | None, Array] = {}
        self.texts, positions = cond(
            self._is_one_tile,
            lambda: (op.Expand(0, lengths).declare(lengths.dtype, 1), arange(self._longest)),
            lambda: repeat(lengths),
        )
        """[tokens]: the text of each token."""

        self.positions, self.input_lengths = positions[None], lengths[self.texts][None]

    def count_so_far(self, mask: Array) -> Array:
        """Return, for `mask` [rows, tokens], how often it is true in a text up to each token."""
        before = mask.cumsum(1, exclusive=True)[0]
        return mask.cumsum(1) - before[self._lengths.cumsum(exclusive=True)[self.texts]]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """The projections stay outside the `Loop`, as a matmul is faster on the whole pack."""
        heads, longest, visible = part.heads, self._longest, self._visible
        tiles = self._tiles(part.window if visible is None else None)
        width = heads.count * heads.size
        offsets = arange(2 * longest + 1) - longest
        bias = causal_bias(offsets, part) if self._is_causal else position_bias(offsets, part)
        strip = None if bias is None else _bias_strip(bias, longest)
        distances = None
        if (relative := part.relative_positions) is not None:
            distances = _bias_strip(distance_rows(offsets, relative)[:, None], longest)
        # Every block has the same indices for a lone tile, so they are computed outside its `If`.
        whole = _head_rows(arange(longest * self._rows).reshape(self._rows, 1, -1), heads)

        def attend_to(query: Array, rows: list[Array], window: Callable[[Array], Array]) -> Array:
            """`window` cuts the part for these queries and keys out of a strip."""
            key, value = _gathered(projections, rows, heads)
            bias = None if strip is None else window(strip)
            if distances is not None:
                scores = distance_scores(operators, query, key, window(distances), part)
                bias = scores if bias is None else scores + bias
            return operators.attend(query, key, value, part, visible=visible, bias=bias)

        def attend_whole() -> Array:
            query = projections.with_rotary[:, :, :width]
            return attend_to(query, whole, lambda it: it[:, :, :, longest:])

        def attend_tile(number: Array, done: Array) -> list[Array]:
            tile = _Tile(*call("Split", tiles[number], _COLUMNS, outputs=len(_COLUMNS)))
            corners = tile.query_start, concat([tile.query_stop, constant([width])])
            query = op.Reshape(
                _slice_between(projections.with_rotary, *corners, [1, 2]), tile.shape
            )
            rows = whole  # A padded batch has these keys in every tile, so they are hoisted.
            if visible is None:
                keys = op.Range(tile.keys[0], tile.keys[1], 1).declare(INT64, 1)
                rows = _head_rows(op.Reshape(keys, tile.key_shape).declare(INT64, 3), heads)
            result = attend_to(
                query.declare(FLOAT, 3),
                rows,
                lambda it: _slice_between(it, tile.bias_start, tile.bias_stop, [2, 3]),
            )
            return [number + 1, concat([done, result.reshape(self._rows, -1, width)], axis=1)]

        def attend_tiles() -> Array:
            count, state = tiles.size(), [scalar(0), full([self._rows, 0, width], 0.0)]
            return while_loop(lambda number, _: number < count, attend_tile, state, hoists=True)[1]

        return cond(self._is_one_tile, attend_whole, attend_tiles)

    def _tiles(self, window: int | None) -> Array:
        """Return the table of tiles for the blocks with this `window`. A lone tile needs none."""
        if window not in self._tiles_by_window:
            self._tiles_by_window[window] = cond(
                self._is_one_tile,
                lambda: full([0, sum(_COLUMNS)], 0),
                lambda: concat(list(self._cut_into_tiles(window)), axis=1),
            )
        return self._tiles_by_window[window]

    def _cut_into_tiles(self, window: int | None) -> _Tile:
        """Return all tiles at once, with a row for each in every field."""
        lengths = self._lengths
        firsts = nonzero((lengths != previous(lengths, 0)) | (lengths > QUERY_BLOCK))
        counts = following(firsts, lengths.size()) - firsts
        runs, blocks = repeat((lengths[firsts] + QUERY_BLOCK - 1) // QUERY_BLOCK)
        first = firsts[runs]
        first_token, text_count, length, query_start = (
            x[:, None]  # [tiles, 1]
            for x in (
                lengths.cumsum(exclusive=True)[first],
                counts[runs],
                lengths[first],
                blocks * QUERY_BLOCK,
            )
        )
        # The queries, and the keys that any of them can see, are ranges of a text's positions.
        query_stop = minimum(query_start + QUERY_BLOCK, length)
        key_start, key_stop = length * 0, length
        if window is not None:
            key_start = maximum(query_start - window, 0)
            key_stop = minimum(query_stop + window, length)
        if self._is_causal:
            key_stop = query_stop

        last_text = first_token + (text_count - 1) * length
        queries, zeros, origin = query_stop - query_start, length * 0, self._longest - query_start
        return _Tile(
            keys=concat([first_token + key_start, last_text + key_stop], axis=1),
            key_shape=concat([text_count, zeros + 1, key_stop - key_start], axis=1),
            query_start=concat([first_token + query_start, zeros], axis=1),
            query_stop=last_text + query_stop,
            shape=concat([text_count * self._rows, queries, zeros - 1], axis=1),
            bias_start=concat([zeros, origin + key_start], axis=1),
            bias_stop=concat([queries, origin + key_stop], axis=1),
        )


def _head_rows(tokens: Array, heads: Heads) -> list[Array]:
    """Return where the key and the value of each query head are, for `tokens` [texts, 1, keys].

    Both are [texts, heads, keys], and index the projections as one row for each head of each token.
    """
    first_rows = tokens * (heads.count + 2 * heads.key_value_count)
    key_heads = heads.count + np.arange(heads.count)[:, None] // heads.group_size
    return [first_rows + constant(key_heads + it, INT64) for it in (0, heads.key_value_count)]


def _gathered(projections: Projections, rows: list[Array], heads: Heads) -> list[Array]:
    """Return the key and the value at the `_head_rows`, both [texts, heads, keys, head size].

    One `Gather` runs on all threads, and does the work of a split, a slice and a transpose.
    """
    pairs = zip(projections, rows, strict=True)
    return [keeping_reshape(x, -1, heads.size)[its_rows] for x, its_rows in pairs]


def _bias_strip(bias: Array, length: Array) -> Array:
    """Return the strip [1, heads, queries in a block, 2 * length] for `bias` [offsets, heads].

    Its entry [q, k] is the bias of the offset `k - q - length`, so each row is the row above
    shifted right by one. That needs no `Gather`: copies of `bias` are laid end to end, and read
    back in rows that are one element shorter. For example, copies of `abcde` give the rows `abcd`
    and `eabc`. No window includes the elements that wrap around.
    """
    heads, queries, span = bias.size(1), minimum(length, QUERY_BLOCK), 2 * length
    copies = bias.transpose(1, 0)[:, None].expand(1, queries, 1)
    return copies.reshape(heads, -1)[:, : queries * span].reshape(1, heads, queries, span)


def _slice_between(x: Array, starts: Array, stops: Array, axes: list[int]) -> Array:
    """Slice with bounds that are already vectors.

    `x[start:stop]` would add several nodes to each layer, which slows short inputs down.
    """
    return op.Slice(x, starts, stops, axes).declare(x.dtype, x.ndim)
