"""Mistral, which is Llama with a sliding window. In Ministral, only some layers have it."""

from typing import ClassVar

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.builders.families.layer_types import FULL, SLIDING, read_layer_types
from onnxbake.builders.families.llama import Llama


class Mistral(Llama):
    defaults: ClassVar = {
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
        "sliding_window": 4096,
    }
    ignored_keys = ("attention_bias", "mlp_bias")

    def layer_types(self) -> list[str]:
        refuse_unless(self.config_json, attention_chunk_size=None)
        kind = FULL if self.config.sliding_window is None else SLIDING
        return read_layer_types(self.config_json, [kind] * self.config.num_hidden_layers)
