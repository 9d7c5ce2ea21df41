"""Checksums with which a call recognizes a state that this bundle made, and that is unchanged.

They catch mistakes, such as tensors that were swapped, cut or overwritten, or that come from
another bundle. They are no signature. A forged state is kept from doing harm by ONNX Runtime, whose
operators check every size and index.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, INT64, Array, constant, op
from onnxbake.graphs.core.functions import arange, concat, pad
from onnxbake.graphs.core.hashing import MASK_32, hash_32, hash_64

_TOLERANCE = 1e-4
"""The order of a sum, and so its rounding, depends on where a tensor lies in memory."""

_SAMPLE_STRIDE = 509
"""Floats this far apart are hashed, which shows a change of their order or sign. It is a prime."""

_SAMPLE_SCALE = 1024.0

_rank = attrgetter("ndim")


class Summary(NamedTuple):
    """What the checksums take from the values of some tensors. Finding it reads them all."""

    numbers: Array
    """All their integers, and a sample of their floats."""

    norms: Array
    """The sum of the magnitudes in each tensor of floats. No operator could hash their bits."""

    @staticmethod
    def of(tensors: Sequence[Array]) -> "Summary":
        floats = [x for x in tensors if x.dtype == FLOAT]
        samples = _joined([x.reshape(-1)[::_SAMPLE_STRIDE] for x in floats]) * _SAMPLE_SCALE
        exact = [x.astype(INT64).reshape(-1) for x in tensors if x.dtype != FLOAT]
        # Sums that keep their rank can be joined without a node for each.
        sums = sorted(map(op.ReduceL1, floats), key=_rank)
        norms = [concat(list(group)).reshape(-1) for _, group in groupby(sums, _rank)]
        return Summary(concat([*exact, samples.astype(INT64)]), _joined(norms))


class Checksums(NamedTuple):
    """The tensors `state.checksum` and `state.norms`."""

    checksum: Array
    """[1]: a hash of the bundle's id, of all shapes, and of the summaries' numbers."""

    norms: Array

    @staticmethod
    def of(shapes: Array, summaries: Sequence[Summary], bundle_id: int) -> "Checksums":
        numbers = concat([shapes, *(summary.numbers for summary in summaries)])
        keys = hash_32(arange(numbers.size()) + bundle_id)
        checksum = hash_32(hash_64(numbers) ^ keys).sum() & MASK_32
        return Checksums(checksum[None], concat([summary.norms for summary in summaries]))

    def matches(self, claimed: "Checksums") -> Array:
        """Return whether these are the `claimed` checksums, whose tensors may have any sizes."""
        count = self.norms.size()
        has_sizes = (claimed.checksum.size() == 1) & (claimed.norms.size() == count)
        norms = pad(claimed.norms[:count], 0, count, 0.0)[:count]
        # The comparison is false for a NaN.
        are_close = (op.Abs(self.norms - norms) <= _TOLERANCE * op.Min(self.norms, norms)).all()
        return has_sizes & are_close & (claimed.checksum == self.checksum).all()


def _joined(floats: list[Array]) -> Array:
    return concat(floats) if floats else constant([], FLOAT)
