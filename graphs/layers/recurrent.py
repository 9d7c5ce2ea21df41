"""The mixers that keep a state of a fixed size: short convolutions, and linear attention.

They read a chunk of prompts or one token in a step, with the same arithmetic for each token. In a
chunk, `counts` [batch] says after how many tokens each row's state is to be taken, since padding
may follow. In a step it is None.
"""

import math
from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np

from onnxbake.graphs.core.array import FLOAT, Array, call, constant, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, scalar, where
from onnxbake.graphs.description.transformer import (
    Convolution,
    GatedDeltaNet,
    Linear,
    Norm,
    ShortConvolution,
    Weight,
)
from onnxbake.graphs.layers.initializers import stored

Recurrent: TypeAlias = ShortConvolution | GatedDeltaNet

_LENGTH_EPSILON = 1e-6
"""What transformers adds to the squared length of a query or a key, before it divides by that."""


class BasicLayers(Protocol):
    """The methods of `Layers` that these mixers are made of."""

    def linear(self, x: Array, linear: Linear) -> Array: ...

    def activation(self, x: Array, name: str) -> Array: ...

    def norm(
        self, residual: Array, update: Array | None, norm: Norm | None
    ) -> tuple[Array, Array]: ...


def state_shapes(part: Recurrent) -> list[tuple[int, ...]]:
    """Return the shape of one row of each tensor of the state. All start as zeros."""
    channels, _, size = part.convolution.kernel.shape
    earlier_inputs = size - 1, channels
    if isinstance(part, ShortConvolution):
        return [earlier_inputs]
    return [earlier_inputs, (part.value_heads, part.key_size, part.value_size)]


def recur(
    layers: BasicLayers, x: Array, part: Recurrent, state: Sequence[Array], counts: Array | None
) -> tuple[Array, list[Array]]:
    """Return the result for `x` [batch, time, width], and the next state."""
    if isinstance(part, GatedDeltaNet):
        return _gated_delta_net(layers, x, part, state, counts)
    b, c, x = call("Split", layers.linear(x, part.input), axis=2, num_outputs=3, outputs=3)
    convolved, earlier = _convolve(b * x, part.convolution, state[0], counts)
    return layers.linear(c * convolved, part.output), [earlier]


def _convolve(
    x: Array, convolution: Convolution, earlier: Array, counts: Array | None
) -> tuple[Array, Array]:
    """`earlier` [batch, size - 1, channels] are the inputs before `x`. Also returns the next."""
    weight = convolution.kernel
    channels, _, size = weight.shape
    kernel = Weight(f"{weight.name}.T", (size, channels), lambda: weight.read()[:, 0].T)
    inputs, taps = concat([earlier, x], axis=1), constant(np.arange(size))
    if counts is None:
        windows, earlier = inputs[:, None], inputs[:, 1:]
    else:
        windows = inputs[:, arange(x.size(1))[:, None] + taps]  # [batch, time, size, channels]
        rows = (counts[:, None] + taps[:-1])[:, :, None]
        earlier = op.GatherND(inputs, rows, batch_dims=1).declare(FLOAT, 3)
    # `CumSum` adds in order, where the order of a reduction would depend on the batch.
    result = (windows * stored(kernel)).cumsum(2)[:, :, -1]
    return result if convolution.bias is None else result + stored(convolution.bias), earlier


def _gated_delta_net(
    layers: BasicLayers, x: Array, part: GatedDeltaNet, state: Sequence[Array], counts: Array | None
) -> tuple[Array, list[Array]]:
    earlier, matrices = state
    linears = part.query_key_value, part.gate, part.beta, part.time_step
    widths = [linear.weight.shape[0] for linear in linears]
    projected = layers.linear(x, Linear.stacked(*linears))
    mixed, gate, beta, time_step = call("Split", projected, widths, axis=2, outputs=4)
    mixed, earlier = _convolve(mixed, part.convolution, earlier, counts)
    widths = [2 * part.key_heads * part.key_size, part.value_heads * part.value_size]
    activated = layers.activation(mixed, part.activation)
    query_key, value = call("Split", activated, widths, axis=2, outputs=2)

    query, key = _unit_queries_and_keys(layers, query_key, part)
    beta, decay = op.Sigmoid(beta), _decay(time_step, part.decay_rate)
    if counts is None:
        result, matrices = _delta_rule(matrices, query, key, value, beta, decay, part)
    else:
        is_read = (arange(x.size(1)) < counts[:, None])[:, :, None]
        columns = query, key, value, where(is_read, beta, 0.0), where(is_read, decay, 1.0)

        def read_token(time: Array, matrices: Array, *done: Array) -> list[Array]:
            query, key, value, beta, decay = (column[:, time] for column in columns)
            result, matrices = _delta_rule(matrices, query, key, value, beta, decay, part)
            return [time + 1, matrices, concat([*done, result], axis=1)]

        length = x.size(1)
        carried = [scalar(0), matrices, keeping_reshape(value, 0, -1, part.value_size)[:, :0]]
        _, matrices, result = while_loop(lambda time, *_: time < length, read_token, carried)

    normed = keeping_reshape(layers.norm(result, None, part.head_norm)[1], 0, -1, widths[1])
    return layers.linear(normed * layers.activation(gate, "silu"), part.output), [earlier, matrices]


def _unit_queries_and_keys(layers: BasicLayers, x: Array, part: GatedDeltaNet) -> list[Array]:
    """Scale each head of `x` to the length 1, and return both [batch, time, value heads, size]."""
    size, count = part.key_size, part.key_heads
    to_unit = Norm(Weight.full((size,), size**-0.5), None, _LENGTH_EPSILON / size)
    _, normed = layers.norm(keeping_reshape(x, 0, -1, size), None, to_unit)
    normed = keeping_reshape(normed, 0, -1, 2 * count, size)
    key_head = np.arange(part.value_heads) * count // part.value_heads
    return [normed[:, :, constant(key_head)] * size**-0.5, normed[:, :, constant(key_head + count)]]


def _decay(time_step: Array, rate: Weight) -> Array:
    """Return `exp(-rate * softplus(time_step))`.

    It is written with `Pow`, which rounds an element alike wherever it is in a tensor. `Exp` and
    `Softplus` do not. So that nothing overflows, `softplus(x)` is `relu(x) + log(1 + e **
    -abs(x))`.
    """
    exponent, e = stored(rate.scaled(-1)), scalar(math.e)
    return e ** (op.Relu(time_step) * exponent) * (e ** -op.Abs(time_step) + 1.0) ** exponent


def _delta_rule(
    matrices: Array,
    query: Array,
    key: Array,
    value: Array,
    beta: Array,
    decay: Array,
    part: GatedDeltaNet,
) -> tuple[Array, Array]:
    """Read one token into `matrices` [batch, heads, key size, value size].

    Returns the result [batch, heads, value size], and the new matrices.
    """

    def by_head(x: Array, rows: int = 1) -> Array:
        return keeping_reshape(x, 0, part.value_heads, rows, -1)

    matrices = matrices * by_head(decay)
    correction = (by_head(value) - by_head(key) @ matrices) * by_head(beta)
    matrices = matrices + by_head(key, part.key_size) @ correction
    return keeping_reshape(by_head(query) @ matrices, 0, 0, -1), matrices
