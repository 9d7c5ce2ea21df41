"""Llama, and its variants Qwen2 and Qwen3: decoders with RMS norms, RoPE and a gated MLP."""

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
    Rotary,
    Stack,
    Transformer,
)

_HEAD = "lm_head.weight"


@dataclass(frozen=True, kw_only=True)
class Config:
    """The keys of config.json that this family reads. A default of 0 means "derive it"."""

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
        key_value_count = self.num_key_value_heads or count
        if count % key_value_count:
            raise UnsupportedError(
                f"num_key_value_heads={key_value_count} for {count} heads in config.json"
            )
        return Heads(count, key_value_count, size, scale=size**-0.5)


@dataclass(frozen=True)
class Variant:
    """How one family differs from Llama. Call it to describe a checkpoint."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The defaults of its config class that differ from those of `Config`."""

    ignored_keys: tuple[str, ...] = ()
    """Keys of config.json that have no effect on this family in transformers."""

    has_qkv_bias: bool = False
    has_qk_norm: bool = False

    def __call__(self, config_json: Mapping[str, Any], weights: Weights) -> Transformer:
        given = {key: value for key, value in config_json.items() if key not in self.ignored_keys}
        config = from_json(Config, {**self.defaults, **given})
        weights.rename(lambda name: name.removeprefix("model."))
        weights.ignore("*.rotary_emb.inv_freq")
        shape = config.vocab_size, config.hidden_size
        tied = config.tie_word_embeddings
        # A checkpoint with tied embeddings may store the matrix only under the head's name.
        embedding_names = ["embed_tokens.weight", _HEAD] if tied else ["embed_tokens.weight"]
        embedding = weights.take(weights.first_of(*embedding_names), *shape)
        rotary = read_rotary(config_json, config.heads.size, config.max_position_embeddings)
        blocks = (f"layers.{number}" for number in range(config.num_hidden_layers))
        decoder = Stack(
            embedding=embedding,
            blocks=[self._block(name, config, weights, rotary) for name in blocks],
            final_norm=weights.rms_norm("norm", config.hidden_size, config.rms_norm_eps),
        )
        return Transformer(
            encoder=None,
            decoder=decoder,
            head=Linear(weights.tied(_HEAD, embedding) if tied else weights.take(_HEAD, *shape)),
            max_positions=config.max_position_embeddings,
        )

    def _block(self, name: str, config: Config, weights: Weights, rotary: Rotary) -> Block:
        width, inner, heads = config.hidden_size, config.intermediate_size, config.heads
        query_width = heads.count * heads.size
        key_width = heads.key_value_count * heads.size
        norm = partial(weights.rms_norm, epsilon=config.rms_norm_eps)
        project = partial(weights.linear, bias=config.attention_bias or self.has_qkv_bias)
        dense = partial(weights.linear, bias=config.mlp_bias)
        attn = f"{name}.self_attn"
        attention = Attention(
            norm=norm(f"{name}.input_layernorm", width),
            heads=heads,
            query=project(f"{attn}.q_proj", width, query_width),
            key=project(f"{attn}.k_proj", width, key_width),
            value=project(f"{attn}.v_proj", width, key_width),
            output=weights.linear(f"{attn}.o_proj", query_width, width, bias=config.attention_bias),
            query_norm=norm(f"{attn}.q_norm", heads.size) if self.has_qk_norm else None,
            key_norm=norm(f"{attn}.k_norm", heads.size) if self.has_qk_norm else None,
            rotary=rotary,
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
    """The keys of config.json that decide whether any of Qwen's layers has a sliding window."""

    num_hidden_layers: int
    use_sliding_window: bool = False
    max_window_layers: int = 0
    """The number of layers with full attention that come before the first one with a window."""


def standardize_qwen(config_json: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the config with `sliding_window` set only if some layer really uses it.

    Qwen ignores that key unless `use_sliding_window` is set, and even then in its first
    `max_window_layers` layers.
    """
    config = from_json(_QwenWindow, {"max_window_layers": 28, **config_json})
    is_used = config.use_sliding_window and config.max_window_layers < config.num_hidden_layers
    window = config_json.get("sliding_window", 4096) if is_used else None
    return {**config_json, "sliding_window": window, "attention_chunk_size": None}


_QWEN = {"max_position_embeddings": 32768}

LLAMA = Variant()
QWEN2 = Variant(_QWEN, ("attention_bias", "mlp_bias"), has_qkv_bias=True)
QWEN3 = Variant(_QWEN | {"head_dim": 128}, ("mlp_bias",), has_qk_norm=True)
