"""Self-attention over several texts whose tokens lie end to end, with no padding.

The other layers treat such a pack as one long text. Attention runs in a `Loop` over *tiles*. A tile
is a run of short texts of equal length, or a block of the queries of one long text. So each text
meets exactly its own keys, no mask is needed for the others, and memory is linear in its length.

A lone short text is one tile, and skips the `Loop` and its tables. The attention operator gets the
same tensors either way, so the result has the same bits.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, op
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
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import Projections, causal_bias, position_bias
from onnxbake.graphs.layers.attention.encoder import QUERY_BLOCK, bias_strip, slice_between
from onnxbake.graphs.layers.attention.operators import AttentionOperators


class _Tiles(NamedTuple):
    """The arguments of the operators that cut out each tile. Each has a row for each tile."""

    query_starts: Array
    query_stops: Array
    key_starts: Array
    key_stops: Array
    """Ranges of the pack's tokens."""

    query_shapes: Array
    key_shapes: Array
    """The texts of the tile, the tokens of each, and -1 for the width."""

    bias_starts: Array
    bias_stops: Array
    """The corners, as (query, key), of the tile's window on the `bias_strip`."""


class PackedContext:
    """The `Context` of a pack of texts that have these `lengths`, none of which is 0."""

    def __init__(self, lengths: Array, is_causal: bool) -> None:
        self._lengths, self._is_causal, self._longest = lengths, is_causal, lengths.max()
        self._is_one_tile = (lengths.size() == 1) & (self._longest <= QUERY_BLOCK)
        self._tiles_by_window: dict[int | None, _Tiles] = {}
        self.texts, positions = cond(
            self._is_one_tile,
            lambda: (op.Expand(0, lengths).declare(lengths.dtype, 1), arange(self._longest)),
            lambda: repeat(lengths),
        )
        """[tokens]: the text of each token."""

        self.positions, self.input_lengths = positions[None], lengths[self.texts][None]

    def count_so_far(self, mask: Array) -> Array:
        """Return, for `mask` [1, tokens], how often it is true in a text up to each token."""
        before = mask.cumsum(1, exclusive=True)[0]
        return mask.cumsum(1) - before[self._lengths.cumsum(exclusive=True)[self.texts]]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """The projections stay outside the `Loop`, as a matmul is faster on the whole pack."""
        query, key, value = projections.split(part)
        tiles, longest = self._tiles(part.window), self._longest
        offsets = arange(2 * longest + 1) - longest
        bias = causal_bias(offsets, part) if self._is_causal else position_bias(offsets, part)
        strip = None if bias is None else bias_strip(bias, longest)

        def attend_whole() -> Array:
            window = None if strip is None else strip[:, :, :, longest:]
            return operators.attend_unsplit(query, key, value, part, window)

        def attend_tile(number: Array, done: Array) -> list[Array]:
            tile = _Tiles(*(column[number] for column in tiles))
            queries = _by_text(query, tile.query_starts, tile.query_stops, tile.query_shapes)
            keys, values = (
                _by_text(x, tile.key_starts, tile.key_stops, tile.key_shapes) for x in (key, value)
            )
            window = None
            if strip is not None:
                window = slice_between(strip, tile.bias_starts, tile.bias_stops, [2, 3])
            result = operators.attend_unsplit(queries, keys, values, part, window)
            flat = keeping_reshape(result, 1, -1, part.heads.count * part.heads.size)
            return [number + 1, concat([done, flat], axis=1)]

        def attend_tiles() -> Array:
            count, state = tiles.query_starts.size(), [scalar(0), query[:, :0]]
            return while_loop(lambda number, _: number < count, attend_tile, state)[1]

        return cond(self._is_one_tile, attend_whole, attend_tiles)

    def _tiles(self, window: int | None) -> _Tiles:
        """Return the tiles of all the blocks that have this `window`. A lone tile needs none."""
        if window not in self._tiles_by_window:
            columns = cond(
                self._is_one_tile,
                lambda: [full([0, 0], 0) for _ in _Tiles._fields],
                lambda: list(self._cut_into_tiles(window)),
            )
            self._tiles_by_window[window] = _Tiles(*columns)
        return self._tiles_by_window[window]

    def _cut_into_tiles(self, window: int | None) -> _Tiles:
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
        return _Tiles(
            query_starts=first_token + query_start,
            query_stops=last_text + query_stop,
            key_starts=first_token + key_start,
            key_stops=last_text + key_stop,
            query_shapes=concat([text_count, queries, zeros - 1], axis=1),
            key_shapes=concat([text_count, key_stop - key_start, zeros - 1], axis=1),
            bias_starts=concat([zeros, origin + key_start], axis=1),
            bias_stops=concat([queries, origin + key_stop], axis=1),
        )


def _by_text(x: Array, start: Array, stop: Array, shape: Array) -> Array:
    """Return a range of the tokens of `x` [1, tokens, width] as [texts, tokens of each, width]."""
    return op.Reshape(slice_between(x, start, stop, [1]), shape).declare(FLOAT, 3)
