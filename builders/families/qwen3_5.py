"""Qwen3.5, in which three layers of gated linear attention precede each one of gated attention."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from onnxbake.builders.families import llama
from onnxbake.builders.families.layer_types import FULL, full_at_every, read_layer_types
from onnxbake.builders.families.rotary import read_rotary
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import (
    Attention,
    Convolution,
    GatedDeltaNet,
    Linear,
    Mixer,
    Norm,
    Rotary,
    Transformer,
)

_LINEAR = "linear_attention"


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    num_key_value_heads: int = 4
    head_dim: int = 256
    max_position_embeddings: int = 32768
    full_attention_interval: int = 4
    linear_conv_kernel_dim: int = 4
    linear_key_head_dim: int = 128
    linear_value_head_dim: int = 128
    linear_num_key_heads: int = 16
    linear_num_value_heads: int = 32


class Qwen35(llama.Llama):
    config_class = Config
    config: Config
    defaults: ClassVar = {"partial_rotary_factor": 0.25}
    ignored_keys = ("mlp_bias",)

    def transformer(self) -> Transformer:
        # A text model that was loaded from a multimodal checkpoint is saved under its names.
        self.weights.rename(lambda name: name.removeprefix("model.language_model."))
        self.weights.ignore("mtp.*")  # The layers that predict further tokens in training.
        return super().transformer()

    def layer_types(self) -> list[str]:
        interval, count = self.config.full_attention_interval, self.config.num_hidden_layers
        usual = full_at_every(interval, count, _LINEAR)
        return read_layer_types(self.config_json, usual, (FULL, _LINEAR))

    def norm(self, name: str, width: int) -> Norm:
        return super().norm(name, width).plus_one()

    def rotary(self, number: int) -> Rotary:
        """Its multimodal RoPE has three positions for each token, which are equal in a text."""
        sizes = self.config.heads.size, self.config.max_position_embeddings
        return read_rotary(self.config_json, *sizes, may_be_partial=True)

    def mixer(self, name: str, number: int) -> Mixer:
        is_full = self.layer_types()[number] == FULL
        return self.attention(name, number) if is_full else self._linear_attention(name)

    def attention(self, name: str, number: int) -> Attention:
        """`q_proj` gives each head's query, and then its gate."""
        part, heads = super().attention(name, number), self.config.heads
        has_bias, width = self.config.attention_bias, 2 * heads.count * heads.size
        both = self.weights.linear(f"{name}.self_attn.q_proj", self.width, width, bias=has_bias)
        order = np.arange(width).reshape(heads.count, 2, -1).transpose(1, 0, 2).reshape(-1)
        query, gate = both.reordered(order).split(2)
        part = replace(part, query=query, gate=gate)
        return self.with_head_norms(part, f"{name}.self_attn.{{}}_norm")

    def _linear_attention(self, layer: str) -> GatedDeltaNet:
        config, take, name = self.config, self.weights.take, f"{layer}.linear_attn"
        key_heads, heads = config.linear_num_key_heads, config.linear_num_value_heads
        if heads % key_heads:
            cure = "make it a multiple of linear_num_key_heads"
            raise BakeError(f"linear_num_value_heads in config.json is {heads}: {cure}")
        value_width = heads * config.linear_value_head_dim
        channels = 2 * key_heads * config.linear_key_head_dim + value_width
        project = partial(self.weights.linear, bias=False)
        kernel = take(f"{name}.conv1d.weight", channels, 1, config.linear_conv_kernel_dim)
        time_step = take(f"{name}.in_proj_a.weight", heads, self.width)
        return GatedDeltaNet(
            norm=self.norm(f"{layer}.input_layernorm", self.width),
            key_heads=key_heads,
            value_heads=heads,
            key_size=config.linear_key_head_dim,
            value_size=config.linear_value_head_dim,
            query_key_value=project(f"{name}.in_proj_qkv", self.width, channels),
            convolution=Convolution(kernel),
            activation=config.hidden_act,
            beta=project(f"{name}.in_proj_b", self.width, heads),
            time_step=Linear(time_step, take(f"{name}.dt_bias", heads)),
            decay_rate=take(f"{name}.A_log", heads).changed("exp", np.exp),
            head_norm=super().norm(f"{name}.norm", config.linear_value_head_dim),
            gate=project(f"{name}.in_proj_z", self.width, value_width),
            output=project(f"{name}.out_proj", value_width, self.width),
        )
