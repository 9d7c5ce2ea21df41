"""Rows of unequal length, and spans within a vector, without a loop over their elements."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array, Size
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    nonzero,
    pad,
    scalar,
    scatter,
    take_along,
    where,
)


def repeat(counts: Array) -> tuple[Array, Array]:
    """Repeat each position `counts` times. Returns each copy's position, and its number.

    [2, 0, 1] gives [0, 0, 2] and [0, 1, 0].
    """
    ends = counts.cumsum()
    total = pad(ends, 1, 0, 0)[-1]
    source = histogram(ends, total + 1)[:-1].cumsum()
    return source, arange(total) - (ends - counts)[source]


def append(lists: Sequence[Array], vectors: Sequence[Array], positions: Array) -> list[Array]:
    """Each list, followed by these positions of its vector."""
    return [concat([old, new[positions]]) for old, new in zip(lists, vectors, strict=True)]


def histogram(positions: Array, size: Size) -> Array:
    """How often each of `size` positions is named."""
    return scatter(full([size], 0), positions, 1, reduction="add")


def mask_at(positions: Array, size: Size) -> Array:
    """A mask that is true at `positions`."""
    return scatter(full([size], False), positions, True)


def covered(starts: Array, ends: Array, size: Array) -> Array:
    """A mask that is true inside any of the spans `[start, end)`, which may overlap."""
    changes = scatter(histogram(starts, size + 1), ends, -1, reduction="add")
    return changes[:-1].cumsum() > 0


def last_true(mask: Array) -> Array:
    """For each position, the nearest true one at or before it, or -1."""
    return pad(nonzero(mask), 1, 0, -1)[mask.cumsum()]


def next_true(mask: Array) -> Array:
    """For each position, the nearest true one at or after it, or the length."""
    return pad(nonzero(mask), 0, 1, mask.size())[mask.cumsum(exclusive=True)]


def follow(jump: Array, seeds: Array) -> Array:
    """A mask of the positions reached by stepping from any seed to `jump[seed]`, and on.

    Each turn doubles the stride, so turns grow with the logarithm of the gap between seeds.
    """

    def turn(_count: Array, visited: Array, reached: Array, jump: Array) -> list[Array]:
        reached = scatter(reached, jump[visited], True)
        return [visited.size(), nonzero(reached), reached, jump[jump]]

    state = [scalar(0), nonzero(seeds), seeds, jump]
    return while_loop(lambda count, visited, *_: visited.size() > count, turn, state)[2]


def to_rows(values: Array, opens: Array, padding: int) -> Array:
    """A vector as a matrix padded on the right.

    `opens` marks the element before each row, and the one after the last. Those are left out.
    """
    bounds = nonzero(opens)
    starts, ends = bounds[:-1] + 1, bounds[1:]
    width = pad(ends - starts, 0, 1, 0).max()
    index = starts[:, None] + arange(width)  # [rows, width]
    index = where(index < ends[:, None], index, -1)
    picked = pad(values, 0, 1, padding)[index.reshape(-1)]
    return picked.reshape(starts.size(), width)


def compact(rows: Array, keep: Array, padding: int) -> Array:
    """Move the kept elements of each row to its left, and trim the matrix to the longest row."""
    width = pad(keep.sum(1), 0, 1, 0).max()
    target = where(keep, keep.cumsum(1, exclusive=True), width)
    blank = full([rows.size(0), width + 1], padding).astype(rows.dtype)
    return scatter(blank, target, rows, axis=1)[:, :width]


def last_in_row(rows: Array, padding: int) -> Array:
    """The last element of each row before its padding. An empty row gives `padding`."""
    index = maximum((rows != padding).sum(1) - 1, 0)
    return take_along(pad(rows, 0, 1, padding), index[:, None], axis=1)[:, 0]
