"""Layers on `ai.onnx` operators. Hidden states are [batch, time, width]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, Size, call, constant, op
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, where
from onnxbake.graphs.description.transformer import Heads, Linear, Norm, Rotary, Weight
from onnxbake.graphs.layers.head import Head
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.embedding import rows_of
from onnxbake.graphs.layers.quantization.matmul import Products
from onnxbake.graphs.layers.quantization.precision import Precision, fitting

MASKED = -1e30
TANH_GELUS = ("gelu_new", "gelu_fast", "gelu_pytorch_tanh")

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": op.Relu,
    "gelu": op.Gelu,
    **dict.fromkeys(TANH_GELUS, lambda x: op.Gelu(x, approximate="tanh")),
    **dict.fromkeys(["silu", "swish"], lambda x: x * op.Sigmoid(x)),
}


class Projections(NamedTuple):
    query: Array
    key: Array
    value: Array


@dataclass(frozen=True)
class Layers:
    precision: Precision
    shortlist: bool
    products: ClassVar = Products()

    def embedding(self, ids: Array, table: Weight) -> Array:
        return rows_of(table, ids, self.precision.embeddings)

    def lookup(self, rows: Array, table: Weight) -> Array:
        """In a table that is too small to be worth rounding."""
        return stored(table)[rows]

    def linear(self, x: Array, linear: Linear) -> Array:
        return self.linears(x, linear)[0]

    def linears(self, x: Array, *linears: Linear, keys_and_values: bool = False) -> list[Array]:
        """Several layers on one input, as one product."""
        bits = self.precision.keys_and_values if keys_and_values else self.precision.matrices
        weight = Weight.stacked([linear.weight for linear in linears])
        parts = [self.products(x, weight, fitting(bits, weight))]
        if len(linears) > 1:
            sizes = [linear.weight.shape[0] for linear in linears]
            parts = call("Split", *parts, sizes, axis=2, outputs=len(sizes))
        return [
            part if linear.bias is None else part + stored(linear.bias)
            for part, linear in zip(parts, linears, strict=True)
        ]

    def head(self, linear: Linear) -> Head:
        return Head(linear, self.precision, self.products, self.shortlist)

    def activation(self, x: Array, name: str) -> Array:
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"the activation {name} in config.json")
        return _ACTIVATIONS[name](x)

    def norm(self, residual: Array, update: Array | None, norm: Norm) -> tuple[Array, Array]:
        """Add a block's `update` to the `residual`. Returns the sum, and the sum normalized."""
        x, weight = residual if update is None else residual + update, stored(norm.weight)
        if norm.bias is not None:
            return x, op.LayerNormalization(x, weight, stored(norm.bias), epsilon=norm.epsilon)
        return x, x / op.Sqrt(op.ReduceMean(x**2.0, [-1]) + norm.epsilon) * weight

    def norm_heads(self, x: Array, norm: Norm) -> Array:
        _, normed = self.norm(keeping_reshape(x, 0, 0, -1, *norm.weight.shape), None, norm)
        return keeping_reshape(normed, 0, 0, -1)

    def rotation(self, positions: Array, rotary: Rotary) -> Callable[[Array], Array]:
        """What turns each head of a query or a key by its `positions` [batch, time]."""
        angles = positions.astype(FLOAT)[:, :, None, None] * constant(rotary.frequencies)
        cos, sin = op.Cos(angles), op.Sin(angles)
        cos, sin = concat([cos, cos], axis=-1), concat([-sin, sin], axis=-1)

        def rotate(x: Array) -> Array:
            x = keeping_reshape(x, 0, 0, -1, 2 * len(rotary.frequencies))
            first, second = call("Split", x, axis=-1, num_outputs=2, outputs=2)
            return keeping_reshape(x * cos + concat([second, first], axis=-1) * sin, 0, 0, -1)

        return rotate

    def key_mask(self, visible: Array) -> Array:
        """For `attention`, from booleans [batch, keys]."""
        return where(visible, 0.0, MASKED)[:, None, None]

    def attention(
        self,
        projections: Projections,
        heads: Heads,
        *,
        mask: Array | None = None,
        bias: Array | None = None,
        past: Sequence[Array] = (),
    ) -> tuple[Array, list[Array]]:
        """Returns the result and, given a `past` key and value, those with the new ones added.

        The key and the value may come from `split_heads`. `bias` is [1, heads or 1, queries, keys].
        """
        query, *pair = (x if x.ndim == 4 else split_heads(x, heads) for x in projections)
        present = [concat([old, new], axis=2) for old, new in zip(past, pair, strict=False)]
        key, value = present or pair
        scores = query @ key.transpose(0, 1, 3, 2) * heads.scale
        for term in (bias, mask):
            scores = scores if term is None else scores + term
        result = (op.Softmax(scores) @ value).transpose(0, 2, 1, 3)
        return keeping_reshape(result, 0, 0, -1), present


def split_heads(x: Array, heads: Heads) -> Array:
    """[batch, time, width] as [batch, heads, time, size]."""
    return keeping_reshape(x, 0, 0, -1, heads.size).transpose(0, 2, 1, 3)


def causal_mask(count: Array, earlier: Size) -> Array:
    """[count, earlier + count]: what to add to the scores of `count` new tokens."""
    return where(arange(count + earlier) <= (arange(count) + earlier)[:, None], 0.0, MASKED)
