"""Granite 4, where it has only attention layers and no experts, as granite-4.0-350m has.

It is then Granite with the gate and up projections side by side, and with RoPE as an option.
"""

from dataclasses import dataclass

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.builders.families import granite
from onnxbake.builders.families.layer_types import FULL, read_layer_types
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import Linear, Rotary, Transformer

_MAMBA, _ATTENTION = ("mamba", "linear_attention"), ("attention", FULL)
"""Each kind of layer, as transformers 4 and 5 name it."""

_CURE = "use a Granite 4 without -h- in its name, such as ibm-granite/granite-4.0-350m"


@dataclass(frozen=True, kw_only=True)
class Config(granite.Config):
    shared_intermediate_size: int = 1024
    position_embedding_type: str | None = None


class Granite4(granite.Granite):
    config_class = Config
    config: Config

    def transformer(self) -> Transformer:
        given, count = self.config_json, self.config.num_hidden_layers
        kinds = read_layer_types(given, [_MAMBA[0]] * count, [*_MAMBA, *_ATTENTION])
        if mamba_count := sum(kind in _MAMBA for kind in kinds):
            which = f"{mamba_count} of the {count} layer_types in config.json"
            raise UnsupportedError(f"a Mamba layer ({which})", _CURE)
        if experts := given.get("num_local_experts", 8):
            which = f"num_local_experts={experts} in config.json"
            raise UnsupportedError(f"a mixture of experts ({which})", _CURE)
        refuse_unless(given, layers_block_type=kinds)
        return super().transformer()

    def rotary(self, number: int) -> Rotary | None:
        return super().rotary(number) if self.config.position_embedding_type == "rope" else None

    def mlp(self, name: str) -> list[Linear]:
        name = f"{name.removesuffix('.mlp')}.shared_mlp"
        width, inner = self.width, self.config.shared_intermediate_size
        gate_up = self.weights.linear(f"{name}.input_linear", width, 2 * inner, bias=False)
        down = self.weights.linear(f"{name}.output_linear", inner, width, bias=False)
        return [*gate_up.split(2), down]
