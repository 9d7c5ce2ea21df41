"""A transformer's layers on standard `ai.onnx` operators.

Hidden states are [batch, time, width]. The methods take the dataclasses of
`description.transformer`, and add the nodes that compute them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, Size, call, constant, op
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, where
from onnxbake.graphs.description.transformer import Heads, Linear, Norm, Rotary, Weight
from onnxbake.graphs.layers.head import Head
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.embedding import embedding_lookup
from onnxbake.graphs.layers.quantization.matmul import MatMuls
from onnxbake.graphs.layers.quantization.precision import Precision, bits_for

MASKED = -1e30
"""Added to an attention score to hide a key. It is finite, so a fully masked row gives no NaN."""

TANH_GELUS = ("gelu_new", "gelu_fast", "gelu_pytorch_tanh")
"""The names that transformers has for the tanh approximation of GELU."""

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": op.Relu,
    "gelu": op.Gelu,
    **dict.fromkeys(TANH_GELUS, lambda x: op.Gelu(x, approximate="tanh")),
    **dict.fromkeys(["silu", "swish"], lambda x: x * op.Sigmoid(x)),
}


class Projections(NamedTuple):
    """The inputs of attention, each [batch, time, heads * head size]."""

    query: Array
    key: Array
    value: Array


@dataclass(frozen=True)
class Layers:
    """Builds each kind of layer at the given `precision`."""

    precision: Precision
    shortlist: bool
    """Whether the output layer computes exact logits only for the likeliest tokens: see `head`."""

    matmuls: ClassVar = MatMuls()

    def embedding(self, ids: Array, table: Weight) -> Array:
        return embedding_lookup(table, ids, self.precision.embeddings)

    def lookup(self, rows: Array, table: Weight) -> Array:
        """Index a table that stays fp32 because it is small, such as that of the positions."""
        return stored(table)[rows]

    def linear(self, x: Array, linear: Linear) -> Array:
        return self.linears(x, linear)[0]

    def linears(self, x: Array, *linears: Linear, keys_and_values: bool = False) -> list[Array]:
        """Apply several linear layers to `x` in one matmul, and return the output of each.

        Set `keys_and_values` if they include the key and value projections, which may get more
        bits.
        """
        bits = self.precision.keys_and_values if keys_and_values else self.precision.matrices
        weight = Weight.stacked([linear.weight for linear in linears])
        outputs = [self.matmuls(x, weight, bits_for(bits, weight))]
        if len(linears) > 1:
            sizes = [linear.weight.shape[0] for linear in linears]
            outputs = call("Split", *outputs, sizes, axis=2, outputs=len(sizes))
        return [
            output if linear.bias is None else output + stored(linear.bias)
            for output, linear in zip(outputs, linears, strict=True)
        ]

    def head(self, linear: Linear) -> Head:
        return Head(linear, self.precision, self.matmuls, self.shortlist)

    def activation(self, x: Array, name: str) -> Array:
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"the activation {name} in config.json")
        return _ACTIVATIONS[name](x)

    def norm(self, residual: Array, update: Array | None, norm: Norm) -> tuple[Array, Array]:
        """Return `residual + update`, and that sum normalized. `update` may be `None`.

        The addition is part of this method because ONNX Runtime has one operator for both steps.
        """
        x = residual if update is None else residual + update
        weight = stored(norm.weight)
        if norm.bias is not None:
            return x, op.LayerNormalization(x, weight, stored(norm.bias), epsilon=norm.epsilon)
        return x, x / op.Sqrt(op.ReduceMean(x**2.0, [-1]) + norm.epsilon) * weight

    def norm_heads(self, x: Array, norm: Norm) -> Array:
        """Normalize each head of a query or key separately, as Qwen3 does."""
        _, normed = self.norm(keeping_reshape(x, 0, 0, -1, *norm.weight.shape), None, norm)
        return keeping_reshape(normed, 0, 0, -1)

    def rotation(self, positions: Array, rotary: Rotary) -> Callable[[Array], Array]:
        """Return a function that applies rotary embeddings (RoPE) for `positions` [batch, time].

        The function takes and returns a query or key [batch, time, heads * head size]. The cosines
        and sines are computed once here, for all layers.
        """
        angles = positions.astype(FLOAT)[:, :, None, None] * constant(rotary.frequencies)
        cos, sin = op.Cos(angles), op.Sin(angles)
        cos, sin = concat([cos, cos], axis=-1), concat([-sin, sin], axis=-1)

        def rotate(x: Array) -> Array:
            x = keeping_reshape(x, 0, 0, -1, 2 * len(rotary.frequencies))
            first, second = call("Split", x, axis=-1, num_outputs=2, outputs=2)
            return keeping_reshape(x * cos + concat([second, first], axis=-1) * sin, 0, 0, -1)

        return rotate

    def key_mask(self, visible: Array) -> Array:
        """Convert booleans [batch, keys] to the `mask` that this class's `attention` takes."""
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
        """Return the attention output [batch, queries, width], and the updated KV cache.

        `past` is a cached key and value, each [batch, heads, time, head size]. The updated cache
        is those with the new ones appended, or an empty list if there is no `past`.

        The key and the value of `projections` may already be split by `split_heads`. `mask` comes
        from `key_mask`. `bias` [1, heads or 1, queries, keys] is added to the scores.
        """
        query, *key_value = (x if x.ndim == 4 else split_heads(x, heads) for x in projections)
        present = [concat([old, new], axis=2) for old, new in zip(past, key_value, strict=False)]
        key, value = present or key_value
        scores = query @ key.transpose(0, 1, 3, 2) * heads.scale
        for term in (bias, mask):
            scores = scores if term is None else scores + term
        result = (op.Softmax(scores) @ value).transpose(0, 2, 1, 3)
        return keeping_reshape(result, 0, 0, -1), present


def split_heads(x: Array, heads: Heads) -> Array:
    """Rearrange [batch, time, heads * head size] as [batch, heads, time, head size]."""
    return keeping_reshape(x, 0, 0, -1, heads.size).transpose(0, 2, 1, 3)


def causal_mask(count: Array, earlier: Size) -> Array:
    """Return the additive mask [count, earlier + count] that hides later tokens from a query.

    The queries are `count` new tokens, which follow `earlier` cached ones.
    """
    return where(arange(count + earlier) <= (arange(count) + earlier)[:, None], 0.0, MASKED)
