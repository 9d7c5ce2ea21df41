"""Gemma 2 and Gemma 3, which mix local and global layers, and normalize each sublayer twice.

EmbeddingGemma is Gemma 3 with `use_bidirectional_attention`.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.builders.families import llama
from onnxbake.builders.families.layer_types import SLIDING, full_at_every, read_layer_types
from onnxbake.builders.families.rotary import of_layer_type, read_rotary
from onnxbake.graphs.description.transformer import (
    Attention,
    FeedForward,
    Norm,
    Rotary,
    Transformer,
)


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    """The config of a multimodal checkpoint leaves out the keys that have their defaults."""

    vocab_size: int = 256000
    hidden_size: int = 2304
    intermediate_size: int = 9216
    num_hidden_layers: int = 26
    num_attention_heads: int = 8
    num_key_value_heads: int = 4
    head_dim: int = 256
    hidden_activation: str = "gelu_pytorch_tanh"
    max_position_embeddings: int = 8192
    tie_word_embeddings: bool = True
    query_pre_attn_scalar: float = 256
    sliding_window: int | None = 4096
    sliding_window_pattern: int = 2
    final_logit_softcapping: float | None = None
    attn_logit_softcapping: float | None = None


class _Gemma(llama.Llama):
    config_class = Config
    config: Config

    def transformer(self) -> Transformer:
        refuse_unless(self.config_json, use_bidirectional_attention=False)
        return replace(super().transformer(), logits_soft_cap=self.config.final_logit_softcapping)

    def embedding_scale(self) -> float:
        return float(self.width**0.5)

    def layer_types(self) -> list[str]:
        interval, count = self.config.sliding_window_pattern, self.config.num_hidden_layers
        return read_layer_types(self.config_json, full_at_every(interval, count, SLIDING))

    def norm(self, name: str, width: int) -> Norm:
        return super().norm(name, width).plus_one()

    def attention(self, name: str, number: int) -> Attention:
        return replace(
            super().attention(name, number),
            heads=replace(self.config.heads, scale=self.config.query_pre_attn_scalar**-0.5),
            soft_cap=self.config.attn_logit_softcapping,
            output_norm=self.norm(f"{name}.post_attention_layernorm", self.width),
        )

    def feed_forward(self, name: str) -> FeedForward:
        return replace(
            super().feed_forward(name),
            norm=self.norm(f"{name}.pre_feedforward_layernorm", self.width),
            activation=self.config.hidden_activation,
            output_norm=self.norm(f"{name}.post_feedforward_layernorm", self.width),
        )


class Gemma2(_Gemma):
    defaults: ClassVar = {"final_logit_softcapping": 30, "attn_logit_softcapping": 50}
    ignored_keys = ("mlp_bias", "sliding_window_pattern")


class Gemma3(_Gemma):
    """It normalizes each head instead of capping the scores, and has two bases for RoPE."""

    defaults: ClassVar = {
        "vocab_size": 262208,
        "max_position_embeddings": 131072,
        "sliding_window_pattern": 6,
        "rope_theta": 1e6,
        "rope_local_base_freq": 1e4,
    }
    ignored_keys: ClassVar[tuple[str, ...]] = ("mlp_bias", "attn_logit_softcapping")

    def attention(self, name: str, number: int) -> Attention:
        return self.with_head_norms(super().attention(name, number), f"{name}.self_attn.{{}}_norm")

    def rotary(self, number: int) -> Rotary:
        given, kind = self.config_json, self.layer_types()[number]
        if kind == SLIDING:
            given = given | {"rope_theta": given["rope_local_base_freq"], "rope_scaling": None}
        sizes = self.config.heads.size, self.config.max_position_embeddings
        return read_rotary(of_layer_type(given, kind), *sizes)


class EmbeddingGemma(Gemma3):
    """A token sees both ways, so half of a window lies on each side of it."""

    ignored_keys = (*Gemma3.ignored_keys, "use_bidirectional_attention")

    def window(self, number: int) -> int | None:
        if (width := self.config.sliding_window) and self.layer_types()[number] == SLIDING:
            return width // 2 + 1
        return super().window(number)
