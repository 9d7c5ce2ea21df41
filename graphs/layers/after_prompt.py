"""Attention to a prompt that a text's rows share, and to each row's own cache, in one softmax."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import FLOAT, Array, call, op, vector
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, pad, where
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.standard import MASKED, Projections, causal_mask, split_heads
from onnxbake.graphs.model import Rows

_LANES = 16
"""Padded to a multiple of this, a prompt is summed in the same order in every batch."""


def padding_for(length: Array) -> Array:
    """What `remembered` adds before and after prompts of that length."""
    return pad((-length % _LANES)[None], 1, 0, 0)


def remembered(projections: Projections, heads: Heads, padding: Array) -> list[Array]:
    """A prompt's key [texts, groups, size, length] and value [texts, groups, length, size]."""
    key, value = (split_heads(op.Pad(x, padding, 0.0, [1]), heads) for x in projections[1:])
    return [key.transpose(0, 1, 3, 2), value]


class AfterPrompt:
    """For one step, of `count` tokens a row, after `time` earlier ones.

    All the queries that meet one key head are rows of one product. The indices that put them so
    are worked out here, once for all blocks.
    """

    def __init__(
        self, rows: Rows, heads: Heads, count: Array, time: Array, lengths: Array, width: Array
    ) -> None:
        """`lengths` [rows] are those of their prompts, which are padded to `width`."""
        groups, size = heads.key_value_count, rows.indices.size()
        group = heads.count // groups
        queries = count * group
        by_token = arange(size * count * heads.count).reshape(size, count, groups, group)
        self._to_heads = by_token.transpose(0, 2, 1, 3).reshape(size, groups, queries)

        numbers = arange(size * groups * queries).reshape(size, groups, queries)
        by_lane = rows.by_text(numbers).transpose(0, 2, 1, 3)  # [texts, groups, lanes, queries]
        self._to_texts = keeping_reshape(by_lane, 0, 0, -1)
        numbers = op.Reshape(arange(op.Size(by_lane)), op.Shape(by_lane)).declare(numbers.dtype, 4)
        self._to_rows = rows.by_row(numbers.transpose(0, 2, 1, 3), groups, queries)

        shared = where(arange(width) < lengths[:, None, None, None], 0.0, MASKED)
        own = causal_mask(count, time)[arange(queries) // group]
        self._mask = concat([x.expand(size, 1, queries, 1) for x in (shared, own)], axis=-1)
        self._widths = vector([width, time + count])

    def __call__(
        self, projections: Projections, heads: Heads, past: Sequence[Array], prompt: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Returns the result, and the `past` key and value with the new ones added."""
        query = (projections.query * heads.scale).reshape(-1, heads.size)[self._to_heads]
        key, value = (
            concat([old, split_heads(new, heads)], axis=2)  # [rows, groups, time, size]
            for old, new in zip(past, projections[1:], strict=True)
        )
        scores = [self._times_shared(query, prompt[0]), query @ key.transpose(0, 1, 3, 2)]
        weights = op.Softmax(concat(scores, axis=-1) + self._mask)
        parts = call("Split", weights, self._widths, axis=-1, outputs=2)
        shared, own = (part.declare(FLOAT, 4) for part in parts)
        result = self._times_shared(shared, prompt[1]) + own @ value
        by_token = keeping_reshape(
            result, 0, 0, -1, heads.count // heads.key_value_count * heads.size
        )
        return keeping_reshape(by_token.transpose(0, 2, 1, 3), 0, 0, -1), [key, value]

    def _times_shared(self, x: Array, shared: Array) -> Array:
        """`x` [rows, groups, queries, n] times its text's `shared` [texts, groups, n, m]."""
        product = op.Flatten(x, axis=3)[self._to_texts] @ shared
        return op.Flatten(product, axis=3)[self._to_rows]
