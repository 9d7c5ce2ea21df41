"""Llama: a decoder with RMS norms, RoPE and a gated MLP. Most newer families derive from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

from onnxbake.builders.checkpoint.config import from_json, head_size
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families.layer_types import FULL, SLIDING
from onnxbake.builders.families.rotary import read_rotary
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    Mixer,
    Norm,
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
    sliding_window: int | None = None
    """It applies only to the layers whose type is `sliding_attention`."""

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


class Llama:
    """Describes one checkpoint. A subclass overrides the parts in which its family differs.

    A method's `name` is the start of the names of a layer's weights, and `number` that layer's.
    """

    config_class: ClassVar[type[Config]] = Config

    defaults: ClassVar[Mapping[str, Any]] = {}
    """The defaults of the family's class in transformers that differ from `config_class`'s."""

    ignored_keys: ClassVar[tuple[str, ...]] = ()
    """Keys of config.json that have no effect on this family in transformers."""

    final_norm: ClassVar = "norm"

    def __init__(self, config_json: Mapping[str, Any], weights: Weights) -> None:
        given = {key: value for key, value in config_json.items() if key not in self.ignored_keys}
        self.config_json, self.weights = {**self.defaults, **given}, weights
        self.config = from_json(self.config_class, self.config_json)
        self.width = self.config.hidden_size

    @classmethod
    def describe(cls, config_json: Mapping[str, Any], weights: Weights) -> Transformer:
        return cls(config_json, weights).transformer()

    def transformer(self) -> Transformer:
        config, weights = self.config, self.weights
        weights.rename(lambda name: name.removeprefix("model."))
        weights.ignore("*.rotary_emb.inv_freq")
        shape, tied = (config.vocab_size, self.width), config.tie_word_embeddings
        # A checkpoint with tied embeddings may store the matrix only under the head's name.
        embedding_names = ["embed_tokens.weight", _HEAD] if tied else ["embed_tokens.weight"]
        embedding = weights.take(weights.first_of(*embedding_names), *shape)
        layers = [(f"layers.{number}", number) for number in range(config.num_hidden_layers)]
        decoder = Stack(
            embedding=embedding,
            embedding_scale=self.embedding_scale(),
            blocks=[Block(self.mixer(name, n), self.feed_forward(name)) for name, n in layers],
            final_norm=self.norm(self.final_norm, self.width),
        )
        return Transformer(
            encoder=None,
            decoder=decoder,
            head=Linear(weights.tied(_HEAD, embedding) if tied else weights.take(_HEAD, *shape)),
            max_positions=self.max_positions,
        )

    @cached_property
    def max_positions(self) -> int:
        rotaries = filter(None, map(self.rotary, range(self.config.num_hidden_layers)))
        return max([self.config.max_position_embeddings, *(it.stretched_length for it in rotaries)])

    def embedding_scale(self) -> float:
        return 1.0

    def layer_types(self) -> list[str]:
        return [FULL] * self.config.num_hidden_layers

    def norm(self, name: str, width: int) -> Norm:
        return self.weights.rms_norm(name, width, self.config.rms_norm_eps)

    def mixer(self, name: str, number: int) -> Mixer:
        return self.attention(name, number)

    def attention(self, name: str, number: int) -> Attention:
        query, key, value, output = self.projections(f"{name}.self_attn")
        return Attention(
            norm=self.norm(f"{name}.input_layernorm", self.width),
            heads=self.config.heads,
            query=query,
            key=key,
            value=value,
            output=output,
            rotary=self.rotary(number),
            window=self.window(number),
        )

    def with_head_norms(self, part: Attention, name: str) -> Attention:
        """Add norms of the query and key heads, whose names have "q" or "k" in place of `{}`."""
        query_norm, key_norm = (self.norm(name.format(it), part.heads.size) for it in "qk")
        return replace(part, query_norm=query_norm, key_norm=key_norm)

    def projections(self, name: str) -> list[Linear]:
        """Return the query, key, value and output projections."""
        project = partial(self.weights.linear, bias=self.config.attention_bias)
        widths = self.projection_widths()
        inputs = [project(f"{name}.{it}_proj", self.width, widths[it]) for it in "qkv"]
        return [*inputs, project(f"{name}.o_proj", widths["q"], self.width)]

    def projection_widths(self) -> dict[str, int]:
        heads = self.config.heads
        key_width = heads.key_value_count * heads.size
        return {"q": heads.count * heads.size, "k": key_width, "v": key_width}

    def rotary(self, number: int) -> Rotary | None:
        config = self.config
        return read_rotary(self.config_json, config.heads.size, config.max_position_embeddings)

    def window(self, number: int) -> int | None:
        if self.layer_types()[number] != SLIDING:
            return None
        if (window := self.config.sliding_window) is None:
            raise BakeError(f"config.json has {SLIDING} layers, but no sliding_window: correct it")
        return window if window < self.max_positions else None

    def feed_forward(self, name: str) -> FeedForward:
        gate, up, down = self.mlp(f"{name}.mlp")
        norm = self.norm(f"{name}.post_attention_layernorm", self.width)
        return FeedForward(
            norm=norm, activation=self.config.hidden_act, gate=gate, up=up, down=down
        )

    def mlp(self, name: str) -> list[Linear]:
        """Return the gate, up and down projections."""
        dense = partial(self.weights.linear, bias=self.config.mlp_bias)
        width, inner = self.width, self.config.intermediate_size
        inputs = [dense(f"{name}.{it}_proj", width, inner) for it in ("gate", "up")]
        return [*inputs, dense(f"{name}.down_proj", inner, width)]
