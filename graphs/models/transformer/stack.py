"""Runs the embeddings and blocks of an encoder or a decoder, on [batch, time, width]."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, clip, maximum, minimum, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import (
    Attention,
    FeedForward,
    Heads,
    Norm,
    PositionTable,
    RelativeBias,
    Rotary,
    Stack,
)
from onnxbake.graphs.layers.query_blocks import QueryBlocks, key_offsets
from onnxbake.graphs.layers.standard import Layers, Projections

Attend: TypeAlias = Callable[[int, Heads, Projections], Array]
"""A block's self-attention, given the block's number. The caller owns the masks and caches."""

CrossAttend: TypeAlias = Callable[[int, Heads, Array], Array]
"""A block's cross-attention, given the block's number and its query."""


@dataclass(frozen=True)
class StackRunner:
    """Traces a `Stack` with the given layers. The caller supplies the attention itself."""

    stack: Stack
    layers: Layers

    def encode(self, ids: Array, type_ids: Array | None = None) -> Array:
        """Return an encoder's hidden states for `ids` [texts, length], padded with -1."""
        length = ids.size(1)
        mask = self.layers.key_mask(ids >= 0)
        attention = QueryBlocks(self.layers, length, mask=mask, bias=self.bias(key_offsets(length)))

        def attend(_number: int, heads: Heads, projections: Projections) -> Array:
            return attention(projections, heads)

        return self.run(maximum(ids, 0), arange(length)[None], attend, type_ids=type_ids)

    def run(
        self,
        ids: Array,
        positions: Array,
        attend: Attend,
        cross_attend: CrossAttend | None = None,
        type_ids: Array | None = None,
    ) -> Array:
        """Return the last hidden states for `ids` [batch, time]. `positions` broadcast to that."""
        x = self._embed(ids, positions, type_ids)
        sublayers = self._sublayers(self._rotation(ids, positions), attend, cross_attend)
        if self.stack.final_norm is None:  # Post-norm, as in BERT.
            for norm, sublayer in sublayers:
                _, x = self.layers.norm(x, sublayer(x), norm)
            return x
        # Pre-norm. Each norm first adds the previous sublayer's update, so that the two can fuse.
        update = None
        for norm, sublayer in sublayers:
            x, normed = self.layers.norm(x, update, norm)
            update = sublayer(normed)
        return self.layers.norm(x, update, self.stack.final_norm)[1]

    def bias(self, offsets: Array) -> Array | None:
        """Return T5's relative bias [*offsets.shape, heads], or None if the stack has none.

        An offset is the position of a key minus that of its query.
        """
        if not isinstance(self.stack.positions, RelativeBias):
            return None
        by_offset = self.stack.positions.by_offset
        max_distance = by_offset.shape[0] // 2
        rows = clip(offsets, -max_distance, max_distance) + max_distance
        return self.layers.lookup(rows, by_offset)

    def _embed(self, ids: Array, positions: Array, type_ids: Array | None) -> Array:
        stack, lookup = self.stack, self.layers.lookup
        x = self.layers.embedding(ids, stack.embedding)
        if stack.embedding_scale != 1:
            x = x * stack.embedding_scale
        if stack.token_types is not None and type_ids is not None:
            x = x + lookup(maximum(type_ids, 0), stack.token_types)
        if isinstance(stack.positions, PositionTable):
            x = x + lookup(_table_rows(stack.positions, ids, positions), stack.positions.table)
        return self.layers.norm(x, None, stack.embedding_norm)[1] if stack.embedding_norm else x

    def _rotation(self, ids: Array, positions: Array) -> Callable[[Array], Array]:
        """Return a function that applies the rotary embedding, if the stack has one."""
        if not isinstance(self.stack.positions, Rotary):
            return lambda x: x
        return self.layers.rotation(positions.expand(ids.size(0), 1), self.stack.positions)

    def _sublayers(
        self, rotate: Callable[[Array], Array], attend: Attend, cross_attend: CrossAttend | None
    ) -> Iterator[tuple[Norm, Callable[[Array], Array]]]:
        """Yield each block's attentions and its feed-forward in order, each with its norm."""
        linear = self.layers.linear

        def self_attention(number: int, part: Attention, x: Array) -> Array:
            linears = part.query, part.key, part.value
            query, key, value = self.layers.linears(x, *linears, keys_and_values=True)
            query = rotate(self._norm_heads(query, part.query_norm))
            projections = Projections(query, rotate(self._norm_heads(key, part.key_norm)), value)
            return linear(attend(number, part.heads, projections), part.output)

        def cross_attention(number: int, part: Attention, x: Array) -> Array:
            assert cross_attend is not None
            return linear(cross_attend(number, part.heads, linear(x, part.query)), part.output)

        for number, block in enumerate(self.stack.blocks):
            with scope(f"block_{number}"):
                yield block.attention.norm, partial(self_attention, number, block.attention)
                if block.cross_attention is not None:
                    yield (
                        block.cross_attention.norm,
                        partial(cross_attention, number, block.cross_attention),
                    )
                yield block.feed_forward.norm, partial(self._feed_forward, block.feed_forward)

    def _norm_heads(self, x: Array, norm: Norm | None) -> Array:
        return x if norm is None else self.layers.norm_heads(x, norm)

    def _feed_forward(self, part: FeedForward, x: Array) -> Array:
        if part.gate is None:
            hidden = self.layers.activation(self.layers.linear(x, part.up), part.activation)
        else:
            gate, up = self.layers.linears(x, part.gate, part.up)
            hidden = self.layers.activation(gate, part.activation) * up
        return self.layers.linear(hidden, part.down)


def _table_rows(table: PositionTable, ids: Array, positions: Array) -> Array:
    """Return each token's row in a position table. RoBERTa does not count padding tokens."""
    rows = positions + table.offset
    if table.padding_id is not None:
        is_padding = ids == table.padding_id
        rows = where(is_padding, table.padding_id, rows - is_padding.cumsum(1))
    # A text that has reached the last position may be carried on until its batch is done.
    return minimum(rows, table.table.shape[0] - 1)
