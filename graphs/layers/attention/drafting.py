"""Attention in a model that only drafts: one `GroupQueryAttention` for each block.

That operator has the fewest nodes, but it takes a single row, copies its whole cache at each step,
and rounds a token differently in a longer pass. None of that harms a guess on a short text.
"""

from onnxbake.graphs.core.array import FLOAT, INT32, Array, call_contrib, op
from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.description.transformer import Attention, Mixer
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.layers.attention.context import Projections
from onnxbake.graphs.layers.attention.operators import AttentionOperators, rotary_turns
from onnxbake.graphs.state import State


def fits_operator(part: Mixer) -> bool:
    return isinstance(part, Attention) and part.heads.size % 8 == 0


def _operator_can_rotate(part: Attention) -> bool:
    """It rotates in whole SIMD vectors, and cannot normalize the heads before that."""
    if part.rotary is None or part.query_norm is not None:
        return False
    return part.heads.size % 16 == 0 and len(part.rotary.frequencies) % 8 == 0


class DraftingContext:
    """The `Context` of `tokens` [1, count], which follow all those of the `state`.

    It applies no sliding window, since a draft model's text is shorter than real windows are.
    """

    def __init__(self, tokens: Array, state: State[KVCache]) -> None:
        self.layers = list(state.layers)
        self._kept, self._lengths = state.lengths[0], state.lengths + tokens.size(1)
        self.positions = state.lengths[:, None] + arange(tokens.size(1))
        self.input_lengths = self.positions[:, :1]

    def attend(
        self, operators: AttentionOperators, block: int, projections: Projections, part: Attention
    ) -> Array:
        """A cache here has no padding, and its entries past the kept ones are cut off first."""
        cache, total = self.layers[block], self._lengths.astype(INT32)
        past = (x[:, :, : self._kept] for x in (cache.key, cache.value))
        heads: list[Array | None] = [*projections.split(part)]
        tables = []
        if part.rotary is not None and _operator_can_rotate(part):
            # It then also splits the heads itself, which saves a twelfth of a small model's step.
            heads = [projections.plain, None, None]
            turns = rotary_turns(part.rotary, arange(self._lengths[0])[None], self.input_lengths)
            tables = [op.Flatten(table, axis=2) for table in turns]
        result, *present = call_contrib(
            "GroupQueryAttention",
            *(*heads, *past, total - 1, total, *tables),
            outputs=3,
            num_heads=part.heads.count,
            kv_num_heads=part.heads.key_value_count,
            do_rotary=int(bool(tables)),
            scale=1.0,
            softcap=float(part.soft_cap or 0),
        )
        self.layers[block] = cache.restore([x.declare(FLOAT, 4) for x in present], self._lengths)
        return result.declare(FLOAT, 3)
