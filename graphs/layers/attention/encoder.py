"""Self-attention in an encoder, computed for one block of queries at a time.

The scores of all queries against all keys would need memory that grows with the square of the
input's length. The scores of one block need memory that grows linearly. Each query still has one
softmax over all its keys, so the blocks do not change its result.

An additive bias, such as T5's relative bias, must not be quadratic either. It depends only on the
offset from query to key. So it is built once as a strip, one block of queries high and twice the
input's length wide, and each block slices its own window out of that.
"""

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, minimum, scalar
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import Projections, position_bias
from onnxbake.graphs.layers.attention.operators import AttentionOperators, repeat_heads, split_heads

QUERY_BLOCK = 256
"""The number of queries in a block.

ONNX Runtime sums a matmul with a single row in a different order, which would make a text's result
depend on its batch. This size and a batch's padded length are both multiples of `KEY_MULTIPLE`, so
no block has a single query.
"""


class EncoderContext:
    """The `Context` of whole inputs. `visible` [texts, length] is false at their padding."""

    def __init__(self, visible: Array) -> None:
        self._visible, self._length = visible, visible.size(1)
        self.positions = arange(self._length).expand(visible.size(0), 1)
        self.input_lengths = visible.sum(1)[:, None]

    def count_so_far(self, mask: Array) -> Array:
        """Return, for `mask` [texts, length], how often it is true in a text up to each token."""
        return mask.cumsum(1)

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """The projections stay outside the `Loop`, where weights would not be prepacked."""
        query, *key_value = projections.split(part)
        key, value = (repeat_heads(split_heads(x, part.heads), part.heads) for x in key_value)
        length = self._length
        starts = op.Range(0, length, QUERY_BLOCK).declare(INT64, 1)[:, None]  # [blocks, 1]
        stops, count = minimum(starts + QUERY_BLOCK, length), starts.size()

        bias = position_bias(arange(2 * length + 1) - length, part)
        strip = None if bias is None else bias_strip(bias, length)
        # Each block's bias is a window on the strip. Its corners are [blocks, 2], as (query, key).
        window_starts = concat([starts * 0, length - starts], axis=1)
        window_stops = concat([stops - starts, 2 * length - starts], axis=1)

        def attend_block(number: Array, done: Array) -> list[Array]:
            queries = slice_between(query, starts[number], stops[number], [1])
            window = None
            if strip is not None:
                window = slice_between(strip, window_starts[number], window_stops[number], [2, 3])
            result = operators.attend(queries, key, value, part, visible=self._visible, bias=window)
            return [number + 1, concat([done, result], axis=1)]

        state = [scalar(0), query[:, :0]]
        return while_loop(lambda number, _: number < count, attend_block, state)[1]


def bias_strip(bias: Array, length: Array) -> Array:
    """Return the strip [1, heads, queries in a block, 2 * length] for `bias` [offsets, heads].

    Its entry [q, k] is the bias of the offset `k - q - length`, so each row is the row above
    shifted right by one. That needs no `Gather`: copies of `bias` are laid end to end, and read
    back in rows that are one element shorter. For example, copies of `abcde` give the rows `abcd`
    and `eabc`. No window includes the elements that wrap around.
    """
    heads, queries, span = bias.size(1), minimum(length, QUERY_BLOCK), 2 * length
    copies = bias.transpose(1, 0)[:, None].expand(1, queries, 1)
    return copies.reshape(heads, -1)[:, : queries * span].reshape(1, heads, queries, span)


def slice_between(x: Array, starts: Array, stops: Array, axes: list[int]) -> Array:
    """Slice with bounds that are already vectors.

    `x[start:stop]` would add several nodes to each layer, which slows short inputs down.
    """
    return op.Slice(x, starts, stops, axes).declare(FLOAT, x.ndim)
