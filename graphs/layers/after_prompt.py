"""Self-attention in a step of a decoder-only model, over the prompt and the generated tokens.

The prompt's keys and values are stored once for each text, and all its beams or samples share them.
Each row has its own KV cache of generated tokens. The scores for both parts go through one softmax.
In the shapes here, `groups` is the number of key and value heads.
"""

from collections.abc import Sequence

from onnxbake.graphs.core.array import FLOAT, Array, call, op, vector
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, pad, where
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.standard import MASKED, Projections, causal_mask, split_heads
from onnxbake.graphs.model import Rows

_PROMPT_MULTIPLE = 16
"""Prompts are padded to a multiple of this, so that sums run in the same order in every batch."""


def prompt_padding(length: Array) -> Array:
    """Return the `pads` [before, after] that bring prompts of this length to a whole multiple."""
    return pad((-length % _PROMPT_MULTIPLE)[None], 1, 0, 0)


def prompt_keys_and_values(projections: Projections, heads: Heads, padding: Array) -> list[Array]:
    """Return a prompt's keys [texts, groups, size, length] and values, padded for the steps.

    The values are [texts, groups, length, size].
    """
    key, value = (split_heads(op.Pad(x, padding, 0.0, [1]), heads) for x in projections[1:])
    return [key.transpose(0, 1, 3, 2), value]


class AttentionAfterPrompt:
    """The attention of one step, which has `count` tokens a row after `time` generated ones.

    All the queries that attend to one key head are rows of one matmul. The indices that arrange
    them so, and the mask, are computed here once for all blocks.
    """

    def __init__(
        self, rows: Rows, heads: Heads, count: Array, time: Array, lengths: Array, width: Array
    ) -> None:
        """`lengths` [rows] are those of the rows' cached prompts, which are padded to `width`."""
        groups = heads.key_value_count
        row_count = rows.indices.size()
        group_size = heads.count // groups
        queries = count * group_size
        query_indices = arange(row_count * count * heads.count)
        by_token = query_indices.reshape(row_count, count, groups, group_size)
        self._to_heads = by_token.transpose(0, 2, 1, 3).reshape(row_count, groups, queries)

        numbers = arange(row_count * groups * queries).reshape(row_count, groups, queries)
        by_sequence = rows.by_text(numbers).transpose(0, 2, 1, 3)  # [texts, groups, beams, queries]
        self._to_texts = keeping_reshape(by_sequence, 0, 0, -1)
        numbers = op.Reshape(arange(op.Size(by_sequence)), op.Shape(by_sequence))
        numbers = numbers.declare(by_sequence.dtype, 4)
        self._to_rows = rows.by_row(numbers.transpose(0, 2, 1, 3), groups, queries)

        shared = where(arange(width) < lengths[:, None, None, None], 0.0, MASKED)
        own = causal_mask(count, time)[arange(queries) // group_size]
        self._mask = concat([x.expand(row_count, 1, queries, 1) for x in (shared, own)], axis=-1)
        self._widths = vector([width, time + count])

    def __call__(
        self, projections: Projections, heads: Heads, past: Sequence[Array], prompt: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Return the result [rows, count, width], and the `past` keys and values, extended."""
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
        """Multiply `x` [rows, groups, queries, n] by its text's `shared` [texts, groups, n, m]."""
        result = op.Flatten(x, axis=3)[self._to_texts] @ shared
        return op.Flatten(result, axis=3)[self._to_rows]
