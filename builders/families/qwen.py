"""Qwen2, which has biases on three projections, and Qwen3, which normalizes each head instead."""

from dataclasses import dataclass, replace
from typing import ClassVar

from onnxbake.builders.families import llama
from onnxbake.builders.families.layer_types import FULL, SLIDING, read_layer_types
from onnxbake.graphs.description.transformer import Attention, Linear


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    max_position_embeddings: int = 32768
    sliding_window: int | None = 4096
    use_sliding_window: bool = False
    max_window_layers: int = 0
    """The number of layers with full attention that come before the first one with a window."""


class _Qwen(llama.Llama):
    config_class = Config
    config: Config

    def layer_types(self) -> list[str]:
        config = self.config
        if not config.use_sliding_window or config.sliding_window is None:
            return read_layer_types(self.config_json, super().layer_types(), [FULL])
        numbers = range(config.num_hidden_layers)
        usual = [FULL if number < config.max_window_layers else SLIDING for number in numbers]
        return read_layer_types(self.config_json, usual)


class Qwen2(_Qwen):
    defaults: ClassVar = {"max_window_layers": 28}
    ignored_keys = ("attention_bias", "mlp_bias")

    def projections(self, name: str) -> list[Linear]:
        *inputs, output = super().projections(name)
        widths = self.projection_widths().items()
        biases = [self.weights.take(f"{name}.{it}_proj.bias", width) for it, width in widths]
        return [*(replace(it, bias=bias) for it, bias in zip(inputs, biases, strict=True)), output]


class Qwen3(_Qwen):
    defaults: ClassVar = {"max_window_layers": 28, "head_dim": 128}
    ignored_keys = ("mlp_bias",)

    def attention(self, name: str, number: int) -> Attention:
        return self.with_head_norms(super().attention(name, number), f"{name}.self_attn.{{}}_norm")
