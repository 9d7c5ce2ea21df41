"""Attention in a step of a decoder-only model, which has a token or a short draft in each row.

A step attends to keys of two kinds. Those of the prompt belong to a text: its beams share them, and
they are never copied. Those of generated tokens belong to a row, and are in its `KVCache`. ONNX
Runtime's fused operators take a single cache, which in a `Loop` they would copy whole at each step.
So each kind has its own matmuls here, and the two are joined in one softmax.
"""

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import arange, concat, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import (
    KEY_MULTIPLE,
    Projections,
    TextKeys,
    causal_bias,
)
from onnxbake.graphs.layers.attention.layout import (
    QueryLayout,
    TableIndices,
    take_vectors,
    vector_table,
)
from onnxbake.graphs.layers.attention.operators import AttentionOperators, soft_capped
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import KVCache, State

_FAR_AHEAD = 2**30
"""The position of a key that is padding, so that the causal mask hides it."""


class StepContext:
    """The `Context` of `tokens` [rows, count], which follow those of the `prompt` and `state`."""

    def __init__(self, tokens: Array, state: State[KVCache], rows: Rows, prompt: TextKeys) -> None:
        self.caches = list(state.layers)
        """Each block's cache, which `attend` replaces with the extended one."""

        self._tokens, self._length, self._rows, self._prompt = tokens, state.length, rows, prompt
        self._first = state.layers[0]  # All caches have its shape, so they can share indices.
        self._count = count = tokens.size(1)
        self._capacity = state.length + count + -(state.length + count) % KEY_MULTIPLE
        # The position of the first token in each row's cache, [rows, 1].
        start = prompt.lengths[rows.texts][:, None]
        self.positions = start + (state.length + arange(count))

        columns = arange(prompt.width)
        in_prompt = where(columns < start, columns, _FAR_AHEAD)
        key_positions = concat([in_prompt, start + arange(self._capacity)], axis=1)
        self._offsets = key_positions[:, None] - self.positions[:, :, None]  # [rows, count, keys]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        heads, cache = part.heads, self.caches[block]
        table = vector_table(cache, *projections)
        indices = TableIndices.of(self._first, self._length, self._tokens, self._capacity, heads)
        key, value = table[indices.keys], table[indices.values]
        self.caches[block] = cache.restore([key, value])

        by_row = QueryLayout.by_row(self._rows, self._count, heads)
        bias = causal_bias(self._offsets, part).transpose(0, 1, 3, 2).expand(1, 1, heads.count, 1)
        bias = take_vectors(bias, by_row.numbers)

        # The prompt's scores are computed by text, and join the others for one softmax by row.
        by_text = QueryLayout.by_text(self._rows, self._count, heads)
        prompt_key, prompt_value = self._prompt.of_block(block)
        prompt_scores = table[indices.queries[by_text.numbers]] @ prompt_key
        prompt_scores = take_vectors(prompt_scores, by_text.places[by_row.numbers])
        scores = operators.scores(table[indices.queries[by_row.numbers]], key)
        weights = op.Softmax(soft_capped(concat([prompt_scores, scores], axis=3), part) + bias)

        def sum_values(layout: QueryLayout, keys: Array, values: Array) -> Array:
            taken = layout.take_weights(weights, by_row, self._offsets.size(2), keys)
            return take_vectors(operators.weighted_sum(taken, values), layout.places)

        from_prompt = sum_values(by_text, arange(self._prompt.width), prompt_value)
        from_cache = sum_values(by_row, self._prompt.width + arange(self._capacity), value)
        return (from_prompt + from_cache).reshape(self._tokens.size(0), self._count, -1)
