"""Self-attention for one chunk of a decoder-only model's prompts.

Prompts are padded on the right, and no token sees a later one, so the padding needs no mask.
"""

from typing import Any

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, clip, concat, maximum, pad, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import (
    KEY_MULTIPLE,
    DecoderContext,
    Projections,
    causal_bias,
)
from onnxbake.graphs.layers.attention.operators import AttentionOperators, repeat_heads, split_heads
from onnxbake.graphs.state import KVCache, State

PROMPT_CHUNK = 128
"""How many tokens of a prompt are read at a time. It must be a multiple of `KEY_MULTIPLE`."""


def last_chunk_start(last_position: Array) -> Array:
    return last_position - last_position % PROMPT_CHUNK


def first_kept_key(chunk_start: Array, window: int) -> Array:
    """Return the position of the oldest key that is kept while the chunk there is read."""
    return maximum(chunk_start - (window + -window % KEY_MULTIPLE), 0)


class PromptContext(DecoderContext):
    """The `Context` of `tokens` [texts, count], which follow the earlier chunks in `state`.

    `lengths` [texts] are those of the whole prompts. The caches must have no spare entries: their
    last entry must be that of the position `state.length - 1`.
    """

    def __init__(self, tokens: Array, state: State[Any], lengths: Array) -> None:
        # The first step is given a prompt's last token, so a recurrence must end before that.
        super().__init__(state, counts=clip(lengths - 1 - state.length, 0, tokens.size(1)))
        self._start, self._count = state.length, tokens.size(1)
        self._positions = state.length + arange(tokens.size(1))
        self.positions = self._positions.expand(tokens.size(0), 1)
        self.input_lengths = lengths[:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        query, *key_value = projections.split(part)
        new = (split_heads(x, part.heads) for x in key_value)
        cache: KVCache = self.layers[block]
        old, length = cache.tensors, self._start
        if part.window is not None:
            length = self._start - first_kept_key(self._start, part.window)
            old = [x[:, :, x.size(2) - length :] for x in old]
        extended = [concat(list(pair), axis=2) for pair in zip(old, new, strict=True)]
        kept = extended
        if part.window is not None:
            kept = list(map(self._unless_ended, extended, cache.tensors))
        self.layers[block] = cache.restore(kept)

        # With a key head for each query head, the work divides among more threads.
        key, value = (repeat_heads(x, part.heads) for x in extended)
        key_positions = arange(length + self._count) + (self._start - length)
        bias = causal_bias(key_positions - self._positions[:, None], part)
        bias = bias.transpose(2, 0, 1)[None]
        return operators.attend(query, key, value, part, bias=bias, few_queries=True)

    def _unless_ended(self, new: Array, old: Array) -> Array:
        """Return `new`, but `old` for a prompt that has ended, whose window must not move on."""
        width = maximum(new.size(2), old.size(2))
        new, old = (pad(x, 0, width - x.size(2), 0.0, axis=2) for x in (new, old))
        return where((self.input_lengths > self._start)[:, :, None, None], new, old)
