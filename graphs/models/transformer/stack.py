"""Running an encoder or a decoder. Hidden states are [batch, time, width]."""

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
"""A block's self-attention, given the block's number. Masks and caches are the caller's affair."""

AttendAcross: TypeAlias = Callable[[int, Heads, Array], Array]
"""A block's cross-attention, given the block's number and its query."""


@dataclass(frozen=True)
class Runner:
    stack: Stack
    layers: Layers

    def encode(self, ids: Array, type_ids: Array | None = None) -> Array:
        """Run an encoder on `ids` [texts, length], padded with -1."""
        length, mask = ids.size(1), self.layers.key_mask(ids >= 0)
        attention = QueryBlocks(self.layers, length, mask=mask, bias=self.bias(key_offsets(length)))

        def attend(_number: int, heads: Heads, projections: Projections) -> Array:
            return attention(projections, heads)

        return self.run(maximum(ids, 0), arange(length)[None], attend, type_ids=type_ids)

    def run(
        self,
        ids: Array,
        positions: Array,
        attend: Attend,
        attend_across: AttendAcross | None = None,
        type_ids: Array | None = None,
    ) -> Array:
        """`ids` are [batch, time], and `positions` broadcast to that."""
        x, update = self._embed(ids, positions, type_ids), None
        parts = self._parts(self._rotation(ids, positions), attend, attend_across)
        if self.stack.final_norm is None:
            for norm, part in parts:
                _, x = self.layers.norm(x, part(x), norm)
            return x
        for norm, part in parts:
            x, normed = self.layers.norm(x, update, norm)
            update = part(normed)
        return self.layers.norm(x, update, self.stack.final_norm)[1]

    def bias(self, offsets: Array) -> Array | None:
        """[*offsets, heads]: the bias, if there is one, for keys that far after their query."""
        if not isinstance(self.stack.positions, RelativeBias):
            return None
        by_offset = self.stack.positions.by_offset
        reach = by_offset.shape[0] // 2
        rows = clip(offsets, -reach, reach) + reach
        return self.layers.lookup(rows, by_offset)

    def _embed(self, ids: Array, positions: Array, type_ids: Array | None) -> Array:
        stack, lookup = self.stack, self.layers.lookup
        x = self.layers.embedding(ids, stack.embedding)
        if stack.embedding_scale != 1:
            x = x * stack.embedding_scale
        if stack.token_types is not None and type_ids is not None:
            x = x + lookup(maximum(type_ids, 0), stack.token_types)
        if isinstance(stack.positions, PositionTable):
            x = x + lookup(_rows_of(stack.positions, ids, positions), stack.positions.table)
        return self.layers.norm(x, None, stack.embedding_norm)[1] if stack.embedding_norm else x

    def _rotation(self, ids: Array, positions: Array) -> Callable[[Array], Array]:
        if not isinstance(self.stack.positions, Rotary):
            return lambda x: x
        return self.layers.rotation(positions.expand(ids.size(0), 1), self.stack.positions)

    def _parts(
        self, rotate: Callable[[Array], Array], attend: Attend, attend_across: AttendAcross | None
    ) -> Iterator[tuple[Norm, Callable[[Array], Array]]]:
        """Each block's attentions and its feed-forward, each with its norm."""
        linear = self.layers.linear

        def own(number: int, part: Attention, x: Array) -> Array:
            linears = part.query, part.key, part.value
            query, key, value = self.layers.linears(x, *linears, keys_and_values=True)
            query = rotate(self._each_head(query, part.query_norm))
            projections = Projections(query, rotate(self._each_head(key, part.key_norm)), value)
            return linear(attend(number, part.heads, projections), part.output)

        def across(number: int, part: Attention, x: Array) -> Array:
            assert attend_across is not None
            return linear(attend_across(number, part.heads, linear(x, part.query)), part.output)

        for number, block in enumerate(self.stack.blocks):
            with scope(f"block_{number}"):
                yield block.attention.norm, partial(own, number, block.attention)
                if block.cross_attention is not None:
                    yield block.cross_attention.norm, partial(across, number, block.cross_attention)
                yield block.feed_forward.norm, partial(self._feed_forward, block.feed_forward)

    def _each_head(self, x: Array, norm: Norm | None) -> Array:
        return x if norm is None else self.layers.norm_heads(x, norm)

    def _feed_forward(self, part: FeedForward, x: Array) -> Array:
        if part.gate is None:
            hidden = self.layers.activation(self.layers.linear(x, part.up), part.activation)
        else:
            gate, up = self.layers.linears(x, part.gate, part.up)
            hidden = self.layers.activation(gate, part.activation) * up
        return self.layers.linear(hidden, part.down)


def _rows_of(table: PositionTable, ids: Array, positions: Array) -> Array:
    rows = positions + table.offset
    if table.padding_id is not None:
        is_padding = ids == table.padding_id
        rows = where(is_padding, table.padding_id, rows - is_padding.cumsum(1))
    # A text that has reached the last position may be carried on until its batch is done.
    return minimum(rows, table.table.shape[0] - 1)
