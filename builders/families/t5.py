"""T5, T5 v1.1, Flan-T5 and mT5."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from onnxbake.builders.checkpoint.config import from_json
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    RelativeBias,
    Stack,
    Transformer,
    Weight,
)

_HEAD = "lm_head.weight"
_EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
_MT5_DEFAULTS = {
    "vocab_size": 250112,
    "d_ff": 1024,
    "num_layers": 8,
    "num_heads": 6,
    "feed_forward_proj": "gated-gelu",
}


@dataclass(frozen=True, kw_only=True)
class Config:
    attribute_map: ClassVar = {
        "hidden_size": "d_model",
        "num_attention_heads": "num_heads",
        "num_hidden_layers": "num_layers",
        "head_dim": "d_kv",
    }

    vocab_size: int = 32128
    d_model: int = 512
    d_kv: int = 64
    d_ff: int = 2048
    num_heads: int = 8
    num_layers: int = 6
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    layer_norm_epsilon: float = 1e-6
    tie_word_embeddings: bool = True
    num_decoder_layers: int
    dense_act_fn: str
    is_gated_act: bool
    scale_decoder_outputs: bool


def t5(raw: Mapping[str, Any], weights: Weights) -> Transformer:
    return _describe(_read(raw), weights)


def mt5(raw: Mapping[str, Any], weights: Weights) -> Transformer:
    """mT5 has other defaults, and never scales the decoder's output."""
    return _describe(_read({**_MT5_DEFAULTS, **raw, "scale_decoder_outputs": False}), weights)


def _describe(config: Config, weights: Weights) -> Transformer:
    shape = config.vocab_size, config.d_model
    shared = weights.take(weights.first_of(*_EMBEDDINGS, _HEAD), *shape)
    tied = config.tie_word_embeddings
    weights.ignore("*.EncDecAttention.relative_attention_bias.weight")
    return Transformer(
        encoder=_stack("encoder", config.num_layers, shared, config, weights),
        decoder=_stack("decoder", config.num_decoder_layers, shared, config, weights),
        head=Linear(weights.tied(_HEAD, shared) if tied else weights.take(_HEAD, *shape)),
        max_positions=None,
        output_scale=config.d_model**-0.5 if config.scale_decoder_outputs else 1.0,
    )


def _read(raw: Mapping[str, Any]) -> Config:
    given = {key: value for key, value in raw.items() if value is not None}
    projection = str(given.get("feed_forward_proj", "relu"))
    activation = "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
    derived = {
        "num_decoder_layers": given.get("num_layers", Config.num_layers),
        "dense_act_fn": activation,
        "is_gated_act": projection.startswith("gated-"),
        "scale_decoder_outputs": given.get("tie_word_embeddings", True),
    }
    config = from_json(Config, derived | given)
    if not 2 <= config.relative_attention_num_buckets // 2 < config.relative_attention_max_distance:
        raise UnsupportedError("a relative_attention_max_distance within half the buckets")
    return config


def _stack(side: str, blocks: int, shared: Weight, config: Config, weights: Weights) -> Stack:
    width, inner = config.d_model, config.num_heads * config.d_kv
    linear = partial(weights.linear, bias=False)
    norm = partial(weights.rms_norm, width=width, epsilon=config.layer_norm_epsilon)

    def attention(layer: str, kind: str) -> Attention:
        return Attention(
            norm=norm(f"{layer}.layer_norm"),
            heads=Heads(config.num_heads, config.num_heads, config.d_kv, scale=1.0),
            query=linear(f"{layer}.{kind}.q", width, inner),
            key=linear(f"{layer}.{kind}.k", width, inner),
            value=linear(f"{layer}.{kind}.v", width, inner),
            output=linear(f"{layer}.{kind}.o", inner, width),
        )

    def feed_forward(layer: str) -> FeedForward:
        dense, gated = f"{layer}.DenseReluDense", config.is_gated_act
        return FeedForward(
            norm=norm(f"{layer}.layer_norm"),
            activation=config.dense_act_fn,
            gate=linear(f"{dense}.wi_0", width, config.d_ff) if gated else None,
            up=linear(f"{dense}.wi_1" if gated else f"{dense}.wi", width, config.d_ff),
            down=linear(f"{dense}.wo", config.d_ff, width),
        )

    def block(layer: str) -> Block:
        own = attention(f"{layer}.0", "SelfAttention")
        if side == "encoder":
            return Block(own, feed_forward(f"{layer}.1"))
        return Block(own, feed_forward(f"{layer}.2"), attention(f"{layer}.1", "EncDecAttention"))

    return Stack(
        embedding=weights.tied(f"{side}.embed_tokens.weight", shared),
        positions=_relative_bias(side, config, weights),
        blocks=[block(f"{side}.block.{number}.layer") for number in range(blocks)],
        final_norm=norm(f"{side}.final_layer_norm"),
    )


def _relative_bias(side: str, config: Config, weights: Weights) -> RelativeBias:
    count, reach = config.relative_attention_num_buckets, config.relative_attention_max_distance
    name = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    by_bucket = weights.take(name, count, config.num_heads)
    buckets = position_buckets(np.arange(-reach, reach + 1), count, reach, side == "encoder")
    shape = len(buckets), config.num_heads
    return RelativeBias(Weight(f"{side}.position_bias", shape, lambda: by_bucket.read()[buckets]))


def position_buckets(
    offsets: npt.NDArray[np.int64], count: int, reach: int, bidirectional: bool
) -> npt.NDArray[np.int64]:
    """Near distances have a bucket each. Farther ones share buckets of logarithmic width."""
    count = count // 2 if bidirectional else count
    distance = np.abs(offsets) if bidirectional else np.maximum(-offsets, 0)
    exact = count // 2
    # Float32 at each step, as in transformers: some distances lie on the edge of a bucket.
    ratio = np.maximum(distance, 1).astype(np.float32) / np.float32(exact)
    share = np.log(ratio, dtype=np.float64).astype(np.float32) / np.float32(math.log(reach / exact))
    shared = np.minimum(exact + (share * np.float32(count - exact)).astype(np.int64), count - 1)
    side = np.where(bidirectional & (offsets > 0), count, 0)
    return np.asarray(side + np.where(distance < exact, distance, shared))
