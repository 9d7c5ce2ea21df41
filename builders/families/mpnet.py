"""MPNet, which is RoBERTa with a relative position bias like T5's, and no token types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.config import from_json, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bert
from onnxbake.builders.families.t5 import position_buckets
from onnxbake.graphs.description.encoder import Encoder
from onnxbake.graphs.description.transformer import Attention, Weight

_PADDING_ID, _BUCKETS, _MAX_DISTANCE = 1, 32, 128
"""transformers has these in its code, whatever config.json says."""

_NAMES = bert.WeightNames(
    query="attention.attn.q",
    key="attention.attn.k",
    value="attention.attn.v",
    output="attention.attn.o",
    attention_norm="attention.LayerNorm",
)


def describe(config_json: Mapping[str, Any], weights: Weights) -> Encoder:
    refuse_unless(config_json, relative_attention_num_buckets=_BUCKETS, is_decoder=False)
    config = from_json(bert.Config, config_json)
    encoder = bert.describe(config, weights, _NAMES, _PADDING_ID, has_token_types=False)
    heads = config.num_attention_heads
    by_bucket = weights.take("encoder.relative_attention_bias.weight", _BUCKETS, heads)
    offsets = np.arange(-_MAX_DISTANCE, _MAX_DISTANCE + 1)
    buckets = position_buckets(offsets, _BUCKETS, _MAX_DISTANCE, bidirectional=True)
    bias = Weight("position_bias", (len(buckets), heads), lambda: by_bucket.read()[buckets])
    blocks = [
        replace(block, mixer=replace(block.mixer, relative_bias=bias))
        for block in encoder.stack.blocks
        if isinstance(block.mixer, Attention)
    ]
    return replace(encoder, stack=replace(encoder.stack, blocks=blocks))
