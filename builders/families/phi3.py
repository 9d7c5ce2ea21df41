"""Phi-3 and Phi-4-mini, which store projections side by side, and may rotate part of each head."""

from itertools import accumulate, pairwise
from typing import ClassVar

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.builders.families.layer_types import FULL, SLIDING
from onnxbake.builders.families.llama import Llama
from onnxbake.builders.families.rotary import read_rotary
from onnxbake.graphs.description.transformer import Linear, Rotary


class Phi3(Llama):
    defaults: ClassVar = {
        "max_position_embeddings": 4096,
        "original_max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
    }

    def layer_types(self) -> list[str]:
        refuse_unless(self.config_json, layer_types=None, attention_chunk_size=None)
        kind = FULL if self.config.sliding_window is None else SLIDING
        return [kind] * self.config.num_hidden_layers

    def projections(self, name: str) -> list[Linear]:
        widths = [*self.projection_widths().values()]
        fused = self.weights.take(f"{name}.qkv_proj.weight", sum(widths), self.width)
        inputs = (Linear(fused.rows(*it)) for it in pairwise(accumulate(widths, initial=0)))
        return [*inputs, self.weights.linear(f"{name}.o_proj", widths[0], self.width, bias=False)]

    def mlp(self, name: str) -> list[Linear]:
        width, inner = self.width, self.config.intermediate_size
        gate_up = self.weights.linear(f"{name}.gate_up_proj", width, 2 * inner, bias=False)
        return [
            *gate_up.split(2),
            self.weights.linear(f"{name}.down_proj", inner, width, bias=False),
        ]

    def rotary(self, number: int) -> Rotary:
        """The first checkpoints have two other names for LongRoPE."""
        sizes = self.config.heads.size, self.config.max_position_embeddings
        aliases = {"su": "longrope", "yarn": "longrope"}
        return read_rotary(self.config_json, *sizes, may_be_partial=True, aliases=aliases)
