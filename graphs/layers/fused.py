"""Layers on ONNX Runtime's fused operators, where it has them."""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import FLOAT, INT32, Array, call_contrib, constant, op
from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.description.transformer import Heads, Norm, Rotary
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.fused_matmul import FusedProducts
from onnxbake.graphs.layers.standard import MASKED, TANH_GELUS, Layers, Projections


class FusedLayers(Layers):
    products = FusedProducts()

    def activation(self, x: Array, name: str) -> Array:
        return _fused("FastGelu", x) if name in TANH_GELUS else super().activation(x, name)

    def norm(self, residual: Array, update: Array | None, norm: Norm) -> tuple[Array, Array]:
        if update is None or norm.bias is not None:
            return super().norm(residual, update, norm)
        inputs = (residual, update, stored(norm.weight))
        normed, *unused, total = call_contrib(
            "SkipSimplifiedLayerNormalization", *inputs, epsilon=norm.epsilon, outputs=4
        )
        for statistic in unused:
            statistic.value.name = ""
        return total.declare(FLOAT, 3), normed.declare(FLOAT, 3)

    def rotation(self, positions: Array, rotary: Rotary) -> Callable[[Array], Array]:
        """The operator looks angles up. It gets a table with one row for each token."""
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
    return call_contrib(op_type, x, *more)[0].declare(x.dtype, x.ndim)
