"""Attention in a step of a decoder-only model, which has a token or a short draft in each row.

A step attends to keys of two kinds. Those of the prompt belong to a text: its beams share them, and
they are never copied. Those of generated tokens belong to a row. ONNX Runtime's fused operators
take a single cache, which in a `Loop` they would copy whole at each step. So each kind has its own
matmuls here, and the two are joined in one softmax.
"""

from typing import Any

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.layers.attention.context import DecoderContext, Projections, causal_bias
from onnxbake.graphs.layers.attention.layout import QueryLayout, StepTokens
from onnxbake.graphs.layers.attention.operators import AttentionOperators, soft_capped
from onnxbake.graphs.layers.attention.prompt import first_kept_key, last_chunk_start
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import RecurrentState, State

_FAR_AHEAD = 2**30
"""The position of a key that is padding, so that the causal mask hides it."""


class StepContext(DecoderContext):
    """The `Context` of a step's `tokens`, which follow those of the prompt and the `state`."""

    def __init__(self, tokens: StepTokens, state: State[Any], rows: Rows) -> None:
        # A recurrence has a row for each packed token, and so for each filler too.
        layers = [
            it.keep(tokens.rows, state.lengths) if isinstance(it, RecurrentState) else it
            for it in state.layers
        ]
        super().__init__(layers, counts=None)
        self._tokens, self._rows = tokens, rows
        (prompt_lengths,) = state.inputs
        self._start = prompt_lengths[rows.texts][:, None]
        """[rows, 1]: the position of each row's first generated token."""

        self._positions = self._start + state.lengths[:, None] + arange(tokens.count)
        self.positions = tokens.pack(self._positions)
        self.input_lengths = self._start[tokens.rows] + 1

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        heads, tokens = part.heads, self._tokens
        entries = tokens.new_entries(projections, heads)
        self.layers[block] = cache = self.layers[block].extend(entries)
        prompt_key, prompt_value = cache.prompt
        prompt_width = self._prompt_width(cache)
        offsets = self._offsets(part, prompt_width, cache)

        by_row = QueryLayout.by_row(self._rows, tokens.count, heads)
        by_text = QueryLayout.by_text(self._rows, tokens.count, heads)
        bias = causal_bias(offsets, part).transpose(0, 1, 3, 2).expand(1, 1, heads.count, 1)
        bias = op.Flatten(bias, axis=3)[by_row.numbers]

        def queries(layout: QueryLayout) -> Array:
            return entries.tables[0][tokens.query_places(heads).reshape(-1)[layout.numbers]]

        # The prompt's scores are computed by text, and join the others for one softmax by row.
        prompt_scores = operators.scores_of_transposed(queries(by_text), prompt_key, heads)
        prompt_scores = by_text.take(prompt_scores, by_row.numbers)
        scores = operators.scores(queries(by_row), cache.key, heads)
        scores = soft_capped(concat([prompt_scores, scores], axis=3), part.soft_cap)
        weights = op.Softmax(scores + bias)
        packed_queries = tokens.places[:, None] * heads.count + arange(heads.count)

        def sum_values(layout: QueryLayout, keys: Array, values: Array) -> Array:
            taken = layout.take_weights(weights, by_row, offsets.size(2), keys)
            return layout.take(operators.weighted_sum(taken, values), packed_queries)

        from_prompt = sum_values(by_text, arange(prompt_width), prompt_value)
        from_cache = sum_values(by_row, prompt_width + arange(cache.span.capacity), cache.value)
        return keeping_reshape(from_prompt + from_cache, 0, 1, -1)

    def _prompt_width(self, cache: KVCache) -> Array:
        """It is read from the first cache of this shape, so that all such blocks share nodes."""
        like = (it for it in self.layers if isinstance(it, KVCache) and it.shape == cache.shape)
        return next(like).prompt[1].size(2)

    def _offsets(self, part: Attention, prompt_width: Array, cache: KVCache) -> Array:
        """Return [rows, count, keys]: the position of each key, minus that of each query."""
        in_prompt = arange(prompt_width)
        if part.window is not None:
            in_prompt = in_prompt + first_kept_key(last_chunk_start(self._start), part.window)
        in_prompt = where(in_prompt < self._start, in_prompt, _FAR_AHEAD)
        generated = self._start + cache.span.numbers
        return concat([in_prompt, generated], axis=1)[:, None] - self._positions[:, :, None]
