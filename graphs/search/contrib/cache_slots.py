"""Fits a model's state into the caches that a search operator carries."""

from typing import Any, NamedTuple

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.state import State


class CacheSlots(NamedTuple):
    """An operator carries two float32 tensors a layer, and starts each as [rows, heads, 0, size].

    It reorders their rows itself, so the engine never calls `State.keep`.
    """

    layers: int
    heads: int
    head_size: int

    @staticmethod
    def of(state: State[Any]) -> "CacheSlots":
        """Return the slots that hold `state.tensors`, or refuse a state that does not fit any."""
        shapes = {it.shape[:2] if isinstance(it, KVCache) else None for it in state.layers}
        if len(shapes) != 1 or (shape := shapes.pop()) is None:
            cause = "this model's state, as --search contrib carries only KV caches of one shape,"
            raise UnsupportedError(cause, cure="bake with --search loop")
        return CacheSlots(len(state.layers), *shape)
