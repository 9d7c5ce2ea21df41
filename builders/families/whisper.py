"""Whisper, with its distilled and turbo forms.

It has BART's blocks. Its encoder reads log-mel features through two convolutions, and no tokens.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint.config import from_json
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bart
from onnxbake.graphs.description.transformer import (
    FrameConvolution,
    Linear,
    PositionTable,
    Stack,
    Transformer,
    Weight,
)

MODEL_TYPE = "whisper"
ARCHITECTURE = "WhisperForConditionalGeneration"

_HEAD = "lm_head.weight"
_KERNEL_SIZE = 3
_STRIDES = {"conv1": 1, "conv2": 2}


@dataclass(frozen=True, kw_only=True)
class Config(bart.Config):
    """With Whisper's defaults. As in transformers, `scale_embedding` has no effect."""

    vocab_size: int = 51865
    d_model: int = 384
    encoder_layers: int = 4
    decoder_layers: int = 4
    encoder_attention_heads: int = 6
    decoder_attention_heads: int = 6
    encoder_ffn_dim: int = 1536
    decoder_ffn_dim: int = 1536
    num_mel_bins: int = 80
    max_source_positions: int = 1500
    max_target_positions: int = 448

    @property
    def window_frames(self) -> int:
        """How many frames of features the encoder reads at a time."""
        return self.max_source_positions * _STRIDES["conv2"]


def describe(config_json: Mapping[str, Any], weights: Weights) -> Transformer:
    config = from_json(Config, config_json)
    width = config.d_model
    weights.rename(lambda name: name.removeprefix("model.").replace("proj_out.", "lm_head."))

    def stack(side: str, embedding: Weight, positions: PositionTable | None) -> Stack:
        return Stack(
            embedding=embedding,
            positions=positions,
            blocks=bart.blocks(side, config, weights, has_key_bias=False),
            final_norm=weights.layer_norm(f"{side}.layer_norm", width, bart.EPSILON),
        )

    def convolution(name: str, inputs: int) -> FrameConvolution:
        kernel = weights.take(f"encoder.{name}.weight", width, inputs, _KERNEL_SIZE)
        bias = weights.take(f"encoder.{name}.bias", width)
        return FrameConvolution(kernel, bias, _STRIDES[name], "gelu")

    shape = config.vocab_size, width
    embedding = weights.take(weights.first_of("decoder.embed_tokens.weight", _HEAD), *shape)
    tied = config.tie_word_embeddings
    frames = weights.take("encoder.embed_positions.weight", config.max_source_positions, width)
    positions = weights.take("decoder.embed_positions.weight", config.max_target_positions, width)
    return Transformer(
        frame_convolutions=[convolution("conv1", config.num_mel_bins), convolution("conv2", width)],
        encoder=stack("encoder", frames, None),
        decoder=stack("decoder", embedding, PositionTable(positions)),
        head=Linear(weights.tied(_HEAD, embedding) if tied else weights.take(_HEAD, *shape)),
        max_positions=config.max_target_positions,
    )
