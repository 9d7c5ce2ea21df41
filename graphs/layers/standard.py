"""Layers in fp32 on `ai.onnx` operators. Hidden states are [batch, time, width]."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, Array, call, constant, op, vector
from onnxbake.graphs.core.functions import arange, concat, where
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.model import Rows
from onnxbake.graphs.transformer.description import Heads, Linear, Norm, Rotary, Weight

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


class Layers:
    def embedding(self, ids: Array, table: Weight) -> Array:
        return stored(table)[ids]

    def linear(self, x: Array, linear: Linear) -> Array:
        product = x @ stored(linear.weight.transposed())
        return product if linear.bias is None else product + stored(linear.bias)

    def head(self, x: Array, head: Linear) -> Array:
        """Logits [batch * time, vocab]. A matrix that is also the embedding is stored once."""
        bias = [] if head.bias is None else [stored(head.bias)]
        return op.Gemm(op.Flatten(x, axis=2), stored(head.weight), *bias, transB=1)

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
        _, normed = self.norm(_reshape(x, 0, 0, -1, *norm.weight.shape), None, norm)
        return _reshape(normed, 0, 0, -1)

    def rotation(self, positions: Array, rotary: Rotary) -> Callable[[Array], Array]:
        """What turns each head of a query or a key by its `positions` [batch, time]."""
        angles = positions.astype(FLOAT)[:, :, None, None] * constant(rotary.frequencies)
        cos, sin = op.Cos(angles), op.Sin(angles)
        cos, sin = concat([cos, cos], axis=-1), concat([-sin, sin], axis=-1)

        def rotate(x: Array) -> Array:
            x = _reshape(x, 0, 0, -1, 2 * len(rotary.frequencies))
            first, second = call("Split", x, axis=-1, num_outputs=2, outputs=2)
            return _reshape(x * cos + concat([second, first], axis=-1) * sin, 0, 0, -1)

        return rotate

    def split_heads(self, x: Array, heads: Heads) -> Array:
        """[batch, time, width] as [batch, heads, time, size]."""
        return _reshape(x, 0, 0, -1, heads.size).transpose(0, 2, 1, 3)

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
        causal: bool = False,
    ) -> tuple[Array, list[Array]]:
        """Returns the result and, given a `past` key and value, those with the new ones added.

        The key and the value may come from `split_heads`. `bias` is [1, heads, queries, keys].
        """
        query, *pair = (x if x.ndim == 4 else self.split_heads(x, heads) for x in projections)
        present = [concat([old, new], axis=2) for old, new in zip(past, pair, strict=False)]
        key, value = present or pair
        scores = query @ key.transpose(0, 1, 3, 2) * heads.scale
        for term in (bias, mask):
            scores = scores if term is None else scores + term
        if causal:
            time = arange(query.size(2))
            scores = scores + where(time <= time[:, None], 0.0, MASKED)
        return _reshape((op.Softmax(scores) @ value).transpose(0, 2, 1, 3), 0, 0, -1), present

    def prompt_mask(self, visible: Array) -> Array:
        """For `attention_after_prompt`, from booleans [texts, length]."""
        return where(visible, 0.0, MASKED)[:, None, None, None]

    def prompt_attention(self, projections: Projections, heads: Heads) -> tuple[Array, list[Array]]:
        """Causal attention. Also returns the key and the value, for `attention_after_prompt`."""
        key, value = (self.split_heads(x, heads) for x in projections[1:])
        for_each_query = (_repeat_heads(x, heads) for x in (key, value))
        result, _ = self.attention(
            Projections(projections.query, *for_each_query), heads, causal=True
        )
        return result, [key.transpose(0, 1, 3, 2)[:, None], value[:, None]]

    def attention_after_prompt(
        self,
        projections: Projections,
        heads: Heads,
        past: Sequence[Array],
        prompt: Sequence[Array],
        mask: Array,
        rows: Rows,
    ) -> tuple[Array, list[Array]]:
        """One token of each row attends to its text's prompt, and to its own `past`."""
        length, groups = mask.size(4), heads.key_value_count
        group = heads.count // groups
        query = _reshape(projections.query, 0, groups, group, -1) * heads.scale
        key, value = (
            concat([old, _reshape(new, 0, groups, 1, -1)], axis=2)  # [rows, groups, time, size]
            for old, new in zip(past, projections[1:], strict=True)
        )
        shared = rows.by_row(rows.by_text(query) @ prompt[0] + mask, groups, group, length)
        weights = op.Softmax(concat([shared, query @ key.transpose(0, 1, 3, 2)], axis=-1))
        parts = call("Split", weights, vector([length, key.size(2)]), axis=-1, outputs=2)
        shared, own = (part.declare(FLOAT, 4) for part in parts)
        result = rows.by_row(rows.by_text(shared) @ prompt[1], groups, group, heads.size)
        return _reshape(result + own @ value, 0, 1, -1), [key, value]


def stored(weight: Weight) -> Array:
    """A weight of the main graph."""
    root = trace.builder().root
    if weight.name not in root.graph.initializers:
        tensor = ir.LazyTensor(
            lambda: ir.Tensor(np.ascontiguousarray(weight.read())), FLOAT, ir.Shape(weight.shape)
        )
        root.initializer(tensor, weight.name, qualify=False)
    return Array(root.graph.initializers[weight.name])


def _repeat_heads(x: Array, heads: Heads) -> Array:
    """A key or a value [batch, heads, time, size], with a head for each head of the query."""
    group = heads.count // heads.key_value_count
    if group == 1:
        return x
    return _reshape(x[:, :, None].expand(1, 1, group, 1, 1), 0, heads.count, -1, heads.size)


def _reshape(x: Array, *sizes: int) -> Array:
    """A size of 0 stays as it is, so no node has to work out the shape."""
    return op.Reshape(x, list(sizes)).declare(FLOAT, len(sizes))
