"""Chooses between standard and fused layers for a bake."""

from dataclasses import replace

from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.feedback import BLOCK_SIZES
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers


def layers_for(precision: str, *, portable: bool, shortlist: bool = False) -> Layers:
    """Return standard layers for a portable bundle, and ONNX Runtime's fused ones for any other."""
    layers_class = Layers if portable else FusedLayers
    return layers_class(PRECISIONS[precision], shortlist)


def encoder_layers_for(precision: str, *, portable: bool) -> Layers:
    """As `layers_for`, for a model that reads whole texts and generates none.

    Its time goes into arithmetic and not into reading weights, so a coarse int4 costs it more than
    it gains. Its attention therefore keeps 8 bits, and its other matrices get the narrowest blocks.
    """
    layers = layers_for(precision, portable=portable)
    matmuls = replace(layers.matmuls, widest_block=min(BLOCK_SIZES), many_tokens=True)
    return replace(layers, precision=replace(layers.precision, attention=8), matmuls=matmuls)


def speech_layers_for(precision: str, *, portable: bool, shortlist: bool) -> Layers:
    """As `layers_for`, for a model whose encoder reads long windows of speech.

    If it is quantized, so are the keys that its cross-attention reads.
    """
    layers = layers_for(precision, portable=portable, shortlist=shortlist)
    if layers.precision.matrices == 32:
        return layers
    return replace(layers, precision=replace(layers.precision, encoder_keys=8))
