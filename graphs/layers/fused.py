"""Layers on ONNX Runtime's fused `com.microsoft` operators, where it has them."""

from dataclasses import dataclass, field

from onnxbake.graphs.core.array import FLOAT, Array, call_contrib
from onnxbake.graphs.description.transformer import Linear, Norm, Weight
from onnxbake.graphs.layers.attention.operators import FusedAttentionOperators
from onnxbake.graphs.layers.head import LMHead, PlanarHead
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.quantization.planes import PlanarTable
from onnxbake.graphs.layers.quantization.precision import bits_for
from onnxbake.graphs.layers.standard import SILUS, TANH_GELUS, Layers


@dataclass(frozen=True)
class FusedLayers(Layers):
    """`Layers` with fewer, faster nodes. The base class documents each method."""

    matmuls: FusedMatMuls = field(default_factory=FusedMatMuls)
    attention_operators = FusedAttentionOperators()

    def embedding(self, ids: Array, table: Weight) -> Array:
        if self._has_planes(table):
            return PlanarTable(table).lookup(ids)
        return super().embedding(ids, table)

    def head(self, linear: Linear) -> LMHead:
        if self._has_planes(linear.weight):
            return PlanarHead(linear, self.precision, self.matmuls, self.shortlist)
        return super().head(linear)

    def _has_planes(self, table: Weight) -> bool:
        return self.precision.embeddings == 8 and bits_for(4, table) == 4

    def activation(self, x: Array, name: str) -> Array:
        if name in TANH_GELUS:
            return call_contrib("FastGelu", x)[0].declare(FLOAT, 3)
        if name in SILUS:  # The operator computes `x * sigmoid(alpha * x)`.
            return call_contrib("QuickGelu", x, alpha=1.0)[0].declare(FLOAT, 3)
        return super().activation(x, name)

    def norm(self, residual: Array, update: Array | None, norm: Norm | None) -> tuple[Array, Array]:
        if norm is None or norm.bias is not None or norm.rotates_first:
            return super().norm(residual, update, norm)
        if update is None:
            # The operator needs two terms. Normalizing `x + x`, with four times the epsilon, gives
            # the same bits as normalizing `x`.
            return residual, _add_and_norm(residual, residual, norm.weight, 4 * norm.epsilon)[1]
        return _add_and_norm(residual, update, norm.weight, norm.epsilon)


def _add_and_norm(x: Array, y: Array, weight: Weight, epsilon: float) -> tuple[Array, Array]:
    """Return `x + y` [batch, time, width], and its RMS normalization."""
    normed, *unused, total = call_contrib(
        "SkipSimplifiedLayerNormalization", x, y, stored(weight), epsilon=epsilon, outputs=4
    )
    for statistic in unused:  # An empty name leaves an optional output out.
        statistic.value.name = ""
    return total.declare(FLOAT, 3), normed.declare(FLOAT, 3)
