"""How many bits each kind of weight gets under each `--precision`.

Norms, biases and position tables are always fp32.
"""

from dataclasses import dataclass

from onnxbake.graphs.description.transformer import Weight
from onnxbake.graphs.layers.quantization.feedback import BLOCK_SIZES

_MIN_OUTPUTS = 8
"""A matrix with fewer outputs, such as a question-answering head, is not worth quantizing."""


@dataclass(frozen=True, kw_only=True)
class Precision:
    """The bits per weight, where 32 means fp32, and any fewer mean integers."""

    matrices: int
    """The linear layers of the blocks."""

    embeddings: int
    """The token embeddings and the output matrix, which are stored once if they are tied.

    The output layer multiplies by as many bits as the `matrices` have. The other 4 refine a
    shortlist.
    """

    attention: int = 0
    """The projections of self-attention get at least this many bits."""

    encoder_keys: int = 32
    """The keys and values that cross-attention reads. 8 is only for an encoder with no padding."""

    rotates_residual: bool = False
    """Whether `folding` may keep the residual stream rotated. This needs measured inputs."""


PRECISIONS = {
    "fp32": Precision(matrices=32, embeddings=32),
    "int8": Precision(matrices=8, embeddings=12),
    "int4": Precision(matrices=4, embeddings=8),
}


def bits_for(bits: int, weight: Weight) -> int:
    """Return `bits`, or more if a matrix of this shape should not get so few."""
    outputs, inputs = weight.shape
    if outputs < _MIN_OUTPUTS:
        return 32
    if inputs % min(BLOCK_SIZES):  # Both int4 formats need whole blocks of inputs.
        return max(bits, 8)
    return bits
