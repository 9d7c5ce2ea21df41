"""Attention in a step of a decoder-only model, which has a token or a short draft in each row.

A step attends to keys of two kinds. Those of the prompt belong to a text: its beams share them, and
they are never copied. Those of generated tokens belong to a row. ONNX Runtime's fused operators
take a single cache, which in a `Loop` they would copy whole at each step. So each kind has its own
matmuls here, and the two are joined in one softmax.
"""

from typing import Any

from onnxbake.graphs.core.array import FLOAT, Array, call, op, vector
from onnxbake.graphs.core.functions import arange, concat, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.layers.attention.context import DecoderContext, Projections, causal_bias
from onnxbake.graphs.layers.attention.layout import Queries, StepTokens, TextLayout, min_queries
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
        queries = tokens.queries(heads, min_queries(self._rows))
        query, layout = entries.tables[0][queries.places], TextLayout.of(self._rows)

        # The prompt's scores are computed by text, and join the others for one softmax by row.
        prompt_scores = operators.scores_of_transposed(query[layout.rows], prompt_key, heads)
        scores = [layout.by_row(prompt_scores), operators.scores(query, cache.key, heads)]
        capped = soft_capped(concat(scores, axis=3), part.soft_cap)
        weights = op.Softmax(capped + self._bias(part, prompt_width, cache, queries))

        # With the keys first, this is one matrix to transpose. ONNX Runtime would wake its threads
        # for each of many.
        widths = vector([prompt_width, cache.span.capacity])
        parts = call("Split", weights.transpose(3, 0, 1, 2), widths, outputs=2)
        of_prompt, of_cache = (x.declare(FLOAT, 4) for x in parts)
        sum_values = operators.weighted_sum_of_keys_first
        from_prompt = layout.by_row(sum_values(of_prompt[:, layout.rows], prompt_value))
        return tokens.pack_heads(from_prompt + sum_values(of_cache, cache.value), heads)

    def _prompt_width(self, cache: KVCache) -> Array:
        """It is read from the first cache of this shape, so that all such blocks share nodes."""
        like = (it for it in self.layers if isinstance(it, KVCache) and it.shape == cache.shape)
        return next(like).prompt[1].size(3)

    def _bias(
        self, part: Attention, prompt_width: Array, cache: KVCache, queries: Queries
    ) -> Array:
        """Return what to add to the scores, [rows, 1, queries, keys]."""
        assert part.relative_bias is None, "no decoder alone has a bias for each head"
        in_prompt = arange(prompt_width)
        if part.window is not None:
            in_prompt = in_prompt + first_kept_key(last_chunk_start(self._start), part.window)
        in_prompt = where(in_prompt < self._start, in_prompt, _FAR_AHEAD)
        keys = concat([in_prompt, self._start + cache.span.numbers], axis=1)
        offsets = keys[:, None] - self._positions[:, queries.columns, None]
        return causal_bias(offsets, part).transpose(0, 3, 1, 2)
