"""Self-attention for one chunk of a decoder-only model's prompts.

A chunk's tokens attend to the keys of earlier chunks and to their own. All prompts of a batch start
at position 0 and are padded on the right. No token sees a later one, so the padding needs no mask.

A block with a sliding window keeps only the keys that the current chunk can see. With a window of
512, the chunk of positions 1024 to 1151 has the keys of positions 512 to 1151.

`models/transformer/prefill.py` has the loop over the chunks.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from onnxbake.graphs.core.array import FLOAT, Array, call
from onnxbake.graphs.core.functions import arange, clip, concat, full, maximum, minimum, pad, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KEY_MULTIPLE, KVCache
from onnxbake.graphs.layers.attention.context import DecoderContext, Projections, causal_bias
from onnxbake.graphs.layers.attention.operators import (
    WIDEST_SIMD,
    AttentionOperators,
    repeat_heads,
    split_heads,
)
from onnxbake.graphs.state import RecurrentState

PROMPT_CHUNK = 128
"""How many tokens of a prompt are read at a time. It must be a multiple of `KEY_MULTIPLE`."""


def last_chunk_start(last_position: Array) -> Array:
    """Return the position at which the chunk with a prompt's last token starts."""
    return last_position - last_position % PROMPT_CHUNK


def first_kept_key(chunk_start: Array, window: int) -> Array:
    """Return the position of a window's oldest key, while the chunk at `chunk_start` is read."""
    return chunk_start - _earlier_keys(chunk_start, window)


def _earlier_keys(chunk_start: Array, window: int | None) -> Array:
    """Return how many keys before its own the chunk at `chunk_start` attends to."""
    return chunk_start if window is None else minimum(chunk_start, window + -window % KEY_MULTIPLE)


class PromptCache(NamedTuple):
    """A block's keys and values while the prompts are read, both [texts, heads, time, size].

    Without a window, entry `n` is that of position `n`. With one, a text's entries are those that
    its latest chunk saw, so entry 0 is at that chunk's `first_kept_key`. Texts that end in
    different chunks thus start at different positions, and are padded on the right to one width.
    """

    key: Array
    value: Array

    @property
    def tensors(self) -> Sequence[Array]:
        return self

    @staticmethod
    def from_cache(cache: KVCache, texts: Array, chunk_start: Array) -> "PromptCache":
        """Return an earlier prompt's keys and values, as they were before position `chunk_start`.

        This undoes `in_step_layout`. With a `chunk_start` of 0 the result has no entries, and so
        fits any number of `texts`, whatever the `cache` held.
        """
        (key, value), (heads, head_size, window) = cache.prompt, cache.shape
        count = _earlier_keys(chunk_start, window)
        kept = key[:, :, :, :, :count].transpose(0, 1, 2, 4, 3), value[:, :, :, :count]
        return PromptCache(*(x.reshape(texts, heads, count, head_size) for x in kept))


def in_step_layout(blocks: Sequence[PromptCache]) -> list[list[Array]]:
    """Return each block's key and value as a step reads them. All blocks must have one shape.

    A key is [texts, 1, heads, size, time], for a faster matmul, and a value is [texts, 1, heads,
    time, size]. The axis of size 1 is broadcast over a text's beams. The time is padded to whole
    SIMD vectors: in a step's softmax the generated keys follow these, and must fall on the same
    lanes in every batch to give the same bits.

    All tensors are joined and then split again, which copies each into memory of its exact size.
    One that grew in a `Loop` can hold a piece of ONNX Runtime's arena that is twice as large.
    """
    tensors = [x for keys in blocks for x in keys]
    texts, heads, time, size = (tensors[0].size(axis) for axis in range(4))
    padding = full([texts, heads, -time % WIDEST_SIMD, size], 0.0)
    joined = concat([part for x in tensors for part in (x, padding)], axis=2)[:, None]
    widths = full([len(tensors)], time + -time % WIDEST_SIMD)
    split = call("Split", joined, widths, axis=3, outputs=len(tensors))
    parts = [x.declare(FLOAT, 5) for x in split]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [[key.transpose(0, 1, 2, 4, 3), value] for key, value in pairs]


