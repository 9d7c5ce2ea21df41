"""Hashes of 32 bits, computed on int64 arrays. They mix well, but are not cryptographic."""

from onnxbake.graphs.core.array import Array

MASK_32 = 2**32 - 1


def hash_32(x: Array) -> Array:
    """Scramble the low 32 bits of `x`. The factors are below 2**31, so the products fit int64."""
    x = (x + 0x9E3779B9) & MASK_32
    x = ((x ^ (x // 2**16)) * 0x21F0AAAD) & MASK_32
    x = ((x ^ (x // 2**15)) * 0x735A2D97) & MASK_32
    return x ^ (x // 2**15)


def hash_64(x: Array) -> Array:
    """Return a hash that depends on all 64 bits of `x`."""
    low = x & MASK_32
    high = ((x - low) // (MASK_32 + 1)) & MASK_32
    return hash_32(hash_32(low) ^ high)
