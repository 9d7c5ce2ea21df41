"""Attention in a step of a decoder-only model, which has a token or a short draft in each row.

A step attends to keys of two kinds. Those of the prompt belong to a text: its beams share them, and
they are never copied. Those of generated tokens belong to a row, and are in its `KVCache`. ONNX
Runtime's fused operators take a single cache, which in a `Loop` they would copy whole at each step.
So each kind has its own matmuls here, and the two are joined in one softmax.
"""

from typing import Any

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import arange, concat, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import (
    DecoderContext,
    Projections,
    TextKeys,
    causal_bias,
)
from onnxbake.graphs.layers.attention.layout import (
    CacheEntries,
    QueryLayout,
    TableIndices,
    take_vectors,
    vector_table,
)
from onnxbake.graphs.layers.attention.operators import AttentionOperators, soft_capped
from onnxbake.graphs.layers.attention.prompt import first_kept_key, last_chunk_start
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import KVCache, State

_FAR_AHEAD = 2**30
"""The position of a key that is padding, so that the causal mask hides it."""


class StepContext(DecoderContext):
    """The `Context` of `tokens` [rows, count], which follow those of the `prompt` and `state`."""

    def __init__(self, tokens: Array, state: State[Any], rows: Rows, prompt: TextKeys) -> None:
        super().__init__(state, counts=None)
        self._tokens, self._length, self._rows, self._prompt = tokens, state.length, rows, prompt
        self._count = tokens.size(1)
        self._caches = {n: it for n, it in enumerate(state.layers) if isinstance(it, KVCache)}
        # The position of each row's first generated token, [rows, 1].
        self._start = prompt.lengths[rows.texts][:, None]
        self.positions = self._start + (state.length + arange(self._count))
        self.input_lengths = self._start + 1

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        heads, cache = part.heads, self._caches[block]
        # Sizes are taken from the first cache of this shape, so that all such blocks share nodes.
        like = [it.shape for it in self._caches.values()].index(cache.shape)
        first_cache, prompt_width = [*self._caches.values()][like], self._prompt.width(like)
        entries = CacheEntries.of(first_cache, self._length, self._count)
        table = vector_table(cache, *projections)
        indices = TableIndices.of(first_cache, entries, self._tokens, heads)
        key, value = table[indices.keys], table[indices.values]
        self.layers[block] = cache.restore([key, value])
        offsets = self._offsets(part, prompt_width, entries)

        by_row = QueryLayout.by_row(self._rows, self._count, heads)
        bias = causal_bias(offsets, part).transpose(0, 1, 3, 2).expand(1, 1, heads.count, 1)
        bias = take_vectors(bias, by_row.numbers)

        # The prompt's scores are computed by text, and join the others for one softmax by row.
        by_text = QueryLayout.by_text(self._rows, self._count, heads)
        prompt_key, prompt_value = self._prompt.pair([*self._caches].index(block))
        queries = table[indices.queries[by_text.numbers]]
        prompt_scores = operators.scores_of_transposed(queries, prompt_key, heads)
        prompt_scores = take_vectors(prompt_scores, by_text.places[by_row.numbers])
        scores = operators.scores(table[indices.queries[by_row.numbers]], key, heads)
        scores = soft_capped(concat([prompt_scores, scores], axis=3), part.soft_cap)
        weights = op.Softmax(scores + bias)

        def sum_values(layout: QueryLayout, keys: Array, values: Array) -> Array:
            taken = layout.take_weights(weights, by_row, offsets.size(2), keys)
            return take_vectors(operators.weighted_sum(taken, values), layout.places)

        from_prompt = sum_values(by_text, arange(prompt_width), prompt_value)
        from_cache = sum_values(by_row, prompt_width + arange(entries.capacity), value)
        return (from_prompt + from_cache).reshape(self._tokens.size(0), self._count, -1)

    def _offsets(self, part: Attention, prompt_width: Array, entries: CacheEntries) -> Array:
        """Return [rows, count, keys]: the position of each key, minus that of each query."""
        in_prompt = arange(prompt_width)
        if part.window is not None:
            in_prompt = in_prompt + first_kept_key(last_chunk_start(self._start), part.window)
        in_prompt = where(in_prompt < self._start, in_prompt, _FAR_AHEAD)
        generated = self._start + (entries.first + arange(entries.capacity))
        return concat([in_prompt, generated], axis=1)[:, None] - self.positions[:, :, None]
