"""DeBERTa-v2 and v3, which are BERT with attention to the distance between two tokens."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxbake.builders.checkpoint.config import from_json, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bert
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Activation, Encoder, Pooler
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    Bypass,
    Floats,
    Linear,
    RelativePositions,
    Weight,
)
from onnxbake.tensors import as_list

_NAMES = bert.WeightNames(
    query="attention.self.query_proj",
    key="attention.self.key_proj",
    value="attention.self.value_proj",
)
_OFF_IF_NEGATIVE = ("max_relative_positions", "position_buckets")


@dataclass(frozen=True, kw_only=True)
class Config(bert.Config):
    """The keys of config.json that this family reads, beside `pos_att_type`. A size of 0 is off."""

    hidden_size: int = 1536
    num_hidden_layers: int = 24
    num_attention_heads: int = 24
    intermediate_size: int = 6144
    type_vocab_size: int = 0
    layer_norm_eps: float = 1e-7
    position_biased_input: bool = True
    relative_attention: bool = False
    max_relative_positions: int = 0
    position_buckets: int = 0
    share_att_key: bool = False
    norm_rel_ebd: str = "none"
    conv_kernel_size: int = 0
    conv_act: str = "tanh"
    pooler_hidden_act: str = "gelu"


class Deberta:
    """Describes one checkpoint."""

    def __init__(self, config_json: Mapping[str, Any], weights: Weights) -> None:
        self.config, self.weights = _config(config_json), weights
        self.width = width = self.config.hidden_size
        size = width // self.config.num_attention_heads
        refuse_unless(config_json, embedding_size=width, attention_head_size=size, conv_groups=1)
        self.terms = {"c2p", "p2c"}.intersection(_listed(config_json.get("pos_att_type")))
        """Whether a score has a term from content to position, and one from position to content."""

        self.reach = self.config.max_relative_positions or self.config.max_position_embeddings
        """The distance from which on all distances count as the same."""

        self.span = self.config.position_buckets or self.reach
        """How many distances have an embedding, in each direction."""

    @classmethod
    def describe(cls, config_json: Mapping[str, Any], weights: Weights) -> Encoder:
        return cls(config_json, weights).encoder()

    def encoder(self) -> Encoder:
        config = self.config
        self.weights.ignore("lm_predictions.*", "mask_predictions.*")  # From pretraining.
        self.weights.ignore("embeddings.position_embeddings.*", "*._weight", "encoder.LayerNorm.*")
        self.weights.ignore("encoder.rel_embeddings.weight")
        encoder = bert.describe(
            config,
            self.weights,
            _NAMES,
            has_token_types=config.type_vocab_size > 0,
            has_positions=config.position_biased_input,
        )
        blocks = [self.block(*each) for each in enumerate(encoder.stack.blocks)]
        stack = replace(encoder.stack, blocks=blocks, bypass=self.bypass())
        return replace(encoder, stack=stack, extrapolates=not config.position_biased_input)

    def block(self, number: int, block: Block) -> Block:
        part, name = block.mixer, f"encoder.layer.{number}.attention.self"
        assert isinstance(part, Attention)
        heads = replace(part.heads, scale=(part.heads.size * (1 + len(self.terms))) ** -0.5)

        def table(term: str, kind: str, shared: Linear) -> Weight | None:
            if term not in self.terms:
                return None
            if not self.config.share_att_key:
                shared = self.weights.linear(f"{name}.pos_{kind}_proj", self.width, self.width)
            return self.projected(shared, heads.count)

        relative = None
        if self.config.relative_attention and self.terms:
            keys, queries = table("c2p", "key", part.key), table("p2c", "query", part.query)
            relative = RelativePositions(self.rows, keys, queries)
        return replace(block, mixer=replace(part, heads=heads, relative_positions=relative))

    def projected(self, linear: Linear, head_count: int) -> Weight:
        """Return what `linear` makes of the distances' embeddings, which no text changes."""
        config, rows = self.config, 2 * self.span
        embeddings = self.weights.take("encoder.rel_embeddings.weight", rows, self.width)
        norm = None
        if "layer_norm" in _listed(config.norm_rel_ebd):
            norm = self.weights.layer_norm("encoder.LayerNorm", self.width, config.layer_norm_eps)

        def read() -> Floats:
            x = embeddings.read()
            if norm and norm.bias:
                x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + norm.epsilon)
                x = x * norm.weight.read() + norm.bias.read()
            assert linear.bias is not None
            x = x @ linear.weight.read().T + linear.bias.read()
            return x.reshape(rows, head_count, -1).transpose(1, 0, 2)

        shape = head_count, rows, self.width // head_count
        return Weight(f"{linear.weight.name}.of_distances", shape, read)

    @cached_property
    def rows(self) -> npt.NDArray[np.int64]:
        """The row of the embeddings for each offset from query to key. Far ones share a bucket."""
        distances = np.arange(self.reach, -self.reach - 1, -1)
        if buckets := self.config.position_buckets:
            exact = buckets // 2
            if buckets % 2 or not 1 < exact < self.reach - 1:
                cure = f"make it even, from 4 to {2 * self.reach - 4}"
                raise BakeError(f"position_buckets in config.json is {buckets}: {cure}")
            # These steps are in float32, so that a bucket ends exactly where transformers' does.
            logs = np.log(np.maximum(abs(distances), exact).astype(np.float32) / np.float32(exact))
            far = np.ceil(logs / logs[1] * np.float32(exact - 1)).astype(np.int64) + exact
            distances = np.where(abs(distances) <= exact, distances, np.sign(distances) * far)
        return np.clip(distances + self.span, 0, 2 * self.span - 1)

    def bypass(self) -> Bypass | None:
        """Of the published models, only the two of DeBERTa-v2 have this convolution."""
        config, width = self.config, self.width
        if not (size := config.conv_kernel_size):
            return None
        if size % 2 == 0:
            raise UnsupportedError(f"an even conv_kernel_size ({size}) in config.json")
        kernel = self.weights.take("encoder.conv.conv.weight", width, width, size)
        matrix = Weight(
            f"{kernel.name}.flat",
            (width, size * width),
            lambda: kernel.read().transpose(0, 2, 1).reshape(width, -1),
        )
        return Bypass(
            linear=Linear(matrix, self.weights.take("encoder.conv.conv.bias", width)),
            activation=config.conv_act,
            norm=self.weights.layer_norm("encoder.conv.LayerNorm", width, config.layer_norm_eps),
        )


def sequence_head(
    config_json: Mapping[str, Any], weights: Weights, width: int, labels: int
) -> Pooler:
    refuse_unless(config_json, pooler_hidden_size=width)
    dense = weights.linear("pooler.dense", width, width)
    activation = Activation(_config(config_json).pooler_hidden_act)
    return Pooler(["cls"], [dense, activation, weights.linear("classifier", width, labels)])


def _config(config_json: Mapping[str, Any]) -> Config:
    off = {key: 0 for key in _OFF_IF_NEGATIVE if config_json.get(key) == -1}
    return from_json(Config, {**config_json, **off})


def _listed(value: object) -> list[str]:
    """Read a list of names, which may be written as "p2c|c2p"."""
    if isinstance(value, str):
        return [name.strip() for name in value.lower().split("|")]
    return list(map(str, as_list(value or [])))
