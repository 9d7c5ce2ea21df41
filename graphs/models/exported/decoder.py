"""What the exported models share, with an encoder or without."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnxbake.graphs.core.array import FLOAT, INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import arange, concat, full
from onnxbake.graphs.kv_cache import CacheShape, KVCache
from onnxbake.graphs.models.exported.part import ExportError, Part
from onnxbake.graphs.state import State

TOKEN_CACHE = [CacheShape(heads=1, head_size=1)]
"""For a decoder with no KV cache, the cache holds the tokens, and each step reads them all."""


@dataclass(frozen=True)
class Export:
    """The graphs of one Optimum export, and the sizes that go with them."""

    encoder: Part | None
    first: Part
    """The decoder graph for the first step, when nothing is cached yet."""

    later: Part
    """The decoder graph for later steps. It may be `first` again, with or without a cache."""

    vocab_size: int
    input_vocab_size: int
    max_positions: int | None

    @property
    def parts(self) -> list[Part]:
        return list(filter(None, dict.fromkeys([self.encoder, self.first, self.later])))


def require_independent_rows(ids: Array, export: Export, ignores_padding: bool) -> Array:
    """Return `ids`, behind a check that no text's result would depend on the rest of the batch.

    Dynamic quantization shares one scale among all rows, so it allows only one text. A graph that
    cannot ignore padding allows only texts of equal length.
    """
    shared_scales = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul")
    nodes = (node for part in export.parts for node in part.graph)
    if found := next((node.op_type for node in nodes if node.op_type in shared_scales), None):
        cure = "send one text at a time, or bake another variant"
        return require(ids, ids.size(0) == 1, f"this export's {found} mixes a batch's rows: {cure}")
    if ignores_padding:
        return ids
    cause = "this export lacks the mask or the position_ids for texts of unequal length"
    return require(ids, (ids >= 0).all(), f"{cause}: send one text at a time, or export it again")


def cache_shapes(decoder: Part, pasts: Sequence[str]) -> list[CacheShape]:
    """Return the shape of each layer's KV cache."""
    if len(pasts) % 2:
        raise ExportError(f"the caches of {decoder.name} are not pairs of a key and a value")
    return [CacheShape(*past_sizes(decoder, name)) for name in pasts][::2]


def empty_state(
    ids: Array, shapes: Sequence[CacheShape], prompt_cache: Sequence[Array]
) -> State[KVCache]:
    caches = [KVCache.empty(ids.size(0), shape) for shape in shapes]
    return State(caches, full([ids.size(0)], 0), prompt_cache)


def past_sizes(decoder: Part, name: str) -> tuple[int, int]:
    """Return the number of heads and the head size of one cache input."""
    match list(decoder.values[name].shape or ()):
        case [ir.SymbolicDim(), int(heads), ir.SymbolicDim(), int(size)]:
            return heads, size
    found = f"{name} in {decoder.name} has the shape {decoder.values[name].shape}"
    raise ExportError(f"{found}, not [any batch, heads, any length, head size]")


def append_tokens(tokens: Array, state: State[KVCache]) -> tuple[Array, State[KVCache]]:
    """Add a token a row to a `TOKEN_CACHE`. Returns all tokens [rows, time], and the state."""
    extended = concat([state.tensors[0], tokens.reshape(-1, 1, 1, 1).astype(FLOAT)], axis=2)
    return extended[:, 0, :, 0].astype(INT64), state.restore([extended] * 2, state.lengths + 1)


def logits_at(decoder: Part, given: Mapping[str, Array], positions: Array) -> Array:
    """Return the logits [rows, vocab] at one position a row. The output layer runs only there."""
    (hidden,) = decoder.run(given, {decoder.head_input: 3})
    rows, length = hidden.size(0), hidden.size(1)
    picked = hidden.reshape(rows * length, -1)[arange(rows) * length + positions]
    return decoder.run({decoder.head_input: picked[:, None]}, {"logits": 3})[0][:, 0]
