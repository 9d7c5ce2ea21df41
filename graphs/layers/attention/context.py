"""The interface between `Layers.attention` and the keys that a pass of tokens can see."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from onnxbake.graphs.core.array import FLOAT, Array, call, op, vector
from onnxbake.graphs.core.functions import clip, where
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.operators import MASKED, WIDEST_SIMD, AttentionOperators
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.state import State

KEY_MULTIPLE = 4
"""The number of keys in a softmax is padded to a multiple of this, the width of a SIMD vector.

A sum then runs in the same order however many masked keys follow, so neither the rest of a batch
nor a draft changes a bit of a token's result. Quantization would magnify any such change.
"""


class Projections(NamedTuple):
    """The query heads, key heads and value heads side by side, [batch, time, all heads * size].

    One node rotates all the heads, which is faster than splitting them first. The values must not
    be rotated, so they are read from `plain`.
    """

    with_rotary: Array
    plain: Array

    def split(self, part: Attention) -> tuple[Array, Array, Array]:
        """Return the query, the key and the value, each [batch, time, its heads * head size]."""
        heads = part.heads
        widths = [count * heads.size for count in (heads.count, *[heads.key_value_count] * 2)]
        query, key, _ = call("Split", self.with_rotary, widths, axis=2, outputs=3)
        _, _, value = call("Split", self.plain, widths, axis=2, outputs=3)
        return query, key, value


class TextKeys(NamedTuple):
    """The keys and values that belong to texts: those of the prompts, or of the encoder."""

    lengths: Array
    """[texts]: how many keys of each text are real. Padding follows them."""

    tensors: Sequence[Array]
    """The key and value of each block with attention, both [texts, heads, width, size].

    A prompt's keys have their last two axes swapped, which makes their matmul faster.
    """

    @staticmethod
    def of_prompts(lengths: Array, pairs: Sequence[Sequence[Array]]) -> "TextKeys":
        """Convert each block's key and value, which are both [texts, heads, width, size].

        They are padded to whole SIMD vectors. The generated keys follow them in one softmax, and so
        fall on the same lanes in every batch.
        """
        # ONNX Runtime's optimizer breaks a `Pad` with `axes` that follows a `Transpose`.
        tensors = []
        for pair in pairs:
            pads = vector([0, 0, 0, 0, 0, 0, -pair[0].size(2) % WIDEST_SIMD, 0])
            key, value = (op.Pad(x, pads).declare(FLOAT, 4) for x in pair)
            tensors += [key.transpose(0, 1, 3, 2), value]
        return TextKeys(lengths, tensors)

    def start_of_prompts(self, number: int, length: Array) -> list[Array]:
        """Undo `of_prompts` for the first `length` entries of one pair."""
        key, value = self.pair(number)
        return [key[:, :, :, :length].transpose(0, 1, 3, 2), value[:, :, :length]]

    def width(self, number: int = 0) -> Array:
        return self.pair(number)[1].size(2)

    def pair(self, number: int) -> Sequence[Array]:
        return self.tensors[2 * number : 2 * number + 2]


class Context(Protocol):
    """The self-attention of all blocks, in one pass through a stack."""

    positions: Array
    """[batch, time]: the position of each token of the pass."""

    input_lengths: Array
    """[batch, time or 1]: the length of the input that each token is part of, or follows."""

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """Return the result [batch, time, heads * head size] of the block with this number."""


class DecoderContext:
    """The base of the contexts of a decoder-only model, whose blocks may also be recurrent."""

    def __init__(self, state: State[Any], counts: Array | None) -> None:
        self.layers = list(state.layers)
        """Each block's state, which running the block replaces with the next one."""

        self.counts = counts
        """[batch]: how many of the tokens a recurrence is to keep. None in a step of one token."""


def causal_bias(offsets: Array, part: Attention) -> Array:
    """Return `position_bias`, with the keys that come after their query masked."""
    bias = position_bias(offsets, part)
    return where(op.Unsqueeze(offsets, [-1]) > 0, MASKED, 0.0 if bias is None else bias)


def position_bias(offsets: Array, part: Attention) -> Array | None:
    """Return what to add to the scores, [*offsets.shape, heads or 1], or `None` for nothing.

    An offset is the position of a key minus that of its query.
    """
    bias = None
    if part.relative_bias is not None:
        max_distance = part.relative_bias.shape[0] // 2
        bias = stored(part.relative_bias)[clip(offsets, -max_distance, max_distance) + max_distance]
    if part.window is not None:
        is_outside = op.Abs(op.Unsqueeze(offsets, [-1])) >= part.window
        bias = where(is_outside, MASKED, 0.0 if bias is None else bias)
    return bias
