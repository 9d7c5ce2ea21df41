"""How many bits each kind of weight gets. Norms, biases and positions always have 32."""

from dataclasses import dataclass

from onnxbake.graphs.description.transformer import Weight
from onnxbake.graphs.layers.quantization.quantize import BLOCK

_FEWEST_OUTPUTS = 8
"""A smaller matrix, such as the head that answers questions, is not worth rounding."""


@dataclass(frozen=True, kw_only=True)
class Precision:
    matrices: int
    keys_and_values: int
    """An error in these matrices does the most harm."""

    embeddings: int
    rough_head: int
    """The copy of the output matrix that picks a shortlist."""


PRECISIONS = {
    "fp32": Precision(matrices=32, keys_and_values=32, embeddings=32, rough_head=8),
    "int8": Precision(matrices=8, keys_and_values=8, embeddings=16, rough_head=8),
    "int4": Precision(matrices=4, keys_and_values=8, embeddings=8, rough_head=4),
}


def fitting(bits: int, weight: Weight) -> int:
    """`bits`, or more if the matrix has the wrong shape for so few."""
    outputs, inputs = weight.shape
    if outputs < _FEWEST_OUTPUTS:
        return 32
    return max(bits, 8) if inputs % BLOCK else bits
