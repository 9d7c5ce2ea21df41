"""Attention in a decoding step, which has a token or a short draft in each row.

A step attends to keys of two kinds. Those of the prompt, or of the encoder, belong to a text: its
beams share them, and they are never copied. Those of generated tokens belong to a row, and are in
its `KVCache`. ONNX Runtime's fused operators take a single cache, which in a `Loop` they would copy
whole at each step. So they are used only where there is one kind of key.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, op, vector
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import KEY_MULTIPLE, Projections, causal_bias
from onnxbake.graphs.layers.attention.layout import (
    QueryLayout,
    TableIndices,
    take_vectors,
    vector_table,
)
from onnxbake.graphs.layers.attention.operators import (
    WIDEST_SIMD,
    AttentionOperators,
    soft_capped,
)
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import KVCache, State

_FAR_AHEAD = 2**30
"""The position of a key that is padding, so that the causal mask hides it."""


class TextKeys(NamedTuple):
    """The keys and values that belong to texts: those of the prompts, or of the encoder."""

    lengths: Array
    """[texts]: how many keys of each text are real. Padding follows them."""

    tensors: Sequence[Array]
    """Each block's key and value, both [texts, heads, width, size].

    A prompt's keys have their last two axes swapped, which makes their matmul faster.
    """

    @staticmethod
    def of_prompts(lengths: Array, pairs: Sequence[Sequence[Array]]) -> "TextKeys":
        """Convert each block's key and value, which are both [texts, heads, width, size].

        They are padded to whole SIMD vectors. The generated keys follow them in one softmax, and so
        fall on the same lanes in every batch.
        """
        # ONNX Runtime's optimizer breaks a `Pad` with `axes` that follows a `Transpose`.
        pads = vector([0, 0, 0, 0, 0, 0, -pairs[0][0].size(2) % WIDEST_SIMD, 0])
        padded = ([op.Pad(x, pads).declare(FLOAT, 4) for x in pair] for pair in pairs)
        tensors = [x for key, value in padded for x in (key.transpose(0, 1, 3, 2), value)]
        return TextKeys(lengths, tensors)

    @property
    def width(self) -> Array:
        return self.tensors[1].size(2)

    def of_block(self, block: int) -> Sequence[Array]:
        return self.tensors[2 * block : 2 * block + 2]


class StepContext:
    """The `Context` of `tokens` [rows, count], which follow those of any `prompt` and `state`."""

    def __init__(
        self, tokens: Array, state: State[KVCache], rows: Rows, prompt: TextKeys | None
    ) -> None:
        self.caches = list(state.layers)
        """Each block's cache, which `attend` replaces with the extended one."""

        self._tokens, self._length, self._rows, self._prompt = tokens, state.length, rows, prompt
        self._first = state.layers[0]  # All caches have its shape, so they can share indices.
        self._count = count = tokens.size(1)
        self._capacity = state.length + count + -(state.length + count) % KEY_MULTIPLE
        # The position of the first token in each row's cache, [rows, 1].
        start = (rows.texts * 0 if prompt is None else prompt.lengths[rows.texts])[:, None]
        self.positions = start + (state.length + arange(count))

        key_positions = start + arange(self._capacity)
        if prompt is not None:
            columns = arange(prompt.width)
            key_positions = concat([where(columns < start, columns, _FAR_AHEAD), key_positions], 1)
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
        if self._prompt is None:
            queries = table[indices.queries[by_row.numbers.transpose(0, 2, 1)]]
            return self._attend_once(operators, queries, by_row, [key, value], part, bias=bias)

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
        return self._by_token(from_prompt + from_cache)

    def attend_to_encoder(
        self,
        operators: AttentionOperators,
        encoded: TextKeys,
        block: int,
        query: Array,
        part: Attention,
    ) -> Array:
        """Return a block's cross-attention for `query` [rows, count, heads * head size]."""
        by_text = QueryLayout.by_text(self._rows, self._count, part.heads)
        queries = query.reshape(-1, part.heads.size)[by_text.numbers.transpose(0, 2, 1)]
        visible = arange(encoded.width) < encoded.lengths[:, None]
        return self._attend_once(
            operators, queries, by_text, encoded.of_block(block), part, visible=visible
        )

    def _attend_once(
        self,
        operators: AttentionOperators,
        queries: Array,
        layout: QueryLayout,
        key_and_value: Sequence[Array],
        part: Attention,
        *,
        visible: Array | None = None,
        bias: Array | None = None,
    ) -> Array:
        """Attend to keys of one kind. `queries` is [texts, queries, key heads, head size]."""
        key, value = key_and_value
        part = replace(part, heads=replace(part.heads, count=part.heads.key_value_count))
        result = operators.attend(
            keeping_reshape(queries, 0, 0, -1),
            key,
            value,
            part,
            visible=visible,
            bias=bias,
            few_queries=True,
        )
        return self._by_token(result.reshape(-1, part.heads.size)[layout.transposed_places()])

    def _by_token(self, vectors: Array) -> Array:
        return vectors.reshape(self._tokens.size(0), self._count, -1)
