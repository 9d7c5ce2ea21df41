"""The layers that follow an encoder, such as a classifier. They are small, and so stay fp32."""

from dataclasses import replace

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import maximum
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Activation, Head, Normalize, Softmax, Truncate
from onnxbake.graphs.description.transformer import Linear, Norm
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers

_LEAST_LENGTH = 1e-12
"""What `torch.nn.functional.normalize` divides a shorter vector by."""


@scope("head")
def apply_head(x: Array, head: Head, layers: Layers) -> Array:
    """Apply `head` to each vector of `x` [1, vectors, width]."""
    layers = replace(layers, precision=PRECISIONS["fp32"])
    for layer in head:
        match layer:
            case Linear():
                x = layers.linear(x, layer)
            case Norm():
                _, x = layers.norm(x, None, layer)
            case Activation(name):
                x = layers.activation(x, name)
            case Softmax():
                x = op.Softmax(x)
            case Truncate(size):
                x = x[:, :, :size]
            case Normalize():  # The order in which a reduction adds would depend on the batch.
                x = x / maximum(op.Sqrt((x * x).cumsum(2)[:, :, -1:]), _LEAST_LENGTH)
    return x
