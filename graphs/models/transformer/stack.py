"""Runs the embeddings and blocks of an encoder or a decoder, on [batch, time, width]."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, pad, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import (
    Attention,
    FrameConvolution,
    Mixer,
    PositionTable,
    Stack,
    Sublayer,
)
from onnxbake.graphs.kv_cache import KEY_MULTIPLE, CacheShape, KVCache
from onnxbake.graphs.layers.attention.context import Context
from onnxbake.graphs.layers.attention.packed import PackedContext
from onnxbake.graphs.layers.attention.whole import WholeContext
from onnxbake.graphs.layers.quantization.folding import folded
from onnxbake.graphs.layers.recurrent import state_shapes
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.state import LayerState, RecurrentState, State

CrossAttention: TypeAlias = Callable[..., Array]
"""`Layers.cross_attention`, which still needs the hidden states, the `part` and the `block`."""

_Sublayers: TypeAlias = Iterator[tuple[Sublayer, Callable[[Array], Array]]]
"""The sublayers of some blocks in order, each with the function that computes it."""


class StackRunner:
    """Traces a `Stack` with the given layers."""

    def __init__(self, stack: Stack, layers: Layers) -> None:
        self.stack = folded(stack, layers.precision)
        self.layers = layers

    def empty_state(self, rows: Array) -> State[Any]:
        """Return the state of a decoder that has read nothing."""

        def empty(part: Mixer) -> LayerState:
            if isinstance(part, Attention):
                heads = part.heads
                return KVCache.empty(
                    rows, CacheShape(heads.key_value_count, heads.size, part.window)
                )
            return RecurrentState([full([rows, *shape], 0.0) for shape in state_shapes(part)])

        return State([empty(block.mixer) for block in self.stack.blocks], full([rows], 0), [])

    def encode(self, ids: Array) -> Array:
        """Return an encoder's hidden states for `ids` [texts, length], padded with -1."""
        context = PackedContext(ids.size(1)[None], is_causal=False, visible=ids >= 0)
        return self.run(maximum(ids, 0), context)

    def encode_frames(self, features: Array, convolutions: Sequence[FrameConvolution]) -> Array:
        """Return an encoder's hidden states for the `features` [texts, frames, bins] of speech."""
        x = features
        for convolution in convolutions:
            x = self.layers.convolve(x, convolution)
        x = x + self.layers.lookup(arange(x.size(1)), self.stack.embedding)
        x = self.run_blocks(x, range(len(self.stack.blocks)), WholeContext(x.size(1)))
        return self.layers.norm(x, None, self.stack.final_norm)[1]

    def run(
        self,
        ids: Array,
        context: Context,
        cross_attention: CrossAttention | None = None,
        type_ids: Array | None = None,
        wanted: Array | None = None,
    ) -> Array:
        """Return the last hidden states for `ids` [batch, time], which are read in `context`.

        If only some places in time are `wanted`, the last feed-forward skips the others.
        """
        x, blocks = self.embed(ids, context, type_ids), range(len(self.stack.blocks))
        if (bypass := self.stack.bypass) is not None:
            first, blocks = self.run_blocks(x, blocks[:1], context), blocks[1:]
            _, x = self.layers.norm(first, self.layers.bypass(x, bypass, context), bypass.norm)
        if not blocks and wanted is not None:
            x = x[:, wanted]
        x, update = self._apply(x, self._sublayers(blocks, context, cross_attention), wanted)
        return self.layers.norm(x, update, self.stack.final_norm)[1]

    def run_blocks(self, x: Array, blocks: range, context: Context) -> Array:
        """Return the residual stream after these `blocks`, given the stream `x` before them."""
        x, update = self._apply(x, self._sublayers(blocks, context, None))
        return x if update is None else x + update

    def embed(self, ids: Array, context: Context, type_ids: Array | None = None) -> Array:
        """Return the residual stream before the first block."""
        stack, lookup = self.stack, self.layers.lookup
        x = self.layers.embedding(ids, stack.embedding)
        if stack.embedding_scale != 1:
            x = x * stack.embedding_scale
        if stack.token_types is not None and type_ids is not None:
            x = x + lookup(maximum(type_ids, 0), stack.token_types)
        if stack.positions is not None:
            x = x + lookup(_table_rows(stack.positions, ids, context), stack.positions.table)
        return self.layers.norm(x, None, stack.embedding_norm)[1] if stack.embedding_norm else x

    def _apply(
        self, x: Array, sublayers: _Sublayers, wanted: Array | None = None
    ) -> tuple[Array, Array | None]:
        """Return the residual stream, and any last update that is still to be added to it."""

        def needed(x: Array, part: Sublayer) -> Array:
            is_last = part is self.stack.blocks[-1].feed_forward
            return x[:, wanted] if is_last and wanted is not None else x

        if self.stack.final_norm is None:  # Post-norm, as in BERT.
            for part, sublayer in sublayers:
                x = needed(x, part)
                _, x = self.layers.norm(x, sublayer(x), part.norm)
            return x, None
        # Pre-norm. Each norm first adds the previous sublayer's update, so that the two can fuse.
        update = None
        for part, sublayer in sublayers:
            x, normed = (needed(it, part) for it in self.layers.norm(x, update, part.norm))
            _, update = self.layers.norm(sublayer(normed), None, part.output_norm)
        return x, update

    def _sublayers(
        self, blocks: range, context: Context, cross_attention: CrossAttention | None
    ) -> _Sublayers:
        layers = self.layers
        mixer = partial(layers.mixer, context=context)
        for number in blocks:
            block = self.stack.blocks[number]
            with scope(f"block_{number}"):
                yield block.mixer, partial(mixer, part=block.mixer, block=number)
                if (part := block.cross_attention) is not None:
                    assert cross_attention is not None
                    yield part, partial(cross_attention, part=part, block=number)
                yield block.feed_forward, partial(layers.feed_forward, part=block.feed_forward)


def padded_ids(ids: Array) -> Array:
    """Pad `ids` [texts, length] with -1, to a number of keys that a softmax may have.

    No block of queries then has a single one, whose matmul would sum in another order.
    """
    return pad(ids, 0, -ids.size(1) % KEY_MULTIPLE, -1)


def _table_rows(table: PositionTable, ids: Array, context: Context) -> Array:
    """Return each token's row in a position table. RoBERTa does not count padding tokens."""
    rows = context.positions + table.offset
    if table.padding_id is not None:
        is_padding = ids == table.padding_id
        # A decoder does count them, because transformers gives it one token at a time.
        if isinstance(context, PackedContext):
            rows = rows - context.count_so_far(is_padding)
        rows = where(is_padding, table.padding_id, rows)
    # A text that has reached the last position may be carried on until its batch is done.
    return minimum(rows, table.table.shape[0] - 1)
