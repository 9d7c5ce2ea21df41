"""Self-attention for one chunk of a decoder-only model's prompts.

A chunk's tokens attend to the keys of earlier chunks and to their own. All prompts of a batch start
at position 0 and are padded on the right. No token sees a later one, so the padding needs no mask.

A block with a sliding window keeps only the keys that the current chunk can see. With a window of
512, the chunk at position 1024 has the keys from 512 to 1151.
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


class PromptKeys(NamedTuple):
    """A block's keys and values while the prompts are read, both [texts, heads, time, size].

    Without a window, they are those of all positions so far. With one, each text's begin at the
    `first_kept_key` of the last chunk that had any of its tokens, and padding may follow them.
    """

    key: Array
    value: Array

    @property
    def tensors(self) -> Sequence[Array]:
        return self

    @staticmethod
    def from_cache(cache: KVCache, texts: Array, chunk_start: Array) -> "PromptKeys":
        """Undo `for_steps`, but keep only the keys before the chunk at `chunk_start`.

        If that is 0, the result is empty, and the cache may have any number of texts.
        """
        (key, value), (heads, head_size, window) = cache.prompt, cache.shape
        count = _earlier_keys(chunk_start, window)
        kept = key[:, :, :, :, :count].transpose(0, 1, 2, 4, 3), value[:, :, :, :count]
        return PromptKeys(*(x.reshape(texts, heads, count, head_size) for x in kept))


def for_steps(blocks: Sequence[PromptKeys]) -> list[list[Array]]:
    """Return the prompt part of each block's `KVCache`. The blocks' keys must have one shape.

    A key is [texts, 1, heads, size, time], for a faster matmul, and a value is [texts, 1, heads,
    time, size]. A text's sequences are broadcast along the second axis. The time is padded to whole
    SIMD vectors, so that the generated keys, which follow in one softmax, fall on the same lanes in
    every batch.

    The tensors are joined and then split, which packs them in memory. A `Loop` leaves each of them
    in a piece of ONNX Runtime's arena that is up to twice its size.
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


Memory: TypeAlias = PromptKeys | RecurrentState
"""What a block remembers of the chunks that it has read."""


class PromptContext(DecoderContext):
    """The `Context` of one chunk.

    Args:
        tokens: [texts, count], the chunk. It ends less than `KEY_MULTIPLE` past the longest prompt.
        layers: Each block's memory of the earlier chunks.
        start: The position of the chunk's first token.
        lengths: [texts], the number of tokens in each whole prompt.
    """

    def __init__(
        self, tokens: Array, layers: Sequence[Memory], start: Array, lengths: Array
    ) -> None:
        self._start, self._count, self._lengths = start, tokens.size(1), lengths
        # The first step is given a prompt's last token, so a recurrence must end before that.
        super().__init__(layers, counts=clip(lengths - 1 - start, 0, self._count))
        self.positions = (start + arange(self._count)).expand(lengths.size(), 1)
        self.input_lengths = lengths[:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        query, new_key, new_value = projections.split(part)
        old: PromptKeys = self.layers[block]

        def extended(earlier: Array, new: Array) -> Array:
            if part.window is not None:  # The oldest keys drop out. The first chunk has none.
                earlier = earlier[:, :, -_earlier_keys(self._start, part.window) :]
            return concat([earlier, split_heads(new, part.heads)], axis=2)

        seen = PromptKeys(extended(old.key, new_key), extended(old.value, new_value))
        self.layers[block] = seen if part.window is None else self._unless_ended(seen, old)

        # With a key head for each query head, the work divides among more threads.
        key, value = (repeat_heads(x, part.heads) for x in seen)
        return operators.attend(query, key, value, part, bias=self._bias(part), few_queries=True)

    def _bias(self, part: Attention) -> Array:
        """Return what to add to the scores, [1, heads or 1, count, earlier keys + count].

        It depends only on the distance from a query to a key. So it is computed once, before the
        `Loop`, for the most queries and keys that a chunk can have, and each chunk takes a slice.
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

    def _unless_ended(self, new: PromptKeys, old: PromptKeys) -> PromptKeys:
        """Return the `new` keys of a window, but the `old` ones for each prompt that has ended.

        Otherwise a longer prompt in the batch would move that window on, over mere padding. The
        last chunk may be short, so either of the two can be the wider, and the other is padded.
        """
        width = maximum(new.key.size(2), old.key.size(2))
        has_tokens = (self._lengths > self._start)[:, None, None, None]

        def widened(keys: PromptKeys) -> list[Array]:
            return [pad(x, 0, width - keys.key.size(2), 0.0, axis=2) for x in keys]

        pairs = zip(widened(new), widened(old), strict=True)
        return PromptKeys(*(where(has_tokens, *pair) for pair in pairs))
