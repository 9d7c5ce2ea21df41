"""Rotary positions (RoPE) from config.json, in the forms of transformers 4 and 5."""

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
class _Plain:
    rope_theta: float = 10000.0

    def scaled(self, frequencies: Floats) -> Floats:
        return frequencies


@dataclass(frozen=True, kw_only=True)
class _Linear(_Plain):
    factor: float

    def scaled(self, frequencies: Floats) -> Floats:
        return frequencies / np.float32(self.factor)


@dataclass(frozen=True, kw_only=True)
class _Llama3(_Linear):
    low_freq_factor: float
    high_freq_factor: float
    original_max_position_embeddings: int

    def scaled(self, frequencies: Floats) -> Floats:
        """Waves that fit the original context many times stay, and long ones are stretched."""
        low, high = self.low_freq_factor, self.high_freq_factor
        turns = self.original_max_position_embeddings / (2 * math.pi / frequencies)
        kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else turns >= low
        return np.asarray((1 - kept) * frequencies / self.factor + kept * frequencies, np.float32)


_ORIGINAL = "original_max_position_embeddings"
_TYPES: dict[str, type[_Plain]] = {"default": _Plain, "linear": _Linear, "llama3": _Llama3}


def read_rotary(config: Mapping[str, Any], head_size: int, max_positions: int) -> Rotary:
    own = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if not isinstance(own, dict):
        raise BakeError(f"the RoPE settings in config.json are {own!r}: make them an object")
    if nested := [key for key, value in own.items() if isinstance(value, dict)]:
        raise UnsupportedError(f"a RoPE for each layer type ({nested[0]}) in config.json")
    settings = {_ORIGINAL: max_positions, **config, **own}
    if config.get(_ORIGINAL) is not None:  # This one key is taken from the top level first.
        settings[_ORIGINAL] = config[_ORIGINAL]
    refuse_unless(settings, partial_rotary_factor=1)
    name = str(own.get("rope_type") or own.get("type") or "default")
    if name not in _TYPES:
        raise UnsupportedError(f"the rope_type {name} in config.json (known: {', '.join(_TYPES)})")
    rope = from_json(_TYPES[name], settings)
    exponents = np.arange(0, head_size, 2, dtype=np.float32) / np.float32(head_size)
    periods = np.power(rope.rope_theta, exponents, dtype=np.float64).astype(np.float32)
    return Rotary(rope.scaled(1 / periods))
