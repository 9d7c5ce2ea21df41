"""SmolLM3, which is Llama with no rotary embedding in every fourth layer."""

from dataclasses import dataclass
from typing import ClassVar

from onnxbake.builders.checkpoint.config import integers
from onnxbake.builders.families import llama
from onnxbake.builders.families.layer_types import FULL, SLIDING, read_layer_types
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Rotary


@dataclass(frozen=True, kw_only=True)
class Config(llama.Config):
    max_position_embeddings: int = 32768
    tie_word_embeddings: bool = True
    use_sliding_window: bool = False
    no_rope_layer_interval: int = 4


class SmolLM3(llama.Llama):
    config_class = Config
    config: Config
    defaults: ClassVar = {"num_key_value_heads": 4, "rope_theta": 2e6}

    def layer_types(self) -> list[str]:
        has_window = self.config.use_sliding_window and self.config.sliding_window is not None
        usual = [SLIDING if has_window and not it else FULL for it in self._has_rope()]
        return read_layer_types(self.config_json, usual)

    def rotary(self, number: int) -> Rotary | None:
        return super().rotary(number) if self._has_rope()[number] else None

    def _has_rope(self) -> list[int]:
        """Despite its name, `no_rope_layers` is 0 for a layer without RoPE."""
        count, interval = self.config.num_hidden_layers, self.config.no_rope_layer_interval
        usual = [(number + 1) % interval for number in range(count)]
        has_rope = integers(self.config_json, "no_rope_layers", usual)
        if len(has_rope) < count:
            raise BakeError(f"no_rope_layers in config.json must list {count} layers: correct it")
        return has_rope[:count]
