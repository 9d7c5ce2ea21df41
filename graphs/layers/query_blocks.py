"""Self-attention over a whole input, computed for one block of queries at a time.

The scores of all queries against all keys would need memory that grows with the square of the
input's length. The scores of one block need memory that grows linearly. Each query still has one
softmax over all its keys, so the blocks do not change its result.

An additive bias, such as T5's relative bias or a causal mask, must not be quadratic either. It
depends only on the offset from query to key. So it is built once as a strip, one block of queries
high and twice the input's length wide, and each block slices its own window out of that.
"""

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, minimum, scalar, where
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.standard import MASKED, Layers, Projections, split_heads

QUERY_BLOCK = 256
"""The number of queries in a block.

ONNX Runtime sums a matmul with a single row in a different order, which would make a text's result
depend on its batch. This size and an encoder's padded length are both multiples of 4, so no block
of an encoder has a single query. A prompt's last block may have one, but nothing reads that
result, because the first decoding step runs the prompt's last token again.
"""


def key_offsets(length: Array) -> Array:
    """Return every value of `key position - query position`, from `-length` to `length`."""
    return arange(2 * length + 1) - length


class QueryBlocks:
    """Self-attention for inputs of `length` tokens. One instance serves all layers of a stack.

    The constructor computes what the layers share. `mask` comes from `Layers.key_mask`. `bias`
    [offsets, heads or 1] is added to the score of a key at each of the `key_offsets`. With
    `causal`, a query attends to no key after it.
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
        # Each block's bias is a window on the strip. Its corners are [blocks, 2], as (query, key).
        first_key = length - starts
        keys = stops if causal else length
        self._window_starts = concat([starts * 0, first_key], axis=1)
        self._window_stops = concat([stops - starts, first_key + keys], axis=1)

    def __call__(self, projections: Projections, heads: Heads) -> Array:
        """Return the attention output [batch, length, heads * head size].

        The projections stay outside the `Loop`, because ONNX Runtime does not prepack the weights
        of a matmul in a deeply nested subgraph.
        """
        key_value = [_repeat_heads(split_heads(x, heads), heads) for x in projections[1:]]

        def attend_block(block: Array, done: Array) -> list[Array]:
            start, stop = self._starts[block], self._stops[block]
            query = _slice(projections.query, start, stop, [1])
            key, value = (_slice(x, [0], stop, [2]) if self._causal else x for x in key_value)
            result, _ = self._layers.attention(
                Projections(query, key, value), heads, mask=self._mask, bias=self._bias(block)
            )
            return [block + 1, concat([done, result], axis=1)]

        state = [scalar(0), projections.query[:, :0]]
        return while_loop(lambda block, _: block < self._count, attend_block, state)[1]

    def _bias(self, block: Array) -> Array | None:
        if self._strip is None:
            return None
        return _slice(self._strip, self._window_starts[block], self._window_stops[block], [2, 3])


def _strip(bias: Array, length: Array) -> Array:
    """Return the strip [1, heads, queries in a block, 2 * length] for `bias` [offsets, heads].

    Its entry [q, k] is the bias of the offset `k - q - length`, so each row is the row above
    shifted right by one. That needs no `Gather`: copies of `bias` are laid end to end, and read
    back in rows that are one element shorter. For example, copies of `abcde` give the rows `abcd`
    and `eabc`. No window includes the elements that wrap around.
    """
    heads, queries, span = bias.size(1), minimum(length, QUERY_BLOCK), 2 * length
    copies = bias.transpose(1, 0)[:, None].expand(1, queries, 1)
    return copies.reshape(heads, -1)[:, : queries * span].reshape(1, heads, queries, span)


def _slice(x: Array, starts: Array | list[int], stops: Array, axes: list[int]) -> Array:
    """Slice with bounds that are already vectors.

    `x[start:stop]` would add several nodes to each layer, which slows short inputs down.
    """
    return op.Slice(x, starts, stops, axes).declare(FLOAT, x.ndim)


def _repeat_heads(x: Array, heads: Heads) -> Array:
    """Repeat the heads of a key or value [batch, heads, time, size] to match the query's heads."""
    group = heads.count // heads.key_value_count
    if group == 1:
        return x
    return keeping_reshape(x[:, :, None].expand(1, 1, group, 1, 1), 0, heads.count, -1, heads.size)
