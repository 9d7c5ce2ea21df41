"""Self-attention in an encoder whose inputs all have one length, as the windows of speech do."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import Projections
from onnxbake.graphs.layers.attention.operators import AttentionOperators


class WholeContext:
    """The `Context` in which each of `length` positions sees all the others, with no bias."""

    def __init__(self, length: Array) -> None:
        self.positions, self.input_lengths = arange(length)[None], length.reshape(1, 1)

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        assert part.relative_bias is None, "no family that hears speech has a bias"
        assert part.window is None, "no family that hears speech has a window"
        return operators.attend_to_all(*projections.split(part), part)
