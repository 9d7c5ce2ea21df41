"""BART, and its variants mBART, Pegasus, Marian and NLLB.

They have the same weight names, and differ in their position embeddings and in where the norms go.
BART can also classify, with a head on its decoder's last state.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.graphs.description.encoder import Activation, Decoder, Encoder, Pooler
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Floats,
    Heads,
    Linear,
    PositionTable,
    Stack,
    Transformer,
    Weight,
)

_HEAD, _BIAS = "lm_head.weight", "final_logits_bias"
_EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
EPSILON = 1e-5


@dataclass(frozen=True, kw_only=True)
class Config:
    """The keys of config.json that this family reads, with BART's defaults."""

    attribute_map: ClassVar = {
        "hidden_size": "d_model",
        "num_attention_heads": "encoder_attention_heads",
        "num_hidden_layers": "encoder_layers",
    }

    vocab_size: int
    decoder_vocab_size: int = 0
    d_model: int = 1024
    encoder_layers: int = 12
    decoder_layers: int = 12
    encoder_attention_heads: int = 16
    decoder_attention_heads: int = 16
    encoder_ffn_dim: int = 4096
    decoder_ffn_dim: int = 4096
    max_position_embeddings: int = 1024
    activation_function: str = "gelu"
    scale_embedding: bool = False
    tie_word_embeddings: bool = True
    share_encoder_decoder_embeddings: bool = True
    pad_token_id: int = 1


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    """The further keys that `BartForSequenceClassification` reads."""

    decoder_start_token_id: int = 2
    eos_token_id: int = 2


@dataclass(frozen=True)
class Variant:
    """How one family differs from the others here. Call it to describe a checkpoint."""

    positions: Callable[[str, Config, Weights], PositionTable]
    """Makes a stack's position table, given the name that it has in a checkpoint."""

    pre_norm: bool
    has_embedding_norm: bool
    may_have_two_vocabularies: bool = False
    has_logits_bias: bool = True

    def __call__(self, config_json: Mapping[str, Any], weights: Weights) -> Transformer:
        if not self.may_have_two_vocabularies:
            config_json = {**config_json, "share_encoder_decoder_embeddings": True}
        config = from_json(Config, config_json)
        weights.rename(lambda name: name.removeprefix("model."))
        weights.ignore("*coder.version", "*.embed_positions.*")
        source, target = _embeddings(config, weights)
        tied = config.tie_word_embeddings
        head = weights.tied(_HEAD, target) if tied else weights.take(_HEAD, *target.shape)
        weights.ignore(_BIAS)
        has_bias = self.has_logits_bias and _BIAS in weights
        bias = weights.logits_bias(_BIAS, target.shape[0]) if has_bias else None
        return Transformer(
            encoder=self._stack("encoder", source, config, weights),
            decoder=self._stack("decoder", target, config, weights),
            head=Linear(head, bias),
            max_positions=config.max_position_embeddings,
        )

    def _stack(self, side: str, embedding: Weight, config: Config, weights: Weights) -> Stack:
        """Describe the encoder or the decoder. `side` is "encoder" or "decoder"."""
        width = config.d_model
        norm = partial(weights.layer_norm, width=width, epsilon=EPSILON)
        return Stack(
            embedding=embedding,
            embedding_scale=math.sqrt(width) if config.scale_embedding else 1.0,
            embedding_norm=norm(f"{side}.layernorm_embedding") if self.has_embedding_norm else None,
            positions=self.positions(f"{side}.embed_positions.weight", config, weights),
            blocks=blocks(side, config, weights),
            final_norm=norm(f"{side}.layer_norm") if self.pre_norm else None,
        )


def blocks(side: str, config: Config, weights: Weights, has_key_bias: bool = True) -> list[Block]:
    """Describe the blocks of the encoder or the decoder. `side` is "encoder" or "decoder"."""
    width = config.d_model
    layers = getattr(config, f"{side}_layers")
    head_count = getattr(config, f"{side}_attention_heads")
    inner = getattr(config, f"{side}_ffn_dim")
    size = head_size(width, head_count)
    norm = partial(weights.layer_norm, width=width, epsilon=EPSILON)
    projection = partial(weights.linear, inputs=width, outputs=width)

    def attention(name: str) -> Attention:
        return Attention(
            norm=norm(f"{name}_layer_norm"),
            heads=Heads(head_count, head_count, size, scale=size**-0.5),
            query=projection(f"{name}.q_proj"),
            key=projection(f"{name}.k_proj", bias=has_key_bias),
            value=projection(f"{name}.v_proj"),
            output=projection(f"{name}.out_proj"),
        )

    def block(name: str) -> Block:
        feed_forward = FeedForward(
            norm=norm(f"{name}.final_layer_norm"),
            activation=config.activation_function,
            up=weights.linear(f"{name}.fc1", width, inner),
            down=weights.linear(f"{name}.fc2", inner, width),
        )
        cross_attention = attention(f"{name}.encoder_attn") if side == "decoder" else None
        return Block(attention(f"{name}.self_attn"), feed_forward, cross_attention)

    return [block(f"{side}.layers.{number}") for number in range(layers)]


