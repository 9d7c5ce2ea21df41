"""Reads the settings of rotary position embeddings (RoPE) from config.json.

transformers 4 saves them as `rope_scaling` and a top-level `rope_theta`, and transformers 5 as
`rope_parameters`. Each supported `rope_type` is a dataclass of its keys, whose `rotary` method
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
from onnxbake.graphs.description.transformer import Floats, LongRotary, Rotary


@dataclass(frozen=True)
class _DefaultRope:
    rope_theta: float = 10000.0
    partial_rotary_factor: float = 1.0

    def rotary(self, frequencies: Floats) -> Rotary:
        return Rotary(frequencies)


@dataclass(frozen=True, kw_only=True)
class _LinearRope(_DefaultRope):
    factor: float

    def rotary(self, frequencies: Floats) -> Rotary:
        return Rotary(frequencies / np.float32(self.factor))


@dataclass(frozen=True, kw_only=True)
class _Llama3Rope(_LinearRope):
    low_freq_factor: float
    high_freq_factor: float
    original_max_position_embeddings: int

    def rotary(self, frequencies: Floats) -> Rotary:
        """A frequency is judged by how many full turns it makes within the original length."""
        low, high = self.low_freq_factor, self.high_freq_factor
        turns = self.original_max_position_embeddings / (2 * math.pi / frequencies)
        kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else turns >= low
        return Rotary(_blended(frequencies, kept, self.factor))


@dataclass(frozen=True, kw_only=True)
class _StretchedRope(_DefaultRope):
    """The keys that YaRN and LongRoPE share."""

    max_position_embeddings: int
    original_max_position_embeddings: int
    factor: float | None = None
    attention_factor: float | None = None

    @property
    def stretch(self) -> float:
        return self.factor or self.max_position_embeddings / self.original_max_position_embeddings


@dataclass(frozen=True, kw_only=True)
class _YarnRope(_StretchedRope):
    beta_fast: float = 0
    beta_slow: float = 0
    mscale: float = 0
    mscale_all_dim: float = 0
    truncate: bool = True

    def rotary(self, frequencies: Floats) -> Rotary:
        """As Llama 3's, but the blend is linear in a frequency's index."""
        pairs = len(frequencies)

        def index_with(turns: float) -> float:
            period = self.original_max_position_embeddings / (2 * math.pi * turns)
            return pairs * math.log(period, self.rope_theta)

        first, last = index_with(self.beta_fast or 32), index_with(self.beta_slow or 1)
        if self.truncate:
            first, last = math.floor(first), math.ceil(last)
        first, last = max(first, 0), min(last, 2 * pairs - 1)
        kept = 1 - np.clip((np.arange(pairs) - first) / (last - first or 0.001), 0, 1)
        magnitude = self._growth(1)
        if self.mscale and self.mscale_all_dim:
            magnitude = self._growth(self.mscale) / self._growth(self.mscale_all_dim)
        length = int(self.stretch * self.original_max_position_embeddings)
        blended = _blended(frequencies, kept, self.stretch)
        return Rotary(blended, self.attention_factor or magnitude, stretched_length=length)

    def _growth(self, rate: float) -> float:
        return 1 + 0.1 * rate * math.log(max(self.stretch, 1))


@dataclass(frozen=True, kw_only=True)
class _LongRope(_StretchedRope):
    short_factor: list  # type: ignore[type-arg]  # `from_json` checks it with `isinstance`.
    long_factor: list  # type: ignore[type-arg]

    def rotary(self, frequencies: Floats) -> Rotary:
        def divided(name: str) -> Floats:
            factors = getattr(self, name)
            are_positive = all(isinstance(it, int | float) and it > 0 for it in factors)
            if not are_positive or len(factors) != len(frequencies):
                wanted = f"{len(frequencies)} positive numbers"
                raise BakeError(f"{name} in config.json must list {wanted}: correct it")
            return np.asarray(frequencies / np.array(factors, np.float32), np.float32)

        original = self.original_max_position_embeddings
        magnitude = math.sqrt(1 + math.log(max(self.stretch, 1), original))
        long = LongRotary(original, divided("long_factor"))
        return Rotary(divided("short_factor"), self.attention_factor or magnitude, long)


def _blended(frequencies: Floats, kept: Any, factor: float) -> Floats:
    """Keep each frequency where `kept` is 1, and divide it by `factor` where that is 0."""
    return np.asarray((1 - kept) * frequencies / factor + kept * frequencies, np.float32)


_ORIGINAL_LENGTH = "original_max_position_embeddings"
_ROPE_TYPES: dict[str, type[_DefaultRope]] = {
    "default": _DefaultRope,
    "linear": _LinearRope,
    "llama3": _Llama3Rope,
    "longrope": _LongRope,
    "yarn": _YarnRope,
}


def read_rotary(
    config: Mapping[str, Any],
    head_size: int,
    max_positions: int,
    *,
    may_be_partial: bool = False,
    aliases: Mapping[str, str] = {},
) -> Rotary:
    """Return the rotary embedding that config.json asks for, or refuse one that is not supported.

    `may_be_partial` says whether the family applies `partial_rotary_factor`. `aliases` are the
    family's other names for rope types.
    """
    rope_config = _as_object(config.get("rope_scaling") or config.get("rope_parameters"))
    if nested := [key for key, value in rope_config.items() if isinstance(value, dict)]:
        raise UnsupportedError(f"a RoPE for each layer type ({nested[0]}) in config.json")
    settings = {_ORIGINAL_LENGTH: max_positions, **config, **rope_config}
    settings["max_position_embeddings"] = max_positions
    # For this one key, transformers prefers the top level of config.json to the RoPE settings.
    if config.get(_ORIGINAL_LENGTH) is not None:
        settings[_ORIGINAL_LENGTH] = config[_ORIGINAL_LENGTH]
    if not may_be_partial:
        refuse_unless(settings, partial_rotary_factor=1)
    name = str(rope_config.get("rope_type") or rope_config.get("type") or "default")
    if (kind := _ROPE_TYPES.get(aliases.get(name, name))) is None:
        raise UnsupportedError(
            f"the rope_type {name} in config.json (known: {', '.join(_ROPE_TYPES)})"
        )
    rope = from_json(kind, settings)
    size = int(head_size * rope.partial_rotary_factor)
    if not 0 < size <= head_size or size % 2:
        cure = "check head_dim and partial_rotary_factor in config.json"
        raise BakeError(f"RoPE cannot rotate {size} of a head's {head_size} values: {cure}")
    exponents = np.arange(0, size, 2, dtype=np.float32) / np.float32(size)
    periods = np.power(rope.rope_theta, exponents, dtype=np.float64).astype(np.float32)
    return rope.rotary(1 / periods)


def rope_setting(config: Mapping[str, Any], key: str) -> object:
    """Return one of the RoPE settings, from wherever config.json has it."""
    own = _as_object(config.get("rope_scaling") or config.get("rope_parameters"))
    return own.get(key, config.get(key))


def of_layer_type(config: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """Return what `read_rotary` takes, for a family whose `rope_parameters` are by layer type."""
    own = _as_object(_as_object(config.get("rope_parameters")).get(kind))
    scaling = _as_object(config.get("rope_scaling"))
    shared = {key: config.get(key) for key in ("rope_theta", "partial_rotary_factor")}
    return {"rope_parameters": shared | own | scaling}


def _as_object(settings: object) -> dict[str, Any]:
    if not isinstance(settings := settings or {}, dict):
        raise BakeError(f"the RoPE settings in config.json are {settings!r}: make them an object")
    return settings
