"""The layers that families are made of. Only this file decides which operators they become."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, INT32, Array, call_contrib, op

_MASKED = -1e30

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": op.Relu,
    "gelu": op.Gelu,
    "gelu_new": lambda x: _fused("FastGelu", x),
    "gelu_pytorch_tanh": lambda x: _fused("FastGelu", x),
    "silu": lambda x: x * op.Sigmoid(x),
    "swish": lambda x: x * op.Sigmoid(x),
}
"""By their names in transformers."""


class WeightSource(Protocol):
    def shape(self, name: str) -> tuple[int, ...]: ...

    def read(self, name: str) -> npt.NDArray[np.float32]: ...


class Layers:
    """Layers in fp32 on ONNX Runtime's fused operators. Hidden states are [batch, time, width].

    Weights are named as in the checkpoint, and are read only when the model is saved.
    """

    def __init__(self, weights: WeightSource) -> None:
        self._weights = weights

    def embedding(self, ids: Array, weight: str) -> Array:
        return self._weight(weight)[ids]

    def linear(self, x: Array, weight: str) -> Array:
        return x @ self._weight(weight, transposed=True)

    def head(self, x: Array, weight: str) -> Array:
        """Logits [batch * time, vocab]. A matrix that is also the embedding is stored once."""
        return op.Gemm(op.Flatten(x, axis=2), self._weight(weight), transB=1)

    def rms_norm(
        self, residual: Array, update: Array | None, weight: str, epsilon: float
    ) -> tuple[Array, Array]:
        """Add a block's `update` to the `residual`. Returns the sum, and the sum normalized."""
        if update is None:
            mean_square = op.ReduceMean(residual * residual, [-1])
            return residual, residual / op.Sqrt(mean_square + epsilon) * self._weight(weight)
        inputs = (residual, update, self._weight(weight))
        normed, *unused, total = call_contrib(
            "SkipSimplifiedLayerNormalization", *inputs, epsilon=epsilon, outputs=4
        )
        for statistic in unused:
            statistic.value.name = ""
        return total.declare(FLOAT, 3), normed.declare(FLOAT, 3)

    def split_heads(self, x: Array, heads: int) -> Array:
        """[batch, time, width] as [batch, heads, time, head_size]."""
        return op.Reshape(x, [0, 0, heads, -1]).declare(FLOAT, 4).transpose(0, 2, 1, 3)

    def attention(
        self,
        query: Array,
        key: Array,
        value: Array,
        *,
        heads: int,
        scale: float,
        mask: Array | None = None,
        bias: Array | None = None,
        past: Sequence[Array] = (),
    ) -> tuple[Array, list[Array]]:
        """Returns the result and, given a `past` key and value, those with the new ones added.

        `key` and `value` may come from `split_heads`. `mask` [batch, keys] is from `key_mask`,
        and `bias` is [1, heads, queries, keys].
        """
        result, *present = call_contrib(
            "MultiHeadAttention",
            *(query, key, value, None, mask, bias, *past),
            num_heads=heads,
            scale=scale,
            mask_filter_value=_MASKED,
            outputs=1 + len(past),
        )
        return result.declare(FLOAT, 3), [item.declare(FLOAT, 4) for item in present]

    def key_mask(self, visible: Array) -> Array:
        return visible.astype(INT32)

    def _weight(self, name: str, transposed: bool = False) -> Array:
        root = trace.builder().root
        stored_as = f"{name}.T" if transposed else name
        if stored_as not in root.graph.initializers:

            def read() -> ir.TensorProtocol:
                array = self._weights.read(name)
                return ir.Tensor(np.ascontiguousarray(array.T if transposed else array))

            shape = self._weights.shape(name)[:: -1 if transposed else 1]
            root.initializer(ir.LazyTensor(read, FLOAT, ir.Shape(shape)), stored_as, qualify=False)
        return Array(root.graph.initializers[stored_as])


def _fused(op_type: str, x: Array) -> Array:
    return call_contrib(op_type, x)[0].declare(x.dtype, x.ndim)