def _embeddings(config: Config, weights: Weights) -> tuple[Weight, Weight]:
    """Return the encoder's and the decoder's embeddings. Only Marian can have two vocabularies."""
    _, source, target = _EMBEDDINGS
    shape = config.vocab_size, config.d_model
    if config.share_encoder_decoder_embeddings:
        shared = weights.take(weights.first_of(*_EMBEDDINGS, _HEAD), *shape)
        return weights.tied(source, shared), weights.tied(target, shared)
    target_shape = config.decoder_vocab_size or config.vocab_size, config.d_model
    source_embedding = weights.take(source, *shape)
    target_embedding = weights.take(weights.first_of(target, _HEAD), *target_shape)
    return source_embedding, target_embedding


def _learned(name: str, config: Config, weights: Weights) -> PositionTable:
    """BART's learned positions, of which the first is in row 2 of the table."""
    table = weights.take(name, config.max_position_embeddings + 2, config.d_model)
    return PositionTable(table, offset=2)


def _sinusoidal(name: str, config: Config, weights: Weights) -> PositionTable:
    """The sinusoidal positions of Marian and Pegasus.

    As in transformers, the table is computed only if the checkpoint does not have one.
    """
    length, width = shape = config.max_position_embeddings, config.d_model

    def table() -> Floats:
        angles = np.arange(length)[:, None] / 10000 ** (np.arange(width) // 2 * 2 / width)
        return np.hstack([np.sin(angles[:, 0::2]), np.cos(angles[:, 1::2])]).astype(np.float32)

    if name in weights:
        return PositionTable(weights.take(name, *shape))
    return PositionTable(Weight("sinusoids", shape, table))


def _fairseq_sinusoidal(_name: str, config: Config, _weights: Weights) -> PositionTable:
    """NLLB's sinusoidal positions, which start after the row of the padding token.

    Each step is computed in float32, so that the values round as they do in transformers.
    """
    offset = config.pad_token_id + 1
    half = config.d_model // 2
    shape = config.max_position_embeddings + offset, config.d_model

    def table() -> Floats:
        frequencies = np.exp(np.arange(half, dtype=np.float32) * -(math.log(10000) / (half - 1)))
        angles = np.arange(shape[0], dtype=np.float32)[:, None] * frequencies
        sinusoids = np.zeros(shape, np.float32)
        sinusoids[:, : 2 * half] = np.hstack([np.sin(angles), np.cos(angles)])
        sinusoids[config.pad_token_id] = 0
        return sinusoids

    return PositionTable(Weight("sinusoids", shape, table), offset, config.pad_token_id)


BART = Variant(_learned, pre_norm=False, has_embedding_norm=True)
MBART = Variant(_learned, pre_norm=True, has_embedding_norm=True)
MARIAN = Variant(
    _sinusoidal, pre_norm=False, has_embedding_norm=False, may_have_two_vocabularies=True
)
PEGASUS = Variant(_sinusoidal, pre_norm=True, has_embedding_norm=False)


def nllb(config_json: Mapping[str, Any], weights: Weights) -> Transformer:
    """Describe NLLB or M2M100, whose config class has other defaults than BART's."""
    variant = Variant(
        _fairseq_sinusoidal, pre_norm=True, has_embedding_norm=False, has_logits_bias=False
    )
    return variant({"activation_function": "relu", "scale_embedding": True, **config_json}, weights)


def classifier(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    """Describe BART without its output layer. Taken as tied, that need not have weights."""
    refuse_unless(config_json, is_causal=None, tie_encoder_decoder=False)
    config = from_json(ClassifierConfig, config_json)
    model = BART({**config_json, "tie_word_embeddings": True}, weights)
    assert model.encoder is not None and model.max_positions is not None
    return Encoder(
        stack=model.encoder,
        decoder=Decoder(stack=model.decoder, start_token_id=config.decoder_start_token_id),
        max_positions=model.max_positions,
        last_token_id=config.eos_token_id,
    )


def sequence_head(_config: Mapping[str, Any], weights: Weights, width: int, labels: int) -> Pooler:
    dense = weights.linear("classification_head.dense", width, width)
    output = weights.linear("classification_head.out_proj", width, labels)
    return Pooler(["lasttoken"], [dense, Activation("tanh"), output])
