"""GTE and Nomic BERT, which are BERT with RoPE and a gated MLP.

They differ in their biases, their defaults and the names of their weights. Both came out with code
of their own. That is never run: they are read as the classes in transformers 5 read them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bert
from onnxbake.builders.families.rotary import read_rotary, rope_setting
from onnxbake.graphs.description.encoder import Encoder
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    Stack,
)

_OLD_NAMES = {
    r"^(new|gte|nomic_bert)\.": "",
    r"^encoder\.layers?\.": "layers.",
    r"^emb_ln\.": "embeddings.LayerNorm.",
    r"\.(attention\.qkv_proj|attn\.Wqkv)\.": ".self_attn.qkv_proj.",
    r"\.(attention\.o_proj|attn\.out_proj)\.": ".self_attn.o_proj.",
    r"\.(attn_ln|norm1)\.": ".post_attention_layernorm.",
    r"\.(mlp_ln|norm2)\.": ".post_mlp_layernorm.",
    r"\.fc11\.": ".up_proj.",
    r"\.fc12\.": ".gate_proj.",
    r"\.fc2\.": ".down_proj.",
}
"""The names in the first checkpoints, which transformers also saves, and its own for each."""


@dataclass(frozen=True, kw_only=True)
class Config(bert.Config):
    type_vocab_size: int = 0
    head_dim: int = 0


def gte(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    refuse_unless(config_json, logn_attention_scale=False, layer_norm_type="layer_norm")
    refuse_unless(config_json, position_embedding_type="rope")
    defaults = {"max_position_embeddings": 8192, "type_vocab_size": 1, "rope_theta": 160000.0}
    return _describe({**defaults, **config_json}, weights, has_biases=True)


def nomic(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    """transformers passes over the keys that only the first code read, and so would go wrong."""
    defaults = {"max_position_embeddings": 2048, "type_vocab_size": 2, "rope_theta": 1000.0}
    given = {**defaults, "hidden_act": "silu", **config_json}
    refuse_unless(given, moe_every_n_layers=0, activation_function="swiglu", causal=False)
    refuse_unless(given, prenorm=False, parallel_block=False, use_rms_norm=False)
    refuse_unless(given, rotary_emb_fraction=1, rotary_emb_interleaved=False)
    refuse_unless(given, rotary_emb_base=rope_setting(given, "rope_theta"))
    refuse_unless(given, rotary_emb_scale_base=None)
    config = from_json(Config, given)
    refuse_unless(given, n_head=config.num_attention_heads)
    refuse_unless(given, layer_norm_epsilon=config.layer_norm_eps)
    return _describe(given, weights, has_biases=False)


def _describe(config_json: Mapping[str, Any], weights: Weights, has_biases: bool) -> Encoder:
    refuse_unless(config_json, is_causal=False, is_decoder=False)
    config = from_json(Config, config_json)
    weights.rename(_modern_name)
    weights.ignore("pooler.*", "cls.*", "lm_head.*", "*.position_ids", "*.inv_freq")
    width, inner, count = config.hidden_size, config.intermediate_size, config.num_attention_heads
    size = config.head_dim or head_size(width, count)
    norm = partial(weights.layer_norm, width=width, epsilon=config.layer_norm_eps)
    # Dynamic RoPE is the default one up to `max_position_embeddings`. No longer text is then read.
    aliases = {"dynamic": "default"}
    rotary = read_rotary(config_json, size, config.max_position_embeddings, aliases=aliases)

    def side_by_side(name: str, parts: list[str], outputs: int, bias: bool) -> list[Linear]:
        """Return the projections `parts`, be they stored apart or as the one called `name`."""
        if f"{name}.weight" in weights:
            return weights.linear(name, width, len(parts) * outputs, bias=bias).split(len(parts))
        owner = name.rpartition(".")[0]
        return [weights.linear(f"{owner}.{it}_proj", width, outputs, bias=bias) for it in parts]

    def block(name: str) -> Block:
        fused = f"{name}.self_attn.qkv_proj"
        query, key, value = side_by_side(fused, ["q", "k", "v"], count * size, has_biases)
        attention = Attention(
            norm=norm(f"{name}.post_attention_layernorm"),
            heads=Heads(count, count, size, scale=size**-0.5),
            query=query,
            key=key,
            value=value,
            output=weights.linear(f"{name}.self_attn.o_proj", count * size, width, bias=has_biases),
            rotary=rotary,
        )
        up, gate = side_by_side(f"{name}.mlp.up_gate_proj", ["up", "gate"], inner, bias=False)
        feed_forward = FeedForward(
            norm=norm(f"{name}.post_mlp_layernorm"),
            activation=config.hidden_act,
            gate=gate,
            up=up,
            down=weights.linear(f"{name}.mlp.down_proj", inner, width, bias=has_biases),
        )
        return Block(attention, feed_forward)

    types = None
    if type_count := config.type_vocab_size:
        types = weights.take("embeddings.token_type_embeddings.weight", type_count, width)
    stack = Stack(
        embedding=weights.take("embeddings.word_embeddings.weight", config.vocab_size, width),
        token_types=types,
        embedding_norm=norm("embeddings.LayerNorm"),
        blocks=[block(f"layers.{number}") for number in range(config.num_hidden_layers)],
        final_norm=None,
    )
    is_dynamic = "dynamic" in (rope_setting(config_json, key) for key in ("rope_type", "type"))
    is_dynamic |= bool(config_json.get("rotary_scaling_factor"))  # Its name in Nomic's own code.
    positions = config.max_position_embeddings
    return Encoder(stack=stack, max_positions=positions, extrapolates=not is_dynamic)


def _modern_name(name: str) -> str:
    for pattern, replacement in _OLD_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