PrefillState: TypeAlias = PromptCache | RecurrentState
"""What a block carries from one chunk to the next."""


class PromptContext(DecoderContext):
    """The `Context` of one chunk.

    Args:
        tokens: [texts, count], the chunk. The prompts are padded to a multiple of `KEY_MULTIPLE`.
        layers: Each block's state after the earlier chunks, which `attend` replaces.
        start: The position of the chunk's first token.
        lengths: [texts], the number of tokens in each whole prompt.
    """

    def __init__(
        self, tokens: Array, layers: Sequence[PrefillState], start: Array, lengths: Array
    ) -> None:
        self._start, self._count, self._lengths = start, tokens.size(1), lengths
        # The search's first step reads a prompt's last token, so a recurrence stops before it.
        super().__init__(layers, counts=clip(lengths - 1 - start, 0, self._count))
        self.positions = (start + arange(self._count)).expand(lengths.size(), 1)
        self.input_lengths = lengths[:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        query, new_key, new_value = projections.split(part)
        old: PromptCache = self.layers[block]

        def extended(earlier: Array, new: Array) -> Array:
            if part.window is not None:  # The oldest keys drop out. The first chunk has none.
                earlier = earlier[:, :, -_earlier_keys(self._start, part.window) :]
            return concat([earlier, split_heads(new, part.heads)], axis=2)

        seen = PromptCache(extended(old.key, new_key), extended(old.value, new_value))
        self.layers[block] = seen if part.window is None else self._unless_ended(seen, old)

        # With a key head for each query head, the work divides among more threads.
        key, value = (repeat_heads(x, part.heads) for x in seen)
        return operators.attend(query, key, value, part, bias=self._bias(part), few_queries=True)

    def _bias(self, part: Attention) -> Array:
        """Return what to add to the scores, [1, heads or 1, count, earlier keys + count].

        It masks later tokens and those outside a window, and depends only on the distance from a
        query to a key. So it is computed for the most queries and keys that any chunk has, which
        lets the tracer move it before the `Loop`. Each chunk takes a slice.
        """
        longest, earlier = self._lengths.max(), _earlier_keys(self._start, part.window)
        most_queries = minimum(longest + KEY_MULTIPLE, PROMPT_CHUNK)
        queries = arange(most_queries)[:, None]  # Positions here count from the chunk's start.

        def bias_of(keys: Array) -> Array:
            return causal_bias(keys - queries, part).transpose(2, 0, 1)[None][:, :, : self._count]

        if part.window is None and part.relative_bias is None:  # Earlier keys get only zeros.
            return pad(bias_of(arange(most_queries))[:, :, :, : self._count], earlier, 0, 0.0)
        most_earlier = _earlier_keys(longest, part.window)
        whole = bias_of(arange(most_earlier + most_queries) - most_earlier)
        return whole[:, :, :, most_earlier - earlier : most_earlier + self._count]

    def _unless_ended(self, new: PromptCache, old: PromptCache) -> PromptCache:
        """Return the `new` cache of a window, but the `old` one for each prompt that has ended.

        A short prompt has only padding in the later chunks of a longer one, and that must not push
        its real keys out of the window. The two caches may differ in width, so both are padded.
        """
        width = maximum(new.key.size(2), old.key.size(2))
        has_tokens = (self._lengths > self._start)[:, None, None, None]

        def widened(keys: PromptCache) -> list[Array]:
            return [pad(x, 0, width - keys.key.size(2), 0.0, axis=2) for x in keys]

        pairs = zip(widened(new), widened(old), strict=True)
        return PromptCache(*(where(has_tokens, *pair) for pair in pairs))
