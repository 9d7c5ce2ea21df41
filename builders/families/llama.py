"""Llama, and the families that vary it: Qwen2 and Qwen3."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from onnxbake.builders.checkpoint.config import from_json, head_size
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families.rotary import read_rotary
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    Stack,
    Transformer,
)

_HEAD = "lm_head.weight"


@dataclass(frozen=True, kw_only=True)
class Config:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int = 0
    head_dim: int = 0
    hidden_act: str = "silu"
    max_position_embeddings: int = 2048
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False

    @property
    def heads(self) -> Heads:
        count = self.num_attention_heads
        size = self.head_dim or head_size(self.hidden_size, count)
        if count % (groups := self.num_key_value_heads or count):
            raise UnsupportedError(f"num_key_value_heads={groups} for {count} heads in config.json")
        return Heads(count, groups, size, scale=size**-0.5)


@dataclass(frozen=True)
class Variant:
    defaults: Mapping[str, Any] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    """Keys of config.json that have no effect on this family in transformers."""

    biases_projections: bool = False
    norms_heads: bool = False

    def __call__(self, raw: Mapping[str, Any], weights: Weights) -> Transformer:
        given = {key: value for key, value in raw.items() if key not in self.ignored}
        config = from_json(Config, {**self.defaults, **given})
        weights.rename(lambda name: name.removeprefix("model."))
        weights.ignore("*.rotary_emb.inv_freq")
        shape, tied = (config.vocab_size, config.hidden_size), config.tie_word_embeddings
        embedding = weights.take(weights.first_of("embed_tokens.weight", *[_HEAD] * tied), *shape)
        blocks = (f"layers.{number}" for number in range(config.num_hidden_layers))
        decoder = Stack(
            embedding=embedding,
            positions=read_rotary(raw, config.heads.size, config.max_position_embeddings),
            blocks=[self._block(name, config, weights) for name in blocks],
            final_norm=weights.rms_norm("norm", config.hidden_size, config.rms_norm_eps),
        )
        return Transformer(
            encoder=None,
            decoder=decoder,
            head=Linear(weights.tied(_HEAD, embedding) if tied else weights.take(_HEAD, *shape)),
            max_positions=config.max_position_embeddings,
        )

    def _block(self, name: str, config: Config, weights: Weights) -> Block:
        width, inner, heads = config.hidden_size, config.intermediate_size, config.heads
        queries, keys = heads.count * heads.size, heads.key_value_count * heads.size
        norm = partial(weights.rms_norm, epsilon=config.rms_norm_eps)
        project = partial(weights.linear, bias=config.attention_bias or self.biases_projections)
        own, dense = f"{name}.self_attn", partial(weights.linear, bias=config.mlp_bias)
        attention = Attention(
            norm=norm(f"{name}.input_layernorm", width),
            heads=heads,
            query=project(f"{own}.q_proj", width, queries),
            key=project(f"{own}.k_proj", width, keys),
            value=project(f"{own}.v_proj", width, keys),
            output=weights.linear(f"{own}.o_proj", queries, width, bias=config.attention_bias),
            query_norm=norm(f"{own}.q_norm", heads.size) if self.norms_heads else None,
            key_norm=norm(f"{own}.k_norm", heads.size) if self.norms_heads else None,
        )
        feed_forward = FeedForward(
            norm=norm(f"{name}.post_attention_layernorm", width),
            activation=config.hidden_act,
            gate=dense(f"{name}.mlp.gate_proj", width, inner),
            up=dense(f"{name}.mlp.up_proj", width, inner),
            down=dense(f"{name}.mlp.down_proj", inner, width),
        )
        return Block(attention, feed_forward)


@dataclass(frozen=True, kw_only=True)
class _QwenWindow:
    num_hidden_layers: int
    use_sliding_window: bool = False
    max_window_layers: int = 0
    """So many layers come before the first one with a window."""


def standardize_qwen(raw: Mapping[str, Any]) -> Mapping[str, Any]:
    """Qwen's `sliding_window` counts only under `use_sliding_window`, and only in later layers."""
    config = from_json(_QwenWindow, {"max_window_layers": 28, **raw})
    is_used = config.use_sliding_window and config.max_window_layers < config.num_hidden_layers
    window = raw.get("sliding_window", 4096) if is_used else None
    return {**raw, "sliding_window": window, "attention_chunk_size": None}


_QWEN = {"max_position_embeddings": 32768}

LLAMA = Variant()
QWEN2 = Variant(_QWEN, ("attention_bias", "mlp_bias"), biases_projections=True)
QWEN3 = Variant(_QWEN | {"head_dim": 128}, ("mlp_bias",), norms_heads=True)
