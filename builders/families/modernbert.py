"""ModernBERT: a pre-norm encoder with RoPE and a gated MLP, most of whose layers have a window."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families.layer_types import FULL, SLIDING, read_layer_types
from onnxbake.builders.families.rotary import of_layer_type, read_rotary
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Activation, Encoder, Head, Pooler
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Norm,
    Rotary,
    Stack,
    Weight,
)


@dataclass(frozen=True, kw_only=True)
class Config:
    """The keys of config.json that this family reads."""

    vocab_size: int
    hidden_size: int = 768
    intermediate_size: int = 1152
    num_hidden_layers: int = 22
    num_attention_heads: int = 12
    hidden_activation: str = "gelu"
    max_position_embeddings: int = 8192
    norm_eps: float = 1e-5
    norm_bias: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    local_attention: int = 128
    """The width of a local layer's window, half of which is on each side of a token."""

    global_attn_every_n_layers: int = 3
    global_rope_theta: float = 160000.0
    local_rope_theta: float = 10000.0
    classifier_pooling: str = "cls"
    classifier_bias: bool = False
    classifier_activation: str = "gelu"


def describe(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    refuse_unless(config_json, is_causal=False, is_decoder=False)
    config = from_json(Config, config_json)
    weights.rename(lambda name: name.removeprefix("model."))
    weights.ignore("head.*", "decoder.*")  # Heads left over from pretraining.
    width, inner = config.hidden_size, config.intermediate_size
    size = head_size(width, config.num_attention_heads)
    refuse_unless(config_json, head_dim=size, sliding_window=config.local_attention // 2)
    # Only transformers 4 takes this key as another name of `global_rope_theta`.
    refuse_unless(config_json, rope_theta=config.global_rope_theta)
    heads = Heads(config.num_attention_heads, config.num_attention_heads, size, scale=size**-0.5)
    rotaries = {kind: _rotary(config_json, config, kind, size) for kind in (FULL, SLIDING)}

    def block(number: int, kind: str) -> Block:
        name = f"layers.{number}"
        fused = weights.linear(f"{name}.attn.Wqkv", width, 3 * width, bias=config.attention_bias)
        query, key, value = fused.split(3)
        attention = Attention(
            norm=_norm(f"{name}.attn_norm", config, weights) if number else None,
            heads=heads,
            query=query,
            key=key,
            value=value,
            output=weights.linear(f"{name}.attn.Wo", width, width, bias=config.attention_bias),
            rotary=rotaries[kind],
            window=config.local_attention // 2 + 1 if kind == SLIDING else None,
        )
        gate, up = weights.linear(f"{name}.mlp.Wi", width, 2 * inner, bias=config.mlp_bias).split(2)
        feed_forward = FeedForward(
            norm=_norm(f"{name}.mlp_norm", config, weights),
            activation=config.hidden_activation,
            gate=gate,
            up=up,
            down=weights.linear(f"{name}.mlp.Wo", inner, width, bias=config.mlp_bias),
        )
        return Block(attention, feed_forward)

    stack = Stack(
        embedding=weights.take("embeddings.tok_embeddings.weight", config.vocab_size, width),
        embedding_norm=_norm("embeddings.norm", config, weights),
        blocks=[block(*each) for each in enumerate(_layer_types(config_json, config))],
        final_norm=_norm("final_norm", config, weights),
    )
    return Encoder(stack=stack, max_positions=config.max_position_embeddings)


def sequence_head(
    config_json: Mapping[str, Any], weights: Weights, width: int, labels: int
) -> Pooler:
    pooling = from_json(Config, config_json).classifier_pooling
    if pooling not in ("cls", "mean"):
        raise UnsupportedError(f"classifier_pooling={pooling} in config.json")
    head = token_head(config_json, weights, width, labels)
    return Pooler(["cls" if pooling == "cls" else "mean"], head)


def token_head(config_json: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Head:
    config = from_json(Config, config_json)
    return [
        weights.linear("head.dense", width, width, bias=config.classifier_bias),
        Activation(config.classifier_activation),
        _norm("head.norm", config, weights),
        weights.linear("classifier", width, labels),
    ]


def _norm(name: str, config: Config, weights: Weights) -> Norm:
    """Return a layer normalization. One that has no bias gets zeros, as it is no RMS norm."""
    width = config.hidden_size
    bias = weights.take(f"{name}.bias", width) if config.norm_bias else Weight.full((width,), 0)
    return Norm(weights.take(f"{name}.weight", width), bias, config.norm_eps)


def _layer_types(config_json: Mapping[str, Any], config: Config) -> list[str]:
    count, every = config.num_hidden_layers, config.global_attn_every_n_layers
    return read_layer_types(config_json, [SLIDING if n % every else FULL for n in range(count)])


def _rotary(config_json: Mapping[str, Any], config: Config, kind: str, size: int) -> Rotary:
    """transformers 4 saves a base for each kind of layer, and transformers 5 all RoPE settings."""
    theta = config.global_rope_theta if kind == FULL else config.local_rope_theta
    settings = of_layer_type({**config_json, "rope_theta": theta}, kind)
    return read_rotary(settings, size, config.max_position_embeddings)
