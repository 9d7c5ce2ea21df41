"""Self-attention for one chunk of a decoder-only model's prompts.

Prompts are padded on the right, and no token sees a later one, so the padding needs no mask.
"""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, concat
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import Projections, causal_bias
from onnxbake.graphs.layers.attention.operators import AttentionOperators, repeat_heads, split_heads
from onnxbake.graphs.state import KVCache, State


class PromptContext:
    """The `Context` of `tokens` [texts, count], which follow the earlier chunks in `state`.

    The caches must have no spare entries: their capacity must be `state.length`.
    """

    def __init__(self, tokens: Array, state: State[KVCache]) -> None:
        self.caches = list(state.layers)
        """Each block's cache, which `attend` replaces with the extended one."""

        positions = state.length + arange(tokens.size(1))
        self.positions = positions.expand(tokens.size(0), 1)
        self._offsets = arange(state.length + tokens.size(1)) - positions[:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        query, *key_value = projections.split(part)
        new = (split_heads(x, part.heads) for x in key_value)
        cache = self.caches[block]
        extended = [concat(list(pair), axis=2) for pair in zip(cache.tensors, new, strict=True)]
        self.caches[block] = cache.restore(extended)
        # With a key head for each query head, the work divides among more threads.
        key, value = (repeat_heads(x, part.heads) for x in extended)
        bias = causal_bias(self._offsets, part).transpose(2, 0, 1)[None]
        return operators.attend(query, key, value, part, bias=bias)
