"""`KVCache`, the keys and values that an attention layer has during a search.

Those of the prompt come from prefill or from an encoder, and never change. Those of the generated
tokens change twice in each step: `keep` drops finished rows and rejected drafts, and `extend` adds
the new tokens. A `Loop` cannot change a tensor in place, so each would copy the cache. Therefore
`keep` only notes its choice, and the next `extend` does both jobs with one `Gather`.

The indices of that `Gather` follow from the rows' lengths alone, and never from a tensor's size. So
all the layers of one shape compute equal indices, and the tracer has them in the graph only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    concat,
    full,
    maximum,
    scalar,
    take_along,
    where,
)
from onnxbake.graphs.limits import STEP_TOKENS

KEY_MULTIPLE = 4
"""The number of keys in a softmax is padded to a multiple of this, the width of a SIMD vector.

A sum then runs in the same order however many masked keys follow, so neither the rest of a batch
nor a draft changes a bit of a token's result. Quantization would magnify any such change.
"""

_EVICTED_TOGETHER = 128
"""A cache with a window evicts its oldest entries in blocks of this size.

A matmul sums 128 products at a time. Evicting whole blocks leaves each entry at its place in its
block, so a result has the same bits whether or not the old entries are gone yet.
"""


class CacheShape(NamedTuple):
    heads: int
    head_size: int

    window: int | None = None
    """If set, the cache may evict the entries that are at least this many positions back."""


class CacheRange(NamedTuple):
    """The generated tokens that a cache has entries for: `capacity` of them, from number `first`.

    Both are scalars, the same for all rows. `first` is 0 until a window evicts entries.
    """

    first: Array
    capacity: Array

    @staticmethod
    def of(lengths: Array, window: int | None) -> "CacheRange":
        """The range after a step that has brought the rows to `lengths`."""
        first = scalar(0)
        if window is not None:  # The step's first token, too, must see its whole window.
            unneeded = maximum(lengths.min() - (window + STEP_TOKENS), 0)
            first = unneeded - unneeded % _EVICTED_TOGETHER
        needed = lengths.max() - first
        return CacheRange(first, needed + -needed % KEY_MULTIPLE)

    @property
    def numbers(self) -> Array:
        """[capacity]: the number of each entry's token, counted from the first generated one."""
        return self.first + arange(self.capacity)


class NewEntries(NamedTuple):
    """The keys and values of a step's tokens."""

    tables: Sequence[Array]
    """The step's projections as [vectors, head size], read end to end. Queries are among them."""

    keys: Array
    values: Array
    """[rows, count]: the index in `tables` of each token's first head. Its other heads follow."""

    counts: Array
    """[rows]: how many of each row's tokens are real. Padding follows them."""


@dataclass(frozen=True)
class KVCache:
    """The keys and values of generated tokens, each [rows, heads, capacity, head size].

    The entries past a row's own length are padding, which attention must mask.
    """

    key: Array
    value: Array
    shape: CacheShape

    stored_lengths: Array
    """The rows' lengths when `key` and `value` were made, which give their `span`."""

    rows: Array | None
    lengths: Array
    """What `keep` has noted since: the rows to keep, or `None` for all, and their lengths."""

    prompt: Sequence[Array] = ()
    """The key and value of the texts: those of a prompt, or those of the encoder's output."""

    @staticmethod
    def empty(rows: Array, shape: CacheShape) -> "KVCache":
        nothing, lengths = full([rows, shape.heads, 0, shape.head_size], 0.0), full([rows], 0)
        return KVCache(nothing, nothing, shape, lengths, None, lengths)

    @property
    def span(self) -> CacheRange:
        return CacheRange.of(self.stored_lengths, self.shape.window)

    @property
    def tensors(self) -> list[Array]:
        return [x if self.rows is None else x[self.rows] for x in (self.key, self.value)]

    def with_prompt(self, prompt: Sequence[Array]) -> Self:
        return replace(self, prompt=prompt)

    def restore(self, tensors: Sequence[Array], lengths: Array) -> Self:
        key, value = tensors
        return replace(
            self, key=key, value=value, stored_lengths=lengths, rows=None, lengths=lengths
        )

    def keep(self, rows: Array, lengths: Array) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows], lengths=lengths)

    def extend(self, new: NewEntries) -> Self:
        """Return the cache that has the `new` entries after those that were kept."""
        heads, head_size, window = self.shape
        old, lengths = self.span, self.lengths + new.counts
        numbers = CacheRange.of(lengths, window).numbers
        is_old = numbers < self.lengths[:, None]  # [rows, capacity]

        # The old keys, the old values and the new vectors are listed in one table.
        table = concat([*(x.reshape(-1, head_size) for x in (self.key, self.value)), *new.tables])
        per_row = heads * old.capacity
        cached_count = self.stored_lengths.size() * per_row

        # Each entry of the result is a row of that table: an old entry's, or a new token's. The
        # heads of an old entry lie `old.capacity` rows apart, and a new token's are adjacent.
        rows = arange(lengths.size()) if self.rows is None else self.rows
        old_places = rows[:, None] * per_row + maximum(numbers - old.first, 0)
        in_step = clip(numbers - self.lengths[:, None], 0, new.keys.size(1) - 1)
        of_heads = arange(heads)[:, None] * where(is_old, old.capacity, 1)[:, None]

        def gather(old_places: Array, new_places: Array) -> Array:
            new_places = take_along(new_places + 2 * cached_count, in_step, axis=1)
            return table[where(is_old, old_places, new_places)[:, None] + of_heads]

        key, value = gather(old_places, new.keys), gather(old_places + cached_count, new.values)
        return self.restore([key, value], lengths)
