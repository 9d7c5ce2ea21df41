"""LFM2, most of whose layers have a short convolution in place of attention."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from onnxbake.builders.checkpoint.config import integers
from onnxbake.builders.families import llama
from onnxbake.builders.families.layer_types import FULL, read_layer_types
from onnxbake.graphs.description.transformer import (
    Attention,
    Convolution,
    FeedForward,
    Mixer,
    Norm,
    ShortConvolution,
)

_CONVOLUTION = "conv"


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    attribute_map: ClassVar = {
        "block_ff_dim": "intermediate_size",
        "tie_embedding": "tie_word_embeddings",
    }
    intermediate_size: int = 12288
    num_key_value_heads: int = 8
    max_position_embeddings: int = 128000
    tie_word_embeddings: bool = True
    norm_eps: float = 1e-5
    conv_bias: bool = False
    conv_L_cache: int = 3
    block_multiple_of: int = 256
    block_ffn_dim_multiplier: float | None = 1.0
    block_auto_adjust_ff_dim: bool = True

    @property
    def inner_size(self) -> int:
        if not self.block_auto_adjust_ff_dim:
            return self.intermediate_size
        size = 2 * self.intermediate_size // 3
        if self.block_ffn_dim_multiplier is None:
            return size
        size = int(self.block_ffn_dim_multiplier * size)
        return size + -size % self.block_multiple_of


class Lfm2(llama.Llama):
    config_class = Config
    config: Config
    defaults: ClassVar = {"rope_theta": 1e6}
    final_norm = "embedding_norm"

    def layer_types(self) -> list[str]:
        numbers = [*range(self.config.num_hidden_layers)]
        full = integers(self.config_json, "full_attn_idxs", numbers)
        usual = [FULL if number in full else _CONVOLUTION for number in numbers]
        return read_layer_types(self.config_json, usual, (FULL, _CONVOLUTION))

    def norm(self, name: str, width: int) -> Norm:
        return self.weights.rms_norm(name, width, self.config.norm_eps)

    def mixer(self, name: str, number: int) -> Mixer:
        norm = self.norm(f"{name}.operator_norm", self.width)
        if self.layer_types()[number] == FULL:
            return self._attention(f"{name}.self_attn", number, norm)
        width, has_bias, take = self.width, self.config.conv_bias, self.weights.take
        kernel = take(f"{name}.conv.conv.weight", width, 1, self.config.conv_L_cache)
        bias = take(f"{name}.conv.conv.bias", width) if has_bias else None
        return ShortConvolution(
            norm=norm,
            input=self.weights.linear(f"{name}.conv.in_proj", width, 3 * width, bias=has_bias),
            convolution=Convolution(kernel, bias),
            output=self.weights.linear(f"{name}.conv.out_proj", width, width, bias=has_bias),
        )

    def _attention(self, name: str, number: int, norm: Norm) -> Attention:
        project, widths = partial(self.weights.linear, bias=False), self.projection_widths()
        query, key, value = (project(f"{name}.{it}_proj", self.width, widths[it]) for it in "qkv")
        attention = Attention(
            norm=norm,
            heads=self.config.heads,
            query=query,
            key=key,
            value=value,
            output=project(f"{name}.out_proj", widths["q"], self.width),
            rotary=self.rotary(number),
        )
        return self.with_head_norms(attention, f"{name}.{{}}_layernorm")

    def feed_forward(self, name: str) -> FeedForward:
        dense = partial(self.weights.linear, bias=False)
        width, inner = self.width, self.config.inner_size
        return FeedForward(
            norm=self.norm(f"{name}.ffn_norm", width),
            activation="silu",
            gate=dense(f"{name}.feed_forward.w1", width, inner),
            up=dense(f"{name}.feed_forward.w3", width, inner),
            down=dense(f"{name}.feed_forward.w2", inner, width),
        )
