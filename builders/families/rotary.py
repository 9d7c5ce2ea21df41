"""Reads the settings of rotary position embeddings (RoPE) from config.json.

transformers 4 saves them as `rope_scaling` and a top-level `rope_theta`, and transformers 5 as
`rope_parameters`. Each supported `rope_type` is a dataclass of its keys, whose `scaled` method
adjusts the base frequencies.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxbake.builders.checkpoint.config import from_json, refuse_unless
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.transformer import Floats, Rotary


@dataclass(frozen=True)
class _DefaultRope:
    rope_theta: float = 10000.0

    def scaled(self, frequencies: Floats) -> Floats:
        return frequencies


@dataclass(frozen=True, kw_only=True)
class _LinearRope(_DefaultRope):
    factor: float

    def scaled(self, frequencies: Floats) -> Floats:
        return frequencies / np.float32(self.factor)


@dataclass(frozen=True, kw_only=True)
class _Llama3Rope(_LinearRope):
    low_freq_factor: float
    high_freq_factor: float
    original_max_position_embeddings: int

    def scaled(self, frequencies: Floats) -> Floats:
        """Divide the low frequencies by `factor`, keep the high ones, and blend those between.

        A frequency is judged by how many full turns it makes within the original context length.
        """
        low, high = self.low_freq_factor, self.high_freq_factor
        turns = self.original_max_position_embeddings / (2 * math.pi / frequencies)
        # How much of the unscaled frequency is kept: 0 below `low` turns, and 1 above `high`.
        kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else turns >= low
        return np.asarray((1 - kept) * frequencies / self.factor + kept * frequencies, np.float32)


_ORIGINAL_LENGTH = "original_max_position_embeddings"
_ROPE_TYPES: dict[str, type[_DefaultRope]] = {
    "default": _DefaultRope,
    "linear": _LinearRope,
    "llama3": _Llama3Rope,
}


def read_rotary(config: Mapping[str, Any], head_size: int, max_positions: int) -> Rotary:
    """Return the frequencies that config.json asks for, or refuse RoPE that is not supported."""
    rope_config = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if not isinstance(rope_config, dict):
        raise BakeError(
            f"the RoPE settings in config.json are {rope_config!r}: make them an object"
        )
    if nested := [key for key, value in rope_config.items() if isinstance(value, dict)]:
        raise UnsupportedError(f"a RoPE for each layer type ({nested[0]}) in config.json")
    settings = {_ORIGINAL_LENGTH: max_positions, **config, **rope_config}
    # For this one key, transformers prefers the top level of config.json to the RoPE settings.
    if config.get(_ORIGINAL_LENGTH) is not None:
        settings[_ORIGINAL_LENGTH] = config[_ORIGINAL_LENGTH]
    refuse_unless(settings, partial_rotary_factor=1)
    name = str(rope_config.get("rope_type") or rope_config.get("type") or "default")
    if name not in _ROPE_TYPES:
        raise UnsupportedError(
            f"the rope_type {name} in config.json (known: {', '.join(_ROPE_TYPES)})"
        )
    rope = from_json(_ROPE_TYPES[name], settings)
    exponents = np.arange(0, head_size, 2, dtype=np.float32) / np.float32(head_size)
    periods = np.power(rope.rope_theta, exponents, dtype=np.float64).astype(np.float32)
    return Rotary(rope.scaled(1 / periods))
