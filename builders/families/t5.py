"""T5, T5 v1.1, Flan-T5 and mT5."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from onnxbake.builders.config import from_json
from onnxbake.builders.weights import Shape, Weights
from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.functions import arange, clip, maximum
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.layers import ACTIVATIONS, Layers
from onnxbake.graphs.model import CacheShape

_SHARED, _HEAD = "shared.weight", "lm_head.weight"
_EMBEDDINGS = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
_BIAS = "block.0.layer.0.SelfAttention.relative_attention_bias.weight"
_NEVER_USED = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"

_MT5_DEFAULTS = {
    "vocab_size": 250112,
    "d_ff": 1024,
    "num_layers": 8,
    "num_heads": 6,
    "feed_forward_proj": "gated-gelu",
    "scale_decoder_outputs": False,
}


@dataclass(frozen=True, kw_only=True)
class Config:
    vocab_size: int = 32128
    d_model: int = 512
    d_kv: int = 64
    d_ff: int = 2048
    num_heads: int = 8
    num_layers: int = 6
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    layer_norm_epsilon: float = 1e-6
    tie_word_embeddings: bool = True
    num_decoder_layers: int
    dense_act_fn: str
    is_gated_act: bool
    scale_decoder_outputs: bool

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        given = {key: value for key, value in config.items() if value is not None}
        given = (_MT5_DEFAULTS if config["model_type"] == "mt5" else {}) | given
        projection = str(given.get("feed_forward_proj", "relu"))
        activation = "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
        derived = {
            "num_decoder_layers": given.get("num_layers", cls.num_layers),
            "dense_act_fn": activation,
            "is_gated_act": projection.startswith("gated-"),
            "scale_decoder_outputs": given.get("tie_word_embeddings", True),
        }
        return from_json(cls, derived | given)


class T5:
    def __init__(self, raw_config: Mapping[str, Any], weights: Weights, layers: Layers) -> None:
        self.config = config = Config.read(raw_config)
        if config.dense_act_fn not in ACTIVATIONS:
            raise UnsupportedError(f"the activation {config.dense_act_fn} in config.json")
        if (
            not 2
            <= config.relative_attention_num_buckets // 2
            < config.relative_attention_max_distance
        ):
            raise UnsupportedError("a relative_attention_max_distance within half the buckets")
        self.weights, self.layers = weights, layers
        self.vocab_size = config.vocab_size
        self.cache_shape = CacheShape(config.num_decoder_layers, config.num_heads, config.d_kv)

        shared = next((name for name in (_SHARED, *_EMBEDDINGS, _HEAD) if name in weights), _SHARED)
        self.encoder_embedding, self.decoder_embedding = (
            weights.tied(n, shared) for n in _EMBEDDINGS
        )
        self.head = weights.tied(_HEAD, shared) if config.tie_word_embeddings else _HEAD
        weights.expect(self._shapes(), unused=[_SHARED, *_EMBEDDINGS, _HEAD, _NEVER_USED])

        self.norm = partial(layers.rms_norm, epsilon=config.layer_norm_epsilon)
        self.attend = partial(layers.attention, heads=config.num_heads, scale=1.0)

    @scope("encoder")
    def prefill(self, ids: Array) -> list[Array]:
        """Returns the mask, then each decoder layer's cross-attention key and value."""
        mask = self.layers.key_mask(ids >= 0)
        bias = self._encoder_bias(ids.size(1))
        x, update = self.layers.embedding(maximum(ids, 0), self.encoder_embedding), None
        for number in range(self.config.num_layers):
            with scope(f"block_{number}"):
                name = f"encoder.block.{number}.layer"
                x, normed = self.norm(x, update, f"{name}.0.layer_norm.weight")
                qkv = self._project(normed, f"{name}.0.SelfAttention", "qkv")
                attended, _ = self.attend(*qkv, mask=mask, bias=bias)
                update = self.layers.linear(attended, f"{name}.0.SelfAttention.o.weight")
                x, update = self._feed_forward(x, update, f"{name}.1")
        _, encoded = self.norm(x, update, "encoder.final_layer_norm.weight")

        memory = [mask]
        for number in range(self.config.num_decoder_layers):
            pair = self._project(encoded, f"decoder.block.{number}.layer.1.EncDecAttention", "kv")
            memory += [self.layers.split_heads(part, self.config.num_heads) for part in pair]
        return memory

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        mask, *cross = memory
        texts, inner = tokens.size(0), self.config.num_heads * self.config.d_kv
        time = cache[0].size(2)
        bias = self._bias("decoder", arange(time + 1) - time)[None, :, None]
        x, update = self.layers.embedding(tokens.reshape(-1, 1), self.decoder_embedding), None
        present: list[Array] = []
        for number in range(self.config.num_decoder_layers):
            with scope(f"block_{number}"):
                name, own = f"decoder.block.{number}.layer", slice(2 * number, 2 * number + 2)
                x, normed = self.norm(x, update, f"{name}.0.layer_norm.weight")
                qkv = self._project(normed, f"{name}.0.SelfAttention", "qkv")
                attended, longer = self.attend(*qkv, bias=bias, past=cache[own])
                present += longer
                update = self.layers.linear(attended, f"{name}.0.SelfAttention.o.weight")

                # A text's beams are so many queries, so its keys and values are not repeated.
                x, normed = self.norm(x, update, f"{name}.1.layer_norm.weight")
                query = self.layers.linear(normed, f"{name}.1.EncDecAttention.q.weight")
                attended, _ = self.attend(query.reshape(texts, -1, inner), *cross[own], mask=mask)
                attended = attended.reshape(-1, 1, inner)
                update = self.layers.linear(attended, f"{name}.1.EncDecAttention.o.weight")
                x, update = self._feed_forward(x, update, f"{name}.2")
        _, decoded = self.norm(x, update, "decoder.final_layer_norm.weight")
        if self.config.scale_decoder_outputs:
            decoded = decoded * self.config.d_model**-0.5
        return self.layers.head(decoded, self.head), present

    def _project(self, x: Array, name: str, parts: Sequence[str]) -> list[Array]:
        return [self.layers.linear(x, f"{name}.{part}.weight") for part in parts]

    def _feed_forward(self, x: Array, update: Array, name: str) -> tuple[Array, Array]:
        x, normed = self.norm(x, update, f"{name}.layer_norm.weight")
        hidden, *gate = self._project(normed, f"{name}.DenseReluDense", self._widening())
        hidden = ACTIVATIONS[self.config.dense_act_fn](hidden)
        hidden = hidden * gate[0] if gate else hidden
        return x, self.layers.linear(hidden, f"{name}.DenseReluDense.wo.weight")

    def _widening(self) -> list[str]:
        return ["wi_0", "wi_1"] if self.config.is_gated_act else ["wi"]

    def _bias(self, stack: str, offsets: Array) -> Array:
        """[heads, offsets]: the bias for a key that is so many positions after its query."""
        reach = self.config.relative_attention_max_distance
        count = self.config.relative_attention_num_buckets
        buckets = position_buckets(np.arange(-reach, reach + 1), count, reach, stack == "encoder")
        by_offset = constant(self.weights.read(f"{stack}.{_BIAS}")[buckets], name="position_bias")
        return by_offset[clip(offsets, -reach, reach) + reach].transpose(1, 0)

    def _encoder_bias(self, length: Array) -> Array:
        """[1, heads, length, length]. Each row is the one above, shifted, so copies suffice."""
        heads, span = self.config.num_heads, 2 * length
        rows = self._bias("encoder", arange(span + 1) - length)[:, None].expand(1, length, 1)
        shifted = rows.reshape(heads, -1)[:, : length * span].reshape(heads, length, span)
        return shifted[None, :, :, length:]

    def _shapes(self) -> dict[str, Shape]:
        config = self.config
        width, inner = config.d_model, config.num_heads * config.d_kv
        attention = {**dict.fromkeys("qkv", (inner, width)), "o": (width, inner)}
        dense = {
            **dict.fromkeys(self._widening(), (config.d_ff, width)),
            "wo": (width, config.d_ff),
        }
        matrices = {
            "SelfAttention": attention,
            "EncDecAttention": attention,
            "DenseReluDense": dense,
        }
        stacks = {
            "encoder": (config.num_layers, ["SelfAttention", "DenseReluDense"]),
            "decoder": (config.num_decoder_layers, list(matrices)),
        }
        embeddings = (self.encoder_embedding, self.decoder_embedding, self.head)
        shapes: dict[str, Shape] = dict.fromkeys(embeddings, (config.vocab_size, width))
        for stack, (blocks, kinds) in stacks.items():
            shapes[f"{stack}.{_BIAS}"] = (config.relative_attention_num_buckets, config.num_heads)
            shapes[f"{stack}.final_layer_norm.weight"] = (width,)
            for number, position in np.ndindex(blocks, len(kinds)):
                name, kind = f"{stack}.block.{number}.layer.{position}", kinds[position]
                shapes[f"{name}.layer_norm.weight"] = (width,)
                shapes |= {f"{name}.{kind}.{part}.weight": s for part, s in matrices[kind].items()}
        return shapes


def position_buckets(
    offsets: npt.NDArray[np.int64], count: int, reach: int, bidirectional: bool
) -> npt.NDArray[np.int64]:
    """Near distances have a bucket each. Farther ones share buckets of logarithmic width."""
    count = count // 2 if bidirectional else count
    distance = np.abs(offsets) if bidirectional else np.maximum(-offsets, 0)
    exact = count // 2
    # Float32 at each step, as in transformers: some distances lie on the edge of a bucket.
    ratio = np.maximum(distance, 1).astype(np.float32) / np.float32(exact)
    share = np.log(ratio, dtype=np.float64).astype(np.float32) / np.float32(math.log(reach / exact))
    shared = np.minimum(exact + (share * np.float32(count - exact)).astype(np.int64), count - 1)
    side = np.where(bidirectional & (offsets > 0), count, 0)
    return np.asarray(side + np.where(distance < exact, distance, shared))
