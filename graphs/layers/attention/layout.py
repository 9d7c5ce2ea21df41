"""The indices with which a decoding step arranges its queries, and extends its KV cache.

They are the same for all blocks with the same heads, so each block needs only a `Gather` for what
would otherwise be a chain of reshapes, transposes and slices.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import Array, constant, op
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    scalar,
    scatter,
    where,
)
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers.attention.context import KEY_MULTIPLE
from onnxbake.graphs.model import Rows
from onnxbake.graphs.state import KVCache

_DROPPED_TOGETHER = 128
"""A cache with a window drops its oldest entries in blocks of this size.

A matmul sums in such blocks, so a token's bits do not depend on whether a masked one is still
there.
"""


class QueryLayout(NamedTuple):
    """Arranges a step's queries so that each key head is read only once.

    All the queries that attend to one key head become rows of one matmul: those of the heads in
    its group, of each drafted token, and of each row that has the same keys. A query's *number* is
    its flat index in [rows, count, heads].
    """

    numbers: Array
    """[texts, key heads, queries]: the number of the query at each place.

    Query 0 fills any spare places, such as those of a finished row. Nothing reads their results.
    """

    places: Array
    """[rows * count * heads]: the flat index in `numbers` of each query."""

    @staticmethod
    def by_text(rows: Rows, count: Array, heads: Heads) -> "QueryLayout":
        """Return the layout for keys that all the rows of a text share."""
        return QueryLayout._of(rows, count, heads, min_queries(rows))

    @staticmethod
    def by_row(rows: Rows, count: Array, heads: Heads) -> "QueryLayout":
        """Return the layout for keys that belong to one row. Each row then counts as a text."""
        each_alone = Rows(arange(rows.indices.size()), rows.indices.size(), scalar(1))
        return QueryLayout._of(each_alone, count, heads, min_queries(rows))

    @staticmethod
    def _of(rows: Rows, count: Array, heads: Heads, least: Array) -> "QueryLayout":
        per_sequence = count * heads.group_size
        per_key_head = maximum(rows.sequences_per_text * per_sequence, least)
        per_text = per_key_head * heads.key_value_count
        of_row = rows.texts * per_text + rows.indices % rows.sequences_per_text * per_sequence
        of_token = arange(count) * heads.group_size
        key_head, in_group = map(constant, np.divmod(np.arange(heads.count), heads.group_size))
        of_head = key_head * per_key_head + in_group
        places = (of_row[:, None, None] + of_token[:, None] + of_head).reshape(-1)
        numbers = scatter(full([rows.text_count * per_text], 0), places, arange(places.size()))
        return QueryLayout(numbers.reshape(-1, heads.key_value_count, per_key_head), places)

    def take_weights(
        self, weights: Array, source: "QueryLayout", width: Array, keys: Array
    ) -> Array:
        """Return the columns `keys` of `weights`, as [texts, key heads, keys, queries].

        `weights` is arranged by `source`, and has `width` columns. One gather of single elements is
        faster than a split, a gather of vectors and a transpose.
        """
        indices = (source.places[self.numbers] * width)[:, :, None] + keys[:, None]
        taken = weights.reshape(-1)[indices.reshape(-1)]
        return op.Reshape(taken, op.Shape(indices)).declare(weights.dtype, 4)


def min_queries(rows: Rows) -> Array:
    """Return 2 if each text has one sequence, and otherwise 1.

    A matmul of one row sums in another order than a matmul of several. A filler beside a lone query
    gives a token the same bits whether or not it is part of a draft. A batch gets no drafts, but it
    needs the filler too, so that its rows equal what they would be alone.
    """
    return where(rows.sequences_per_text == 1, 2, 1)


def take_vectors(x: Array, places: Array) -> Array:
    """Return the vectors along the last axis of `x` that are at these flat `places`."""
    return op.Flatten(x, axis=x.ndim - 1)[places]


class CacheEntries(NamedTuple):
    """Which entries of a KV cache a step keeps, and where they then are. All are scalars."""

    start: Array
    stop: Array
    """The range that is kept of the old cache."""

    first: Array
    """How many generated tokens come before the new cache's first entry."""

    capacity: Array
    """The size of the new cache, which also holds the step's tokens, and padding."""

    @staticmethod
    def of(cache: KVCache, length: Array, count: Array) -> "CacheEntries":
        """Return the entries for adding `count` tokens after `length` generated ones."""
        first = old_first = scalar(0)
        if (window := cache.shape.window) is not None:
            first = maximum(length - window, 0) // _DROPPED_TOGETHER * _DROPPED_TOGETHER
            # A cache has fewer spare entries than are dropped together, so its size tells this.
            missing = maximum(length - cache.key.size(2), 0)
            old_first = missing + -missing % _DROPPED_TOGETHER
        needed = length + count - first
        capacity = needed + -needed % KEY_MULTIPLE
        return CacheEntries(first - old_first, length - old_first, first, capacity)


class TableIndices(NamedTuple):
    """Where a block's vectors are in the table that `vector_table` makes."""

    queries: Array
    """[rows * count * heads], in the order of their numbers."""

    keys: Array
    values: Array
    """[rows, key heads, capacity]: the cached ones, the new ones, and then the last one again."""

    @staticmethod
    def of(cache: KVCache, entries: CacheEntries, tokens: Array, heads: Heads) -> "TableIndices":
        """Return the indices for adding `tokens` [rows, count] to the cached `entries`."""
        rows, count, key_heads = tokens.size(0), tokens.size(1), heads.key_value_count
        cached_count = op.Size(cache.key) // heads.size
        cached = arange(cached_count).reshape(cache.key.size(0), key_heads, cache.key.size(2))
        cached = cached if cache.selected is None else cached[cache.selected]
        cached = cached[:, :, entries.start : entries.stop]

        all_heads = heads.count + 2 * key_heads
        new_count = rows * count * all_heads
        new = (arange(new_count) + 2 * cached_count).reshape(rows, count, all_heads)
        by_head = new.transpose(0, 2, 1)
        new_keys = by_head[:, heads.count : heads.count + key_heads]
        new_values = new_keys + (new_count + key_heads)

        columns = minimum(arange(entries.capacity), cached.size(2) + count - 1)
        keys = concat([cached, new_keys], axis=2)[:, :, columns]
        values = concat([cached + cached_count, new_values], axis=2)[:, :, columns]
        return TableIndices(new[:, :, : heads.count].reshape(-1), keys, values)


def vector_table(cache: KVCache, with_rotary: Array, plain: Array) -> Array:
    """List the head vectors of a cache and of a step's `Projections`, as [vectors, head size].

    One `Gather` from this table then selects the cache's rows, truncates, extends and pads it.
    """
    parts = cache.key, cache.value, with_rotary, plain
    return concat([x.reshape(-1, cache.shape.head_size) for x in parts])
