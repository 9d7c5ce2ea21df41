"""T5, T5 v1.1, Flan-T5 and mT5: encoder-decoders with RMS norms and a relative position bias."""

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
    """The keys of config.json that T5 reads. `_read_config` derives the last four if absent."""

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


def t5(config_json: Mapping[str, Any], weights: Weights) -> Transformer:
    return _describe(_read_config(config_json), weights)


def mt5(config_json: Mapping[str, Any], weights: Weights) -> Transformer:
    """Describe mT5, which has other defaults than T5 and never scales the decoder's output."""
    return _describe(
        _read_config({**_MT5_DEFAULTS, **config_json, "scale_decoder_outputs": False}), weights
    )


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


def _read_config(config_json: Mapping[str, Any]) -> Config:
    given = {key: value for key, value in config_json.items() if value is not None}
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
    """Describe the encoder or the decoder. `side` is "encoder" or "decoder"."""
    width, inner = config.d_model, config.num_heads * config.d_kv
    linear = partial(weights.linear, bias=False)
    norm = partial(weights.rms_norm, width=width, epsilon=config.layer_norm_epsilon)
    relative_bias = _relative_bias(side, config, weights)

    def attention(layer: str, kind: str, relative_bias: Weight | None = None) -> Attention:
        return Attention(
            norm=norm(f"{layer}.layer_norm"),
            heads=Heads(config.num_heads, config.num_heads, config.d_kv, scale=1.0),
            query=linear(f"{layer}.{kind}.q", width, inner),
            key=linear(f"{layer}.{kind}.k", width, inner),
            value=linear(f"{layer}.{kind}.v", width, inner),
            output=linear(f"{layer}.{kind}.o", inner, width),
            relative_bias=relative_bias,
        )

    def feed_forward(layer: str) -> FeedForward:
        dense = f"{layer}.DenseReluDense"
        gated = config.is_gated_act
        return FeedForward(
            norm=norm(f"{layer}.layer_norm"),
            activation=config.dense_act_fn,
            gate=linear(f"{dense}.wi_0", width, config.d_ff) if gated else None,
            up=linear(f"{dense}.wi_1" if gated else f"{dense}.wi", width, config.d_ff),
            down=linear(f"{dense}.wo", config.d_ff, width),
        )

    def block(layer: str) -> Block:
        self_attention = attention(f"{layer}.0", "SelfAttention", relative_bias)
        if side == "encoder":
            return Block(self_attention, feed_forward(f"{layer}.1"))
        return Block(
            mixer=self_attention,
            feed_forward=feed_forward(f"{layer}.2"),
            cross_attention=attention(f"{layer}.1", "EncDecAttention"),
        )

    return Stack(
        embedding=weights.tied(f"{side}.embed_tokens.weight", shared),
        blocks=[block(f"{side}.block.{number}.layer") for number in range(blocks)],
        final_norm=norm(f"{side}.final_layer_norm"),
    )


def _relative_bias(side: str, config: Config, weights: Weights) -> Weight:
    """Expand T5's bias per bucket to a bias per offset, so that the graph needs no buckets.

    Only the first block of a stack has this weight, and all its blocks share it.
    """
    count = config.relative_attention_num_buckets
    max_distance = config.relative_attention_max_distance
    name = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    by_bucket = weights.take(name, count, config.num_heads)
    offsets = np.arange(-max_distance, max_distance + 1)
    buckets = position_buckets(offsets, count, max_distance, bidirectional=side == "encoder")
    shape = len(buckets), config.num_heads
    return Weight(f"{side}.position_bias", shape, lambda: by_bucket.read()[buckets])


def position_buckets(
    offsets: npt.NDArray[np.int64], count: int, max_distance: int, bidirectional: bool
) -> npt.NDArray[np.int64]:
    """Return which of `count` buckets each `key position - query position` falls into.

    Short distances have a bucket each, and longer ones share buckets that widen logarithmically up
    to `max_distance`. If `bidirectional`, keys after the query use the second half of the buckets.
    This equals `T5Attention._relative_position_bucket` in transformers.
    """
    count = count // 2 if bidirectional else count
    distance = np.abs(offsets) if bidirectional else np.maximum(-offsets, 0)
    max_exact = count // 2
    # Each step rounds to float32 as in transformers, since some distances lie on a bucket's edge.
    ratio = np.maximum(distance, 1).astype(np.float32) / np.float32(max_exact)
    log_ratio = np.log(ratio, dtype=np.float64).astype(np.float32)
    fraction = log_ratio / np.float32(math.log(max_distance / max_exact))
    far_bucket = max_exact + (fraction * np.float32(count - max_exact)).astype(np.int64)
    bucket = np.where(distance < max_exact, distance, np.minimum(far_bucket, count - 1))
    first_bucket = np.where(bidirectional & (offsets > 0), count, 0)
    return np.asarray(first_bucket + bucket)
