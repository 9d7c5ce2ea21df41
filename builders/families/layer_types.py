"""Reads `layer_types` from config.json, which says what kind of mixer each layer has."""

from collections.abc import Collection, Mapping
from typing import Any

from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError

FULL, SLIDING = "full_attention", "sliding_attention"


def read_layer_types(
    config: Mapping[str, Any], default: list[str], known: Collection[str] = (FULL, SLIDING)
) -> list[str]:
    """`default` has the type of each layer, for a config that does not list them."""
    kinds = config.get("layer_types")
    if kinds is None:
        return default
    if not isinstance(kinds, list) or len(kinds) != len(default):
        cure = f"list a type for each of the {len(default)} layers"
        raise BakeError(f"layer_types in config.json does not fit the model: {cure}")
    if others := [kind for kind in kinds if str(kind) not in known]:
        raise UnsupportedError(f"{others[0]} among the layer_types in config.json")
    return kinds


def full_at_every(interval: int, count: int, other: str) -> list[str]:
    """Return `count` layer types, of which every `interval`th is full attention."""
    return [other if number % interval else FULL for number in range(1, count + 1)]
