"""How many bits each kind of weight gets under each `--precision`.

Norms, biases and position tables are always fp32.
"""

from dataclasses import dataclass

from onnxbake.graphs.description.transformer import Weight
from onnxbake.graphs.layers.quantization.quantize import BLOCK_SIZE

_MIN_OUTPUTS = 8
"""A matrix with fewer outputs, such as a question-answering head, is not worth quantizing."""


@dataclass(frozen=True, kw_only=True)
class Precision:
    """The bits per weight, where 32 means fp32, and any fewer mean integers."""

    matrices: int
    """The linear layers that the other fields do not cover."""

    keys_and_values: int
    """The key and value projections, in which quantization error does the most harm.

    In self-attention the query projection is part of the same matmul, so it gets these bits too.
    """

    embeddings: int
    """The token embeddings and the output matrix, which are stored once if they are tied.

    The output layer multiplies by 8 bits. It can use any further bits to rescore a shortlist.
    """


PRECISIONS = {
    "fp32": Precision(matrices=32, keys_and_values=32, embeddings=32),
    "int8": Precision(matrices=8, keys_and_values=8, embeddings=12),
    "int4": Precision(matrices=4, keys_and_values=8, embeddings=8),
}


def bits_for(bits: int, weight: Weight) -> int:
    """Return `bits`, or more if a matrix of this shape should not get so few."""
    outputs, inputs = weight.shape
    if outputs < _MIN_OUTPUTS:
        return 32
    if inputs % BLOCK_SIZE:  # Both int4 formats need whole blocks of inputs.
        return max(bits, 8)
    return bits
