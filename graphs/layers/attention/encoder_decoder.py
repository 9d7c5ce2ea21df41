"""Attention in a decoding step of a model with an encoder, such as T5 or BART.

Self-attention reads only generated tokens, and cross-attention only the encoder's output. Each has
one kind of key, so each is a single fused operator.
"""

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import arange, full, keeping_reshape, maximum, minimum, scatter
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.layers.attention.context import Projections, causal_bias
from onnxbake.graphs.layers.attention.layout import StepTokens, min_queries, take_vectors
from onnxbake.graphs.layers.attention.operators import AttentionOperators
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

        width = maximum(tokens.count, min_queries(self._rows))
        columns = minimum(arange(width), tokens.count - 1)
        query = entries.tables[0][tokens.query_places(part.heads)[:, columns]]
        query = keeping_reshape(query, 0, 0, -1)  # [rows, width, heads * head size]
        offsets = cache.span.numbers - self._positions[:, columns, None]
        bias = causal_bias(offsets, part).transpose(0, 3, 1, 2)
        result = operators.attend(query, cache.key, cache.value, part, bias=bias, few_queries=True)
        places = arange(self._positions.size(0))[:, None] * width
        return take_vectors(result, tokens.pack(places + arange(tokens.count)), width)

    def attend_to_encoder(
        self, operators: AttentionOperators, block: int, query: Array, part: Attention
    ) -> Array:
        """Return a block's cross-attention for the packed tokens' `query`.

        The queries of all the rows of a text are put side by side, so that its keys are read once.
        """
        rows, tokens = self._rows, self._tokens
        per_text = maximum(rows.sequences_per_text * tokens.count, min_queries(rows))
        firsts = rows.texts * per_text + rows.indices % rows.sequences_per_text * tokens.count
        places = tokens.pack(firsts[:, None] + arange(tokens.count))  # In [texts * per_text].
        # Query 0 fills any spare places, such as those of a finished row.
        blank = full([rows.text_count * per_text], 0)
        numbers = scatter(blank, places[:, 0], arange(op.Size(places)))
        queries = take_vectors(query, numbers.reshape(rows.text_count, -1), 1)
        visible = arange(self.layers[0].prompt[0].size(2)) < self._text_lengths[:, None]
        key, value = self.layers[block].prompt
        result = operators.attend(queries, key, value, part, visible=visible, few_queries=True)
        return take_vectors(result, places, per_text)
