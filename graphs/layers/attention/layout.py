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
    keeping_reshape,
    maximum,
    minimum,
    nonzero,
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
        self.columns = self.places % self.count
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

    def queries(self, heads: Heads, least: Array) -> "Queries":
        """Return the layout of each row's queries, of which a key head gets at `least` so many."""
        numbers = arange(maximum(self.count * heads.group_size, least))
        columns = minimum(numbers // heads.group_size, self.count - 1)
        key_heads = constant(np.arange(heads.key_value_count)[:, None] * heads.group_size)
        query_heads = key_heads + numbers % heads.group_size
        all_heads = heads.count + 2 * heads.key_value_count
        places = (self.numbers[:, columns] * all_heads)[:, None] + query_heads
        return Queries(columns, places)

    def pack_heads(self, x: Array, heads: Heads) -> Array:
        """Return [packed, 1, heads * size] for `x` [rows, key heads, queries, size]."""
        key_heads, members = np.divmod(np.arange(heads.count), heads.group_size)
        of_heads = constant(np.stack([0 * members, key_heads, members], axis=1))
        row, column = (it.reshape(-1, 1, 1) for it in (self.rows, self.columns))
        coordinates = concat([row, row * 0, column * heads.group_size], axis=2) + of_heads
        return keeping_reshape(op.GatherND(x, coordinates).declare(x.dtype, 3), 0, 1, -1)


class Queries(NamedTuple):
    """Arranges a row's queries as [key heads, queries], so that each key head is read only once.

    The queries of a key head are those of the heads in its group, for each token of the row. Copies
    of the last token's fill any spare places, and nothing reads their results.
    """

    columns: Array
    """[queries]: which of the row's tokens each query belongs to."""

    places: Array
    """[rows, key heads, queries]: where each is in the first table of `new_entries`."""


class TextLayout(NamedTuple):
    """Moves tensors between a step's rows and [texts, sequences], to meet the keys of the texts."""

    rows: Array
    """[texts, sequences]: the row of each sequence. Row 0 stands in for one that has finished."""

    coordinates: Array
    """[rows, 2]: the text and the sequence of each row."""

    @staticmethod
    def of(rows: Rows) -> "TextLayout":
        per_text = rows.sequences_per_text
        blank = full([rows.text_count * per_text], 0)
        of_sequences = scatter(blank, rows.indices, arange(rows.indices.size()))
        coordinates = concat([rows.texts[:, None], (rows.indices % per_text)[:, None]], axis=1)
        return TextLayout(of_sequences.reshape(-1, per_text), coordinates)

    def by_row(self, x: Array) -> Array:
        """Undo `x[self.rows]`."""
        return op.GatherND(x, self.coordinates).declare(x.dtype, x.ndim - 1)


def min_queries(rows: Rows) -> Array:
    """Return 2 if each text has one sequence, and otherwise 1.

    A matmul of one row sums in another order than a matmul of several. A filler beside a lone query
    gives a token the same bits whether or not it is part of a draft. Beams and several samples of a
    text never get drafts.
    """
    return where(rows.sequences_per_text == 1, 2, 1)
