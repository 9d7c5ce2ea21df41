"""Attention in a decoding step of a model with an encoder, such as T5 or BART.

Self-attention reads only generated tokens, and cross-attention only the encoder's output. Each has
one kind of key, so each is a single fused operator.
"""

from collections.abc import Callable

from onnxbake.graphs.core.array import FLOAT, Array, Size, op
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    keeping_reshape,
    maximum,
    pad,
    scatter,
)
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.layers.attention.context import Projections, causal_bias
from onnxbake.graphs.layers.attention.layout import StepTokens, min_queries
from onnxbake.graphs.layers.attention.operators import AttentionOperators
from onnxbake.graphs.layers.attention.quantized_keys import QuantizedKeys
from onnxbake.graphs.layers.quantization.matmul import MatMuls
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import State


class EncoderDecoderContext:
    """The `Context` of a step's `tokens`, which follow the generated tokens in `state`."""

    def __init__(self, tokens: StepTokens, state: State[KVCache], rows: Rows) -> None:
        self.layers = list(state.layers)
        """Each block's cache, which `attend` replaces with the extended one."""

        self._tokens, self._rows = tokens, rows
        (self._text_lengths,) = state.inputs
        self._positions = state.lengths[:, None] + arange(tokens.count)
        self.positions = tokens.pack(self._positions)
        self.input_lengths = self._text_lengths[rows.texts][tokens.rows][:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        assert part.heads.group_size == 1, "no family with an encoder has grouped queries"
        tokens = self._tokens
        entries = tokens.new_entries(projections, part.heads)
        self.layers[block] = cache = self.layers[block].extend(entries)

        queries = tokens.queries(part.heads, min_queries(self._rows))
        query = entries.tables[0][queries.places.transpose(0, 2, 1)]
        query = keeping_reshape(query, 0, 0, -1)  # [rows, queries, heads * head size]
        offsets = cache.span.numbers - self._positions[:, queries.columns, None]
        bias = causal_bias(offsets, part).transpose(0, 3, 1, 2)
        result = operators.attend(query, cache.key, cache.value, part, bias=bias, few_queries=True)
        return _take_tokens(result, tokens.rows, tokens.columns)

    def attend_to_encoder(
        self, operators: AttentionOperators, block: int, query: Array, part: Attention
    ) -> Array:
        """Return a block's cross-attention for the packed tokens' `query`."""
        visible = arange(self.layers[0].prompt[0].size(2)) < self._text_lengths[:, None]
        key, value = self.layers[block].prompt

        def attend(queries: Array) -> Array:
            return operators.attend(queries, key, value, part, visible=visible, few_queries=True)

        return self._by_text(query, attend, min_queries(self._rows))

    def attend_to_quantized(
        self, matmuls: MatMuls, block: int, query: Array, part: Attention
    ) -> Array:
        """As `attend_to_encoder`, where the block's prompt part is `QuantizedKeys`."""
        keys = QuantizedKeys(*self.layers[block].prompt)
        return self._by_text(query, lambda it: keys.attend(it, part.heads, matmuls), least=1)

    def _by_text(self, query: Array, attend: Callable[[Array], Array], least: Size) -> Array:
        """Put the queries of all the rows of a text side by side, so that its keys are read once.

        `attend` gets [texts, queries, width], with at `least` so many queries.
        """
        rows, tokens = self._rows, self._tokens
        per_text = maximum(rows.sequences_per_text * tokens.count, least)
        texts = rows.texts[tokens.rows]
        columns = (rows.indices % rows.sequences_per_text * tokens.count)[tokens.rows]
        columns = columns + tokens.columns
        # Query 0 fills any spare places, such as those of a finished row.
        blank = full([rows.text_count * per_text], 0)
        numbers = scatter(blank, texts * per_text + columns, arange(texts.size()))
        queries = op.GatherND(query, pad(numbers.reshape(-1, per_text, 1), 0, 1, 0))
        return _take_tokens(attend(queries.declare(FLOAT, 3)), texts, columns)


def _take_tokens(x: Array, rows: Array, columns: Array) -> Array:
    """Return the vectors of `x` at the `rows` and `columns` [packed], as [packed, 1, width]."""
    coordinates = concat([it.reshape(-1, 1, 1) for it in (rows, columns)], axis=2)
    return op.GatherND(x, coordinates).declare(FLOAT, 3)
