"""Granite, which is Llama with multipliers. Those inside a block are folded into its weights."""

from dataclasses import dataclass, replace

from onnxbake.builders.families import llama
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Attention, FeedForward, Transformer


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    embedding_multiplier: float = 1.0
    attention_multiplier: float = 1.0
    residual_multiplier: float = 1.0
    logits_scaling: float = 1.0


class Granite(llama.Llama):
    config_class = Config
    config: Config

    def transformer(self) -> Transformer:
        if self.config.logits_scaling == 0:
            raise BakeError("logits_scaling in config.json must not be 0: correct it")
        return replace(super().transformer(), output_scale=1 / self.config.logits_scaling)

    def embedding_scale(self) -> float:
        return self.config.embedding_multiplier

    def attention(self, name: str, number: int) -> Attention:
        part = super().attention(name, number)
        heads = replace(part.heads, scale=self.config.attention_multiplier)
        return replace(
            part, heads=heads, output=part.output.scaled(self.config.residual_multiplier)
        )

    def feed_forward(self, name: str) -> FeedForward:
        part = super().feed_forward(name)
        return replace(part, down=part.down.scaled(self.config.residual_multiplier))
