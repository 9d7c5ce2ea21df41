"""The keys of config.json that transformers acts on outside a family's own modeling code.

Its cache, its masks and its loader read these for every model. onnxbake implements none of them,
so each is refused unless its value turns it off.
"""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.errors import BakeError, warn
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import Transformer
from onnxbake.tensors import as_list

_ALTERATIONS = {
    "quantization_config": "bake the original model",
    "pruned_heads": "bake the model from before pruning",
    "per_layer_config": "bake a model whose layers are all alike",
    "fusion_config": "remove it",
}
"""What changes the weights or the modules of a model as it is loaded, each with its cure."""

_NESTED_CONFIGS = ("decoder", "generator", "text_config", "text_encoder")
"""If one of these is there, `generate` takes its settings from it."""


def refuse_altered(config: Mapping[str, Any]) -> None:
    """Refuse what changes the weights or the code of a model of any task."""
    for key, cure in _ALTERATIONS.items():
        if config.get(key):
            raise BakeError(f"{key} in config.json is not supported: {cure}")
    if config.get("auto_map"):
        from transformers import CONFIG_MAPPING, __version__  # Slow to import.

        cause = "auto_map in config.json names the checkpoint's own code, which is never run"
        if (model_type := str(config.get("model_type"))) not in CONFIG_MAPPING:
            lack = f"transformers {__version__} has no class for the model_type {model_type}"
            cure = "use a model of a type that transformers has, as a later release of it may be"
            raise BakeError(f"{cause}, and {lack}: {cure}")
        warn(f"{cause}: the model is baked as transformers has it")


def refuse_other_attention(config: Mapping[str, Any], transformer: Transformer) -> None:
    """Refuse what would make `generate` attend to other tokens than `transformer` does."""
    has_encoder = transformer.encoder is not None
    refuse_unless(
        config,
        is_encoder_decoder=has_encoder,
        is_causal=None if has_encoder else True,  # It applies to an encoder and its decoder alike.
        tie_encoder_decoder=False,
        num_kv_shared_layers=0,
        kv_sharing_modes=[],
        **dict.fromkeys(_NESTED_CONFIGS),
    )


def refuse_windows(config: Mapping[str, Any], transformer: Transformer) -> None:
    """Refuse sliding windows and other types of layer, for a family that has none."""
    if (layer_types := config.get("layer_types")) is not None:
        if others := [kind for kind in as_list(layer_types) if kind != "full_attention"]:
            raise UnsupportedError(f"{others[0]} among the layer_types in config.json")
        return
    # The cache drops tokens outside such a window, even if the modeling code has never heard of it.
    for key in ("sliding_window", "attention_chunk_size"):
        window, positions = config.get(key), transformer.max_positions
        holds_all = isinstance(window, int) and positions is not None and window >= positions
        if window is not None and not holds_all:
            raise UnsupportedError(f"{key}={window} in config.json")
