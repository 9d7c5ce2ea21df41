"""Which layers a bake uses."""

from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers


def layers_for(precision: str, *, portable: bool, shortlist: bool = False) -> Layers:
    """A portable bundle has standard operators only. Any other uses ONNX Runtime's fused ones."""
    kind = Layers if portable else FusedLayers
    return kind(PRECISIONS[precision], shortlist)
