"""Attention in a decoding step of a model with an encoder, such as T5 or BART.

Self-attention reads only generated tokens, and cross-attention only the encoder's output. Each has
one kind of key, so each is a single fused operator.
"""

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, scatter, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import (
    KEY_MULTIPLE,
    Projections,
    TextKeys,
    causal_bias,
)
from onnxbake.graphs.layers.attention.layout import min_queries, take_vectors
from onnxbake.graphs.layers.attention.operators import AttentionOperators
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import KVCache, State


class EncoderDecoderContext:
    """The `Context` of `tokens` [rows, count], which follow the generated tokens in `state`."""

    def __init__(self, tokens: Array, state: State[KVCache], rows: Rows, encoded: TextKeys) -> None:
        self.layers = list(state.layers)
        """Each block's cache, which `attend` replaces with the extended one."""

        self._rows, self._encoded = rows, encoded
        self._count = count = tokens.size(1)
        self._cached = _cached_vectors(state.layers[0], state.length)  # All caches have its shape.

        # Copies of the last token fill the step up, so that a token has the same bits with a draft
        # and without. Beams and samples never have a draft, and need no such fillers.
        least = maximum(count, min_queries(rows))
        multiple = where(rows.sequences_per_text == 1, KEY_MULTIPLE, 1)
        columns = arange(least + -(state.length + least) % multiple)
        self._columns = minimum(columns, count - 1)
        positions = state.length + self._columns
        self._offsets = arange(state.length + columns.size()) - positions[:, None]
        self.positions = (state.length + arange(count)).expand(tokens.size(0), 1)
        self.input_lengths = encoded.lengths[rows.texts][:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        assert part.heads.group_size == 1, "no family with an encoder has grouped queries"
        cache = self.layers[block]
        query, key, value = Projections(*(x[:, self._columns] for x in projections)).split(part)
        # The cache starts empty, and ONNX's reference evaluator cannot flatten an empty tensor.
        past = [x.reshape(-1, part.heads.size)[self._cached] for x in (cache.key, cache.value)]
        bias = causal_bias(self._offsets, part).transpose(2, 0, 1)[None]
        result, *present = operators.attend_after(past, query, key, value, part, bias)
        self.layers[block] = cache.restore(present)
        return result[:, : self._count]

    def attend_to_encoder(
        self, operators: AttentionOperators, block: int, query: Array, part: Attention
    ) -> Array:
        """Return a block's cross-attention for `query` [rows, count, heads * head size].

        The queries of all the rows of a text are put side by side, so that its keys are read once.
        """
        rows, encoded = self._rows, self._encoded
        per_text = maximum(rows.sequences_per_text * self._count, min_queries(rows))
        firsts = rows.texts * per_text + rows.indices % rows.sequences_per_text * self._count
        places = firsts[:, None] + arange(self._count)  # [rows, count], in [texts * per_text]
        # Query 0 fills any spare places, such as those of a finished row.
        numbers = scatter(
            full([rows.text_count * per_text], 0), places.reshape(-1), arange(op.Size(places))
        )
        queries = take_vectors(query, numbers.reshape(rows.text_count, -1))
        visible = arange(encoded.width()) < encoded.lengths[:, None]
        key, value = encoded.pair(block)
        result = operators.attend(queries, key, value, part, visible=visible, few_queries=True)
        return take_vectors(result, places)


def _cached_vectors(cache: KVCache, length: Array) -> Array:
    """Return the indices [rows, heads, length] with which one `Gather` selects and truncates."""
    heads = cache.shape.heads
    rows = arange(cache.key.size(0)) if cache.selected is None else cache.selected
    firsts = (rows[:, None] * heads + arange(heads)) * cache.key.size(2)
    return firsts[:, :, None] + arange(length)
