"""Chooses between standard and fused layers for a bake."""

from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers


def layers_for(precision: str, *, portable: bool, shortlist: bool = False) -> Layers:
    """Return standard layers for a portable bundle, and ONNX Runtime's fused ones for any other."""
    layers_class = Layers if portable else FusedLayers
    return layers_class(PRECISIONS[precision], shortlist)
