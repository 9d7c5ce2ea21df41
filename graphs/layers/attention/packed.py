"""Self-attention over several texts whose tokens lie end to end, with no padding.

The other layers treat such a pack as one long text. Attention runs in a `Loop` over *tiles*. A tile
is a run of short texts of equal length, or a block of the queries of one long text. So each text
meets exactly its own keys, no mask is needed for the others, and memory is linear in its length.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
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
    """All are [tiles, 1]. The queries are a range of the positions in a text."""

    first_token: Array
    text_count: Array
    length: Array
    query_start: Array
    query_stop: Array

    def tokens(self, start: Array, stop: Array) -> tuple[Array, Array]:
        """Return the range of the pack from `start` in the first text to `stop` in the last."""
        last_text = self.first_token + (self.text_count - 1) * self.length
        return self.first_token + start, last_text + stop


class PackedContext:
    """The `Context` of a pack of texts that have these `lengths`, none of which is 0."""

    def __init__(self, lengths: Array, is_causal: bool) -> None:
        self._is_causal, self._longest = is_causal, lengths.max()
        self.starts = lengths.cumsum(exclusive=True)
        """[texts]: where each text starts in the pack."""

        self.texts, positions = repeat(lengths)
        """[tokens]: the text of each token."""

        self.positions, self.input_lengths = positions[None], lengths[self.texts][None]
        firsts = nonzero((lengths != previous(lengths, 0)) | (lengths > QUERY_BLOCK))
        counts = following(firsts, lengths.size()) - firsts
        runs, blocks = repeat((lengths[firsts] + QUERY_BLOCK - 1) // QUERY_BLOCK)
        length, query_start = lengths[firsts[runs]], blocks * QUERY_BLOCK
        query_stop = minimum(query_start + QUERY_BLOCK, length)
        columns = self.starts[firsts[runs]], counts[runs], length, query_start, query_stop
        self._tiles = _Tiles(*(column[:, None] for column in columns))

    def count_so_far(self, mask: Array) -> Array:
        """Return, for `mask` [1, tokens], how often it is true in a text up to each token."""
        before = mask.cumsum(1, exclusive=True)[0]
        return mask.cumsum(1) - before[self.starts[self.texts]]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """The projections stay outside the `Loop`, where weights would not be prepacked."""
        query, key, value = projections.split(part)
        tiles, longest = self._tiles, self._longest
        key_start, key_stop = self._keys_in_reach(part)
        query_bounds = tiles.tokens(tiles.query_start, tiles.query_stop)
        key_bounds = tiles.tokens(key_start, key_stop)
        queries = tiles.query_stop - tiles.query_start
        query_shapes, key_shapes = (
            concat([tiles.text_count, count, count * 0 - 1], axis=1)
            for count in (queries, key_stop - key_start)
        )

        offsets = arange(2 * longest + 1) - longest
        bias = causal_bias(offsets, part) if self._is_causal else position_bias(offsets, part)
        strip = None if bias is None else bias_strip(bias, longest)
        # Each tile's bias is a window on the strip. Its corners are [tiles, 2], as (query, key).
        origin = longest - tiles.query_start
        window_starts = concat([queries * 0, origin + key_start], axis=1)
        window_stops = concat([queries, origin + key_stop], axis=1)

        def attend_tile(number: Array, done: Array) -> list[Array]:
            def by_text(x: Array, bounds: tuple[Array, Array], shapes: Array) -> Array:
                tokens = slice_between(x, bounds[0][number], bounds[1][number], [1])
                return op.Reshape(tokens, shapes[number]).declare(FLOAT, 3)

            window = None
            if strip is not None:
                window = slice_between(strip, window_starts[number], window_stops[number], [2, 3])
            keys, values = (by_text(x, key_bounds, key_shapes) for x in (key, value))
            tile = by_text(query, query_bounds, query_shapes)
            result = operators.attend_unsplit(tile, keys, values, part, window)
            flat = keeping_reshape(result, 1, -1, part.heads.count * part.heads.size)
            return [number + 1, concat([done, flat], axis=1)]

        count = tiles.length.size()
        state = [scalar(0), query[:, :0]]
        return while_loop(lambda number, _: number < count, attend_tile, state)[1]

    def _keys_in_reach(self, part: Attention) -> tuple[Array, Array]:
        """Return the range of positions that any query of each tile can see."""
        tiles = self._tiles
        start, stop = tiles.length * 0, tiles.length
        if part.window is not None:
            start = maximum(tiles.query_start - part.window, 0)
            stop = minimum(tiles.query_stop + part.window, tiles.length)
        return start, tiles.query_stop if self._is_causal else stop
