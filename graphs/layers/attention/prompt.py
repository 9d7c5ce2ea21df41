"""Self-attention for one chunk of a decoder-only model's prompts.

Prompts are padded on the right, and no token sees a later one, so the padding needs no mask.
"""

from collections.abc import Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, op, vector
from onnxbake.graphs.core.functions import arange, clip, concat, maximum, pad, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KEY_MULTIPLE, CacheShape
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
    return last_position - last_position % PROMPT_CHUNK


def first_kept_key(chunk_start: Array, window: int) -> Array:
    """Return the position of the oldest key that is kept while the chunk there is read."""
    return maximum(chunk_start - (window + -window % KEY_MULTIPLE), 0)


class PromptKeys(NamedTuple):
    """A block's keys and values while the prompts are read, both [texts, heads, time, size].

    The last entry is that of the last position that was read. Only with a window, and after a
    prompt's last chunk, can spare entries follow it.
    """

    key: Array
    value: Array

    @property
    def tensors(self) -> Sequence[Array]:
        return self

    def for_steps(self) -> list[Array]:
        """Return the prompt part of a `KVCache`. Its key is transposed, for a faster matmul.

        Both get a second axis of size 1, along which a text's sequences are broadcast. They are
        padded to whole SIMD vectors, so that the generated keys, which follow them in one softmax,
        fall on the same lanes in every batch.
        """
        # ONNX Runtime's optimizer breaks a `Pad` with `axes` that follows a `Transpose`.
        pads = vector([0, 0, 0, 0, 0, 0, -self.key.size(2) % WIDEST_SIMD, 0])
        key, value = (op.Pad(x, pads).declare(FLOAT, 4) for x in self)
        return [key.transpose(0, 1, 3, 2)[:, None], value[:, None]]

    @staticmethod
    def resumed(
        prompt: Sequence[Array], shape: CacheShape, texts: Array, length: Array
    ) -> "PromptKeys":
        """Undo `for_steps`, for as much as was there after `length` tokens. That may be 0."""
        (key, value), (heads, head_size, window) = prompt, shape
        kept = length if window is None else length - first_kept_key(length, window)
        pair = key[:, :, :, :, :kept].transpose(0, 1, 2, 4, 3), value[:, :, :, :kept]
        return PromptKeys(*(x.reshape(texts, heads, kept, head_size) for x in pair))


class PromptContext(DecoderContext):
    """The `Context` of `tokens` [texts, count], which begin at the position `start`.

    `layers` have read the tokens before that, and `lengths` [texts] are those of the whole prompts.
    """

    def __init__(
        self,
        tokens: Array,
        layers: Sequence[PromptKeys | RecurrentState],
        start: Array,
        lengths: Array,
    ) -> None:
        # The first step is given a prompt's last token, so a recurrence must end before that.
        super().__init__(layers, counts=clip(lengths - 1 - start, 0, tokens.size(1)))
        self._start, self._count = start, tokens.size(1)
        self._positions = start + arange(tokens.size(1))
        self.positions = self._positions.expand(tokens.size(0), 1)
        self.input_lengths = lengths[:, None]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        query, *key_value = projections.split(part)
        new = (split_heads(x, part.heads) for x in key_value)
        earlier: PromptKeys = self.layers[block]
        old, length = list(earlier), self._start
        if part.window is not None:
            length = self._start - first_kept_key(self._start, part.window)
            old = [x[:, :, x.size(2) - length :] for x in old]
        extended = [concat(list(pair), axis=2) for pair in zip(old, new, strict=True)]
        kept = extended if part.window is None else map(self._unless_ended, extended, earlier)
        self.layers[block] = PromptKeys(*kept)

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
