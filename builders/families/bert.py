"""BERT, and its variants RoBERTa, XLM-RoBERTa and DistilBERT, with their classification heads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.graphs.description.encoder import Activation, Encoder, Head, Pooler
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    PositionTable,
    Stack,
    Weight,
)


@dataclass(frozen=True, kw_only=True)
class Config:
    """The keys of config.json that BERT and RoBERTa read. Only RoBERTa uses `pad_token_id`."""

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
    """The first fields of `Config` under DistilBERT's names. They must stay in the same order."""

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
class WeightNames:
    """The names of a block's weights in a checkpoint. The defaults are those of BERT."""

    block: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    feed_forward_norm: str = "output.LayerNorm"


_DISTIL_NAMES = WeightNames(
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


def bert(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    return describe(_config(config_json), weights, WeightNames())


def roberta(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    """Describe RoBERTa or XLM-RoBERTa, whose positions start after the padding token's id."""
    config = _config(config_json)
    return describe(config, weights, WeightNames(), padding_id=config.pad_token_id)


def distilbert(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    """Describe DistilBERT.

    `sinusoidal_pos_embds` needs no handling, because such a checkpoint stores its position table
    too.
    """
    refuse_unless(config_json, is_causal=False)
    values = vars(from_json(DistilConfig, config_json)).values()
    config = Config(**dict(zip((field.name for field in fields(Config)), values, strict=False)))
    return describe(config, weights, _DISTIL_NAMES, has_token_types=False)


def _config(config_json: Mapping[str, Any]) -> Config:
    refuse_unless(config_json, position_embedding_type="absolute", add_cross_attention=False)
    refuse_unless(config_json, is_decoder=False, is_causal=False)
    return from_json(Config, config_json)


def describe(
    config: Config,
    weights: Weights,
    names: WeightNames,
    padding_id: int | None = None,
    has_token_types: bool = True,
    has_positions: bool = True,
) -> Encoder:
    weights.rename(_modern_name)
    weights.ignore("pooler.*", "embeddings.position_ids", "embeddings.token_type_ids")
    weights.ignore("cls.*", "lm_head.*", "vocab_*")  # Heads left over from pretraining.
    width, inner = config.hidden_size, config.intermediate_size
    head_count = config.num_attention_heads
    size = head_size(width, head_count)
    norm = partial(weights.layer_norm, width=width, epsilon=config.layer_norm_eps)
    projection = partial(weights.linear, inputs=width, outputs=width)

    def block(name: str) -> Block:
        attention = Attention(
            norm=norm(f"{name}.{names.attention_norm}"),
            heads=Heads(head_count, head_count, size, scale=size**-0.5),
            query=projection(f"{name}.{names.query}"),
            key=projection(f"{name}.{names.key}"),
            value=projection(f"{name}.{names.value}"),
            output=projection(f"{name}.{names.output}"),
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
    positions = None
    if has_positions:
        table = embeddings("position", config.max_position_embeddings)
        positions = PositionTable(table, offset, padding_id)
    stack = Stack(
        embedding=embeddings("word", config.vocab_size),
        token_types=embeddings("token_type", config.type_vocab_size) if has_token_types else None,
        positions=positions,
        embedding_norm=norm("embeddings.LayerNorm"),
        blocks=[block(f"{names.block}.{number}") for number in range(config.num_hidden_layers)],
        final_norm=None,
    )
    return Encoder(stack=stack, max_positions=config.max_position_embeddings - offset)


def bert_head(_config: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Pooler:
    dense = weights.linear("pooler.dense", width, width)
    return Pooler(["cls"], [dense, Activation("tanh"), weights.linear("classifier", width, labels)])


def roberta_head(_config: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Pooler:
    dense = weights.linear("classifier.dense", width, width)
    output = weights.linear("classifier.out_proj", width, labels)
    return Pooler(["cls"], [dense, Activation("tanh"), output])


def distil_head(_config: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Pooler:
    dense = weights.linear("pre_classifier", width, width)
    return Pooler(["cls"], [dense, Activation("relu"), weights.linear("classifier", width, labels)])


def token_head(_config: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Head:
    return [weights.linear("classifier", width, labels)]


def _modern_name(name: str) -> str:
    """Drop the model's prefix, and rename the `gamma` and `beta` of old checkpoints' norms."""
    name = re.sub(r"^(bert|roberta|distilbert|mpnet|deberta)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
