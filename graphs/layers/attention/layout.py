"""The indices with which a decoding step arranges its tokens and their queries.

They are the same for all blocks with the same heads, so each block needs only a gather for what
would otherwise be a chain of reshapes, transposes and slices.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import Array, constant, op
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    nonzero,
    scalar,
    scatter,
    where,
)
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.kv_cache import NewEntries
from onnxbake.graphs.layers.attention.context import Projections
from onnxbake.graphs.model import Rows


class StepTokens:
    """The tokens of a step, *packed*: they lie end to end, so that no padding is computed.

    `tokens` is [rows, count], padded on the right with -1. The hidden states of a step are
    [packed tokens, 1, width]. Copies of the last token fill them up to any `filled_count` of the
    real ones, since some matmuls give a token the same bits only in such a number.
    """

    def __init__(self, tokens: Array, filled_count: Callable[[Array], Array] | None) -> None:
        is_real = tokens >= 0
        places = nonzero(is_real.reshape(-1))
        self.count, self.counts, self.real_count = tokens.size(1), is_real.sum(1), places.size()
        if filled_count is not None:
            places = places[minimum(arange(filled_count(self.real_count)), self.real_count - 1)]
        self.places = places
        """[packed]: the flat index of each packed token in [rows, count]."""

        self.rows = self.places // self.count
        self.ids = self.pack(tokens)
        numbers = maximum(is_real.reshape(-1).cumsum() - 1, 0)
        self.numbers = op.Reshape(numbers, op.Shape(tokens)).declare(numbers.dtype, 2)
        """[rows, count]: the index of each token among the packed ones. Padding repeats one."""

    def pack(self, x: Array) -> Array:
        """Return the packed tokens' entries of `x` [rows, count], as [packed, 1]."""
        return x.reshape(-1)[self.places][:, None]

    def new_entries(self, projections: Projections, heads: Heads) -> NewEntries:
        """Return the keys and values among the `projections`, for `KVCache.extend`."""
        all_heads = heads.count + 2 * heads.key_value_count
        tables = [projections.with_rotary.reshape(-1, heads.size)]
        keys = self.numbers * all_heads + heads.count
        values = keys + heads.key_value_count
        if projections.plain is not projections.with_rotary:
            tables.append(projections.plain.reshape(-1, heads.size))
            values = values + self.places.size() * all_heads
        return NewEntries(tables, keys, values, self.counts)

    def query_places(self, heads: Heads) -> Array:
        """[rows, count, heads]: where each query is in the first table of `new_entries`."""
        all_heads = heads.count + 2 * heads.key_value_count
        return (self.numbers * all_heads)[:, :, None] + arange(heads.count)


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

    def take(self, x: Array, numbers: Array) -> Array:
        """Return the vectors of the queries with these `numbers`, from an `x` in this layout."""
        sizes = self.numbers.size(1), self.numbers.size(2)
        return take_vectors(x, self.places[numbers], *sizes)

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
    gives a token the same bits whether or not it is part of a draft. Beams and several samples of a
    text never get drafts.
    """
    return where(rows.sequences_per_text == 1, 2, 1)


def take_vectors(x: Array, places: Array, *sizes: Array | int) -> Array:
    """Return the vectors along the last axis of `x` that are at these flat `places`.

    `sizes` are those of the axes between the first and the last. They are not read from `x`, so
    that all blocks share the nodes that turn `places` into coordinates.
    """
    rest = op.Unsqueeze(places, [places.ndim])
    coordinates: list[Array] = []
    for size in reversed(sizes):
        rest, coordinates = rest // size, [rest % size, *coordinates]
    indices = concat([rest, *coordinates], axis=places.ndim)
    return op.GatherND(x, indices).declare(x.dtype, places.ndim + 1)
