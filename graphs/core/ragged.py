"""Vectorized helpers for spans within a vector, and for rows of unequal length.

A `Loop` over single elements is slow, so these use cumulative sums, gathers and scatters instead.
In the examples, T and F are the values of a boolean mask.
"""

from collections.abc import Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array, Size, constant, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    nonzero,
    pad,
    scalar,
    scatter,
    take_along,
    where,
)


class Spans(NamedTuple):
    """Ranges `[start, end)` of a vector, in order."""

    starts: Array
    ends: Array


def repeat(counts: Array) -> tuple[Array, Array]:
    """Repeat each index `i` `counts[i]` times. Return the indices, and which copy each one is.

    For example, [2, 0, 1] gives [0, 0, 2] and [0, 1, 0].
    """
    ends = counts.cumsum()
    total = pad(ends, 1, 0, 0)[-1]
    source = histogram(ends, total + 1)[:-1].cumsum()
    return source, arange(total) - (ends - counts)[source]


def append(lists: Sequence[Array], vectors: Sequence[Array], positions: Array) -> list[Array]:
    """Return `concat([lists[i], vectors[i][positions]])` for each `i`."""
    return [concat([old, new[positions]]) for old, new in zip(lists, vectors, strict=True)]


def histogram(positions: Array, size: Size) -> Array:
    """Return how often each index below `size` occurs in `positions`, like `np.bincount`."""
    return scatter(full([size], 0), positions, 1, reduction="add")


def mask_at(positions: Array, size: Size) -> Array:
    """Return a mask of length `size` that is true at `positions`."""
    return scatter(full([size], False), positions, True)


def covered(starts: Array, ends: Array, size: Array) -> Array:
    """Return a mask of length `size` that is true inside any of the spans `[start, end)`.

    The spans may overlap. For example, starts [0, 3] and ends [2, 4] give [T, T, F, T, F].
    """
    changes = scatter(histogram(starts, size + 1), ends, -1, reduction="add")
    return changes[:-1].cumsum() > 0


def last_true(mask: Array) -> Array:
    """Return, for each position, the index of the nearest true value at or before it, or -1.

    For example, [F, T, F, T] gives [-1, 1, 1, 3].
    """
    return pad(nonzero(mask), 1, 0, -1)[mask.cumsum()]


def next_true(mask: Array) -> Array:
    """Return, for each position, the index of the nearest true value at or after it.

    Where there is none, the result is the mask's length. For example, [F, T, F, F] gives [1, 1, 4,
    4].
    """
    return pad(nonzero(mask), 0, 1, mask.size())[mask.cumsum(exclusive=True)]


def follow(jump: Array, seeds: Array) -> Array:
    """Return a mask of the seeds and all positions reached from them by steps `i -> jump[i]`.

    `seeds` is a mask. For example, jump [2, 2, 3, 3] and seeds [T, F, F, F] give [T, F, T, T].

    This is pointer doubling: each iteration replaces `jump` with `jump[jump]`, which goes twice as
    far. So the number of iterations grows with the logarithm of the gap between seeds.
    """

    def double(_old_count: Array, indices: Array, reached: Array, jump: Array) -> list[Array]:
        reached = scatter(reached, jump[indices], True)
        return [indices.size(), nonzero(reached), reached, jump[jump]]

    def has_grown(old_count: Array, indices: Array, *_: Array) -> Array:
        return indices.size() > old_count

    _, _, reached, _ = while_loop(has_grown, double, [scalar(0), nonzero(seeds), seeds, jump])
    return reached


def to_rows(values: Array, is_separator: Array, padding: int) -> Array:
    """Split the vector `values` into the rows of a matrix, padded on the right.

    The mask `is_separator` marks the element before each row, and the one after the last row.
    Those elements are left out. For example, [|, a, b, |, c, |] gives [[a, b], [c, padding]].
    """
    bounds = nonzero(is_separator)[:, None]
    starts, ends = bounds[:-1] + 1, bounds[1:]  # [rows, 1]
    width = pad(ends - starts, 0, 1, 0, axis=0).max()  # The extra 0 is the width of no rows.
    # Past the end of its row, each index stays on the separator.
    index = minimum(starts + arange(width), ends)
    picked = where(is_separator, padding, values)[index.reshape(-1)]
    return op.Reshape(picked, op.Shape(index), allowzero=1).declare(values.dtype, 2)


def compact(rows: Array, keep: Array, padding: int) -> Array:
    """Move each row's elements where `keep` is true to its left, and fill up with `padding`.

    The result is as wide as its longest row.
    """
    # Dropped elements all go to an extra first column, which is cut off at the end.
    target = keep.cumsum(1) * keep.astype(INT64)
    shape = op.Shape(rows) + constant([0, 1], INT64)
    blank = op.Expand(constant(padding, rows.dtype), shape).declare(rows.dtype, 2)
    # With no elements the maximum is the lowest number, which gives no columns either.
    return scatter(blank, target, rows, axis=1)[:, 1 : target.max() + 1]


def last_in_row(rows: Array, padding: int) -> Array:
    """Return the last element of each row before its padding, or `padding` for an empty row."""
    index = maximum((rows != padding).sum(1) - 1, 0)
    return take_along(pad(rows, 0, 1, padding), index[:, None], axis=1)[:, 0]


def left_padded(rows: Array, ends: Array | None = None) -> Array:
    """Move the padding of -1 at the end of each row to its start.

    `ends` [rows] says where that padding begins. It is needed if a row also starts with some.
    """
    width, ends = rows.size(1), (rows >= 0).sum(1) if ends is None else ends
    return take_along(rows, (arange(width) + ends[:, None]) % width, axis=1)


def appended(rows: Array, more: Array) -> Array:
    """Put each row of `more` after the same row of `rows`. All are padded on the right with -1.

    The result is as wide as its longest row, but no narrower than `rows`.
    """
    lengths = (rows >= 0).sum(1)
    targets = lengths[:, None] + arange(more.size(1))
    joined = scatter(pad(rows, 0, more.size(1), -1), targets, more, axis=1)
    return joined[:, : maximum((lengths + (more >= 0).sum(1)).max(), rows.size(1))]
