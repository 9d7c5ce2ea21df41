"""The self-attention of a whole input, for one block of queries at a time.

The scores of all queries for all keys would take memory by the square of the input's length. Those
of one block take memory in proportion to it. Each query still has one softmax over all its keys,
so the blocks do not change its result.
"""

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, minimum, scalar, where
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.standard import MASKED, Layers, Projections, split_heads

QUERY_BLOCK = 256
"""A multiple of 4, as an encoder's padded length is, so that no block has a single query.

ONNX Runtime sums a product with one row in another order. A prompt's last block may have one query,
but nothing reads that result: the first step takes the prompt's last token again.
"""


def key_offsets(length: Array) -> Array:
    """[2 * length + 1]: how far after its query a key may be, from `-length` to `length`."""
    return arange(2 * length + 1) - length


class QueryBlocks:
    """Self-attention for inputs of `length` tokens. What all layers share is worked out once.

    `mask` is from `Layers.key_mask`. `bias` [offsets, heads or 1] is added to the score of a key at
    each of the `key_offsets`. Under `causal`, a query attends to no key after it.
    """

    def __init__(
        self,
        layers: Layers,
        length: Array,
        *,
        mask: Array | None = None,
        bias: Array | None = None,
        causal: bool = False,
    ) -> None:
        self._layers, self._mask, self._causal = layers, mask, causal
        starts = op.Range(0, length, QUERY_BLOCK).declare(INT64, 1)[:, None]  # [blocks, 1]
        stops = minimum(starts + QUERY_BLOCK, length)
        self._starts, self._stops, self._count = starts, stops, starts.size()

        if causal:
            bias = where(key_offsets(length)[:, None] > 0, MASKED, 0.0 if bias is None else bias)
        self._strip = None if bias is None else _strip(bias, length)
        # A block's bias is a window on the strip. These are its corners, as [query, key].
        first_key, keys = length - starts, stops if causal else length
        self._window_starts = concat([starts * 0, first_key], axis=1)
        self._window_stops = concat([stops - starts, first_key + keys], axis=1)

    def __call__(self, projections: Projections, heads: Heads) -> Array:
        """Only attention is in the `Loop`, so the weights stay where ONNX Runtime repacks them."""
        pair = [_repeat_heads(split_heads(x, heads), heads) for x in projections[1:]]

        def turn(block: Array, done: Array) -> list[Array]:
            start, stop = self._starts[block], self._stops[block]
            query = _slice(projections.query, start, stop, [1])
            key, value = (_slice(x, [0], stop, [2]) if self._causal else x for x in pair)
            result, _ = self._layers.attention(
                Projections(query, key, value), heads, mask=self._mask, bias=self._bias(block)
            )
            return [block + 1, concat([done, result], axis=1)]

        state = [scalar(0), projections.query[:, :0]]
        return while_loop(lambda block, _: block < self._count, turn, state)[1]

    def _bias(self, block: Array) -> Array | None:
        if self._strip is None:
            return None
        return _slice(self._strip, self._window_starts[block], self._window_stops[block], [2, 3])


def _strip(bias: Array, length: Array) -> Array:
    """[1, heads, a block's queries, 2 * length]: at [q, k], the bias of offset `k - q - length`.

    Each row is the one above, shifted by one place. So copies of `bias` suffice, read back in rows
    that are one shorter.
    """
    heads, queries, span = bias.size(1), minimum(length, QUERY_BLOCK), 2 * length
    copies = bias.transpose(1, 0)[:, None].expand(1, queries, 1)
    return copies.reshape(heads, -1)[:, : queries * span].reshape(1, heads, queries, span)


def _slice(x: Array, starts: Array | list[int], stops: Array, axes: list[int]) -> Array:
    """Bounds that are vectors already save several nodes in each layer, which short inputs feel."""
    return op.Slice(x, starts, stops, axes).declare(FLOAT, x.ndim)


def _repeat_heads(x: Array, heads: Heads) -> Array:
    """A key or a value [batch, heads, time, size], with a head for each head of the query."""
    group = heads.count // heads.key_value_count
    if group == 1:
        return x
    return keeping_reshape(x[:, :, None].expand(1, 1, group, 1, 1), 0, heads.count, -1, heads.size)
