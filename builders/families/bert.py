"""BERT, and the families that vary it: RoBERTa, XLM-RoBERTa and DistilBERT. They find answers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    PositionTable,
    SpanModel,
    Stack,
    Weight,
)


@dataclass(frozen=True, kw_only=True)
class Config:
    vocab_size: int
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    pad_token_id: int = 1


@dataclass(frozen=True, kw_only=True)
class DistilConfig:
    """The first fields of `Config`, under DistilBERT's names."""

    attribute_map: ClassVar = {
        "hidden_size": "dim",
        "num_attention_heads": "n_heads",
        "num_hidden_layers": "n_layers",
    }

    vocab_size: int
    dim: int = 768
    n_layers: int = 6
    n_heads: int = 12
    hidden_dim: int = 3072
    activation: str = "gelu"
    max_position_embeddings: int = 512


@dataclass(frozen=True)
class Names:
    """Of a block's weights."""

    block: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    feed_forward_norm: str = "output.LayerNorm"


_DISTIL_NAMES = Names(
    block="transformer.layer",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    output="attention.out_lin",
    attention_norm="sa_layer_norm",
    up="ffn.lin1",
    down="ffn.lin2",
    feed_forward_norm="output_layer_norm",
)


def bert(raw: Mapping[str, Any], weights: Weights) -> SpanModel:
    return _describe(_config(raw), weights, Names())


def roberta(raw: Mapping[str, Any], weights: Weights) -> SpanModel:
    config = _config(raw)
    return _describe(config, weights, Names(), padding_id=config.pad_token_id)


def distilbert(raw: Mapping[str, Any], weights: Weights) -> SpanModel:
    """A checkpoint holds its position table, also under `sinusoidal_pos_embds`."""
    refuse_unless(raw, is_causal=False)
    values = vars(from_json(DistilConfig, raw)).values()
    config = Config(**dict(zip((field.name for field in fields(Config)), values, strict=False)))
    return _describe(config, weights, _DISTIL_NAMES, has_token_types=False)


def _config(raw: Mapping[str, Any]) -> Config:
    refuse_unless(raw, position_embedding_type="absolute", add_cross_attention=False)
    refuse_unless(raw, is_decoder=False, is_causal=False)
    return from_json(Config, raw)


def _describe(
    config: Config,
    weights: Weights,
    names: Names,
    padding_id: int | None = None,
    has_token_types: bool = True,
) -> SpanModel:
    weights.rename(_modern_name)
    weights.ignore("pooler.*", "embeddings.position_ids", "embeddings.token_type_ids")
    weights.ignore("cls.*", "lm_head.*", "vocab_*")  # Heads that are left from pretraining.
    width, inner, count = config.hidden_size, config.intermediate_size, config.num_attention_heads
    size = head_size(width, count)
    norm = partial(weights.layer_norm, width=width, epsilon=config.layer_norm_eps)
    square = partial(weights.linear, inputs=width, outputs=width)

    def block(name: str) -> Block:
        attention = Attention(
            norm=norm(f"{name}.{names.attention_norm}"),
            heads=Heads(count, count, size, scale=size**-0.5),
            query=square(f"{name}.{names.query}"),
            key=square(f"{name}.{names.key}"),
            value=square(f"{name}.{names.value}"),
            output=square(f"{name}.{names.output}"),
        )
        feed_forward = FeedForward(
            norm=norm(f"{name}.{names.feed_forward_norm}"),
            activation=config.hidden_act,
            up=weights.linear(f"{name}.{names.up}", width, inner),
            down=weights.linear(f"{name}.{names.down}", inner, width),
        )
        return Block(attention, feed_forward)

    def embeddings(kind: str, rows: int) -> Weight:
        return weights.take(f"embeddings.{kind}_embeddings.weight", rows, width)

    offset = 0 if padding_id is None else padding_id + 1
    positions = embeddings("position", config.max_position_embeddings)
    encoder = Stack(
        embedding=embeddings("word", config.vocab_size),
        token_types=embeddings("token_type", config.type_vocab_size) if has_token_types else None,
        positions=PositionTable(positions, offset, padding_id),
        embedding_norm=norm("embeddings.LayerNorm"),
        blocks=[block(f"{names.block}.{number}") for number in range(config.num_hidden_layers)],
        final_norm=None,
    )
    head = weights.linear("qa_outputs", width, 2)
    return SpanModel(encoder, head, max_positions=config.max_position_embeddings - offset)


def _modern_name(name: str) -> str:
    name = re.sub(r"^(bert|roberta|distilbert)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
