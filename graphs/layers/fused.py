"""Layers on ONNX Runtime's fused `com.microsoft` operators, where it has them."""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import FLOAT, INT32, Array, call_contrib, constant, op
from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.description.transformer import Heads, Norm, Rotary
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.standard import MASKED, TANH_GELUS, Layers, Projections


class FusedLayers(Layers):
    """`Layers` with fewer, faster nodes. The base class documents each method."""

    matmuls = FusedMatMuls()

    def activation(self, x: Array, name: str) -> Array:
        return _fused("FastGelu", x) if name in TANH_GELUS else super().activation(x, name)

    def norm(self, residual: Array, update: Array | None, norm: Norm) -> tuple[Array, Array]:
        if update is None or norm.bias is not None:
            return super().norm(residual, update, norm)
        inputs = (residual, update, stored(norm.weight))
        normed, *unused, total = call_contrib(
            "SkipSimplifiedLayerNormalization", *inputs, epsilon=norm.epsilon, outputs=4
        )
        for statistic in unused:  # An empty name leaves an optional output out.
            statistic.value.name = ""
        return total.declare(FLOAT, 3), normed.declare(FLOAT, 3)

    def rotation(self, positions: Array, rotary: Rotary) -> Callable[[Array], Array]:
        """Rotate with `RotaryEmbedding`, which looks up cosines and sines in tables.

        The tables are computed here with one row per token, rather than stored with one row per
        position. So the operator's position ids are only the numbers of those rows.
        """
        angles = positions.reshape(-1, 1).astype(FLOAT) * constant(rotary.frequencies)
        rows = arange(angles.size(0)).reshape(positions.size(0), -1)
        cos, sin = op.Cos(angles), op.Sin(angles)
        return lambda x: _fused("RotaryEmbedding", x, rows, cos, sin)

    def key_mask(self, visible: Array) -> Array:
        return visible.astype(INT32)

    def attention(
        self,
        projections: Projections,
        heads: Heads,
        *,
        mask: Array | None = None,
        bias: Array | None = None,
        past: Sequence[Array] = (),
    ) -> tuple[Array, list[Array]]:
        result, *present = call_contrib(
            "MultiHeadAttention",
            *(*projections, None, mask, bias, *past),
            num_heads=heads.count,
            scale=heads.scale,
            mask_filter_value=MASKED,
            outputs=1 + len(past),
        )
        return result.declare(FLOAT, 3), [item.declare(FLOAT, 4) for item in present]


def _fused(op_type: str, x: Array, *more: Array) -> Array:
    """Call a contrib operator whose output has the type and rank of its first input."""
    return call_contrib(op_type, x, *more)[0].declare(x.dtype, x.ndim)
