"""`HashTable`, which finds each of a vector of 64-bit keys in six nodes, and `PairTable` on top.

The keys are known at bake time, so the hash is a perfect one: no two of them share a slot. A key's
low bits pick a bucket, each bucket has a multiplier, and the high bits of the product are the slot.
Products wrap around, as int64 does in NumPy and in ONNX Runtime.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.functions import table
from onnxbake.graphs.tokenizer.tables.lookup import Integers

_SLOTS_PER_KEY = 1.2
_KEYS_PER_BUCKET = 4
"""The most that a bucket has on average. Fuller ones take long to place."""

_PAIR_FACTOR = 0x9E3779
"""An odd number above any code, marker or id."""


class HashTable:
    """Maps distinct int64 keys other than 0 to values. The keys' low bits must vary."""

    def __init__(self, keys: Integers, values: Integers) -> None:
        self._multipliers, self._divisor, slots = _place(keys.tobytes())
        # Half of the slots are negative, and count from the end.
        size = 2 * (2**63 // self._divisor) + 1
        self._keys, self._values = np.zeros(size, np.int64), np.full(size, -1)
        self._keys[slots], self._values[slots] = keys, values

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Whether each of the `keys` is in the table, and its value if so."""
        multipliers = constant(self._multipliers)[keys & (len(self._multipliers) - 1)]
        slots = keys * multipliers // self._divisor
        return constant(self._keys)[slots] == keys, table(self._values)[slots]


class PairTable:
    """Maps pairs of codes or ids to numbers."""

    def __init__(self, entries: Mapping[tuple[int, int], int]) -> None:
        firsts, seconds = np.array(list(entries), np.int64).reshape(-1, 2).T
        values = np.array(list(entries.values()), np.int64)
        self._table = HashTable(firsts * _PAIR_FACTOR + seconds + 1, values)

    def find(self, firsts: Array, seconds: Array) -> tuple[Array, Array]:
        """Whether each pair is in the table, and its value if so."""
        return self._table.find(firsts * _PAIR_FACTOR + seconds + 1)


def random_odd_numbers(random: np.random.Generator, count: int) -> Integers:
    return random.integers(-(2**63), 2**63, count, np.int64) | 1


@lru_cache(maxsize=8)  # A bake traces its tokenizer twice.
def _place(data: bytes) -> tuple[Integers, int, Integers]:
    """A multiplier for each bucket, the divisor that makes a slot of a product, and the slots.

    Buckets are placed in groups, the fullest first. In each round, all buckets that wait try a
    random multiplier, and those that fit keep it. `data` holds the keys, as bytes so that the cache
    can hash them.
    """
    keys = np.frombuffer(data, np.int64)
    random = np.random.default_rng(0)
    multipliers = np.ones(1 << (len(keys) // _KEYS_PER_BUCKET).bit_length(), np.int64)
    buckets = keys & (len(multipliers) - 1)
    fullness = np.bincount(buckets)[buckets]
    # A bucket of n keys soon fits among n² slots, which matters only in a small table.
    half = max(int(len(keys) * _SLOTS_PER_KEY), int(fullness.max(initial=0)) ** 2) // 2 + 2
    divisor = 2**63 // half
    claims = np.full(2 * half + 1, -1)  # The key in each slot, or -1.
    slots = np.zeros(len(keys), np.int64)
    for level in np.unique(fullness)[::-1]:
        waiting = np.flatnonzero(fullness == level)
        while len(waiting):
            waiting_buckets, bucket = np.unique(buckets[waiting], return_inverse=True)
            trial = random_odd_numbers(random, len(waiting_buckets))
            products = keys[waiting] * trial[bucket]
            wanted = np.sign(products) * (np.abs(products) // divisor)  # ONNX rounds toward 0.
            is_free = claims[wanted] < 0
            claims[wanted[is_free]] = waiting[is_free]  # Of keys that want one slot, one gets it.
            fits = (np.bincount(bucket, weights=claims[wanted] != waiting) == 0)[bucket]
            claims[wanted[is_free]] = -1
            claims[wanted[fits]], slots[waiting[fits]] = waiting[fits], wanted[fits]
            multipliers[buckets[waiting[fits]]] = trial[bucket[fits]]
            waiting = waiting[~fits]
    return multipliers, divisor, slots
