"""Checksums with which a call recognizes a state that this bundle made, and that is unchanged.

They catch mistakes, such as tensors that were swapped, cut or overwritten, or that come from
another bundle. They are no signature. A forged state is kept from doing harm by ONNX Runtime, whose
operators check every size and index.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.functions import arange, concat, pad
from onnxbake.graphs.core.hashing import MASK_32, hash_32, hash_64

_TOLERANCE = 1e-4
"""The order of a sum, and so its rounding, depends on where a tensor lies in memory."""

_SAMPLE_STRIDE = 509
"""Floats this far apart are hashed, which shows a change of their order or sign. It is a prime."""

_SAMPLE_SCALE = 1024.0

_rank = attrgetter("ndim")


class Seal(NamedTuple):
    """The checksums of a list of tensors."""

    checksum: Array
    """[1]: a hash of the bundle's id, of all shapes and integers, and of a sample of the floats."""

    norms: Array
    """The sum of the magnitudes in each tensor of floats. No operator could hash their bits."""

    @staticmethod
    def of(tensors: Sequence[Array], bundle_id: int) -> "Seal":
        exact = [x.astype(INT64).reshape(-1) for x in tensors if x.dtype != FLOAT]
        floats = [x for x in tensors if x.dtype == FLOAT]
        samples = concat([x.reshape(-1)[::_SAMPLE_STRIDE] for x in floats]) * _SAMPLE_SCALE
        numbers = concat([*map(op.Shape, tensors), *exact, samples.astype(INT64)])
        keys = hash_32(arange(numbers.size()) + bundle_id)
        checksum = hash_32(hash_64(numbers) ^ keys).sum() & MASK_32
        # Sums that keep their rank can be joined without a node for each.
        sums = sorted(map(op.ReduceL1, floats), key=_rank)
        norms = [concat(list(group)).reshape(-1) for _, group in groupby(sums, _rank)]
        return Seal(checksum[None], concat(norms))

    def matches(self, claimed: "Seal") -> Array:
        """Return whether this seal is the `claimed` one, whose tensors may have any sizes."""
        count = self.norms.size()
        has_sizes = (claimed.checksum.size() == 1) & (claimed.norms.size() == count)
        norms = pad(claimed.norms[:count], 0, count, 0.0)[:count]
        # The comparison is false for a NaN.
        are_close = (op.Abs(self.norms - norms) <= _TOLERANCE * op.Min(self.norms, norms)).all()
        return has_sizes & are_close & (claimed.checksum == self.checksum).all()
