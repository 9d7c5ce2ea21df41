"""The arithmetic of merging one LoRA into one matrix, in float32."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.graphs.description.transformer import Floats

_Factors: TypeAlias = tuple[Floats, Floats]
"""Two thin matrices, [outputs, rank] and [rank, inputs], that stand for their product."""

_BLOCK = 1024
"""The rows that are updated at a time, so that no second whole matrix is ever held."""


@dataclass
class Lora:
    a: Stored
    """[rank, inputs]"""

    b: Stored
    """[outputs, rank]"""

    scale: float
    magnitude: Stored | None
    """For DoRA, the length [outputs] that each output's merged weights are scaled to."""

    is_transposed: bool
    """Whether the matrix is stored as [inputs, outputs], as embeddings and GPT-2's layers are."""

    init: str
    """`init_lora_weights`. PiSSA and OLoRA start as a part of the base, which they take out."""

    _taken_out: _Factors | None = None

    def fits(self, shape: tuple[int, ...]) -> bool:
        outputs, inputs = self.b.shape[0], self.a.shape[1]
        own = (inputs, outputs) if self.is_transposed else (outputs, inputs)
        return shape == own and (self.magnitude is None or self.magnitude.shape == (outputs,))

    def take_out_of(self, weight: Floats) -> None:
        """Repeat in place what PiSSA or OLoRA did to the base's weight before training."""
        matrix = weight.T if self.is_transposed else weight
        # A family may read a matrix once for each of its slices, and a decomposition is slow.
        self._taken_out = self._taken_out or self._initial_part(matrix)
        self._add_product(weight, self._taken_out, -1)

    def add_to(self, weight: Floats) -> None:
        """Merge in place."""
        matrix = weight.T if self.is_transposed else weight  # [outputs, inputs]
        self._add_product(weight, (self.b.read(), self.a.read()), self.scale)
        if self.magnitude is not None:
            lengths = np.sqrt(np.einsum("oi,oi->o", matrix, matrix, dtype=np.float64))
            with np.errstate(divide="ignore", invalid="ignore"):  # `finite` names such a weight.
                matrix *= (self.magnitude.read() / lengths.astype(np.float32))[:, None]

    def _add_product(self, weight: Floats, factors: _Factors, scale: float) -> None:
        pair = (factors[1].T, factors[0].T) if self.is_transposed else factors
        # In one layout, a head's LoRA rounds as the embeddings' does, and the two can stay tied.
        left, right = map(np.ascontiguousarray, pair)
        for start in range(0, len(weight), _BLOCK):
            rows = slice(start, start + _BLOCK)
            weight[rows] += (left[rows] @ right) * np.float32(scale)

    def _initial_part(self, matrix: Floats) -> _Factors:
        """What the initialization took out of the base. Either is a projection onto a basis."""
        rank = self.a.shape[0]
        if self.init == "pissa":
            return _principal_part(matrix, rank)
        basis = np.linalg.qr(matrix[:, :rank])[0]
        return basis * np.float32(self.scale), basis.T @ matrix


def _principal_part(matrix: Floats, rank: int) -> _Factors:
    """The truncated SVD, from the eigenvectors of the smaller Gram matrix, which is faster."""
    if matrix.shape[0] > matrix.shape[1]:
        left, right = _principal_part(matrix.T, rank)
        return right.T, left.T
    precise = matrix.astype(np.float64)
    basis = np.linalg.eigh(precise @ precise.T)[1][:, -rank:].astype(np.float32)
    return basis, basis.T @ matrix
