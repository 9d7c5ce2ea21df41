"""A transformer's layers on standard `ai.onnx` operators.

Hidden states are [batch, time, width]. The methods take the dataclasses of
`description.transformer`, and add the nodes that compute them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from onnxbake.graphs.core.array import INT64, Array, call, constant, op
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import arange, concat, keeping_reshape, pad, where
from onnxbake.graphs.description.transformer import (
    Attention,
    Bypass,
    FeedForward,
    FrameConvolution,
    Linear,
    Mixer,
    Norm,
    Weight,
)
from onnxbake.graphs.layers.attention.context import Context, DecoderContext, Projections
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.operators import AttentionOperators, rotary_turns, split_heads
from onnxbake.graphs.layers.attention.quantized_keys import QuantizedKeys
from onnxbake.graphs.layers.head import LMHead
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.embedding import QuantizedTable
from onnxbake.graphs.layers.quantization.matmul import MatMuls, rotate
from onnxbake.graphs.layers.quantization.precision import Precision, bits_for
from onnxbake.graphs.layers.quantization.quantize import FOLDED_ROTATION, with_rotated_inputs
from onnxbake.graphs.layers.recurrent import recur

TANH_GELUS = ("gelu_new", "gelu_fast", "gelu_pytorch_tanh")
"""The names that transformers has for the tanh approximation of GELU."""

SILUS = ("silu", "swish")

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "tanh": op.Tanh,
    "sigmoid": op.Sigmoid,
    "relu": op.Relu,
    "gelu": op.Gelu,
    **dict.fromkeys(TANH_GELUS, lambda x: op.Gelu(x, approximate="tanh")),
    **dict.fromkeys(SILUS, lambda x: x * op.Sigmoid(x)),
}


@dataclass(frozen=True)
class Layers:
    """Builds each kind of layer at the given `precision`."""

    precision: Precision
    shortlist: bool
    """Whether the output layer rescores the likeliest tokens: see `head`."""

    matmuls: MatMuls = field(default_factory=MatMuls)
    attention_operators: ClassVar = AttentionOperators()

    def with_bits(self, least: int) -> Self:
        """Return these layers with at `least` so many bits in each matrix but the embeddings."""
        matrices = max(self.precision.matrices, least)
        return replace(self, precision=replace(self.precision, matrices=matrices))

    def with_shared_scale(self, shares: bool) -> Self:
        """Return these layers, with `MatMuls.shares_scale` set so."""
        if shares == self.matmuls.shares_scale:
            return self
        return replace(self, matmuls=replace(self.matmuls, shares_scale=shares, many_tokens=True))

    def filled_count(self, count: Array) -> Array:
        """Return how many tokens a pass of `count` must have: see `MatMuls.filled_count`."""
        return self.matmuls.filled_count(count) if self.precision.matrices == 4 else count

    def embedding(self, ids: Array, table: Weight) -> Array:
        bits = self.precision.embeddings
        return stored(table)[ids] if bits == 32 else QuantizedTable(table, bits).lookup(ids)

    def lookup(self, rows: Array, table: Weight) -> Array:
        """Index a table that stays fp32 because it is small, such as that of the positions."""
        return stored(table)[rows]

    def linear(self, x: Array, linear: Linear, *, fixed_scale: bool = False) -> Array:
        """A quantized matmul has both operands rotated: see `quantize.hadamard_matrix`.

        `fixed_scale` saves nodes at int8 where `x` is normalized. It loses a little accuracy, which
        matters more in attention than in a feed-forward.
        """
        weight, bits = linear.weight, bits_for(self.precision.matrices, linear.weight)
        if bits == 8 and weight.name in self.matmuls.fixed:
            return self.matmuls.int8_with_fixed_scale(x, linear)
        if bits < 32 and linear.input_form == "plain":
            x, weight = rotate(x, weight.shape[1]), with_rotated_inputs(weight)
        if bits == 8 and self.matmuls.shares_scale:
            return self.matmuls.int8_with_shared_scale(x, weight, linear.bias)
        if bits == 8 and linear.input_form == "normalized" and fixed_scale:
            x = self.matmuls.int8_of_normalized(x, weight)
        else:
            x = self.matmuls(x, weight, bits)
        return x if linear.bias is None else x + stored(linear.bias)

    def head(self, linear: Linear) -> LMHead:
        return LMHead(linear, self.precision, self.matmuls, self.shortlist)

    def activation(self, x: Array, name: str) -> Array:
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"the activation {name} in config.json")
        return _ACTIVATIONS[name](x)

    def norm(self, residual: Array, update: Array | None, norm: Norm | None) -> tuple[Array, Array]:
        """Return `residual + update`, and that sum normalized. Either part may be `None`.

        The addition is part of this method because ONNX Runtime has one operator for both steps.
        """
        x = residual if update is None else residual + update
        if norm is None:
            return x, x
        if norm.rotates_first:
            x = rotate(x, norm.weight.shape[0], FOLDED_ROTATION)
            return self.norm(x, None, replace(norm, rotates_first=False))
        weight = stored(norm.weight)
        if norm.bias is not None:
            return x, op.LayerNormalization(x, weight, stored(norm.bias), epsilon=norm.epsilon)
        return x, x / op.Sqrt(op.ReduceMean(x**2.0, [-1]) + norm.epsilon) * weight

    def convolve(self, x: Array, part: FrameConvolution) -> Array:
        """The kernel stays fp32, as it is a small share of a model's weights and of its time."""
        margin = part.kernel.shape[2] // 2
        weights = stored(part.kernel), stored(part.bias)
        x = op.Conv(x.transpose(0, 2, 1), *weights, pads=[margin, margin], strides=[part.stride])
        return self.activation(x.transpose(0, 2, 1), part.activation)

    def feed_forward(self, x: Array, part: FeedForward) -> Array:
        if part.gate is None:
            hidden = self.activation(self.linear(x, part.up, fixed_scale=True), part.activation)
        else:
            gate, up = _halves(self.linear(x, Linear.stacked(part.gate, part.up), fixed_scale=True))
            hidden = self.activation(gate, part.activation) * up
        # A few tokens have far larger activations here than the others.
        return self.with_shared_scale(False).linear(hidden, part.down)

    def bypass(self, x: Array, part: Bypass, context: Context) -> Array:
        """Return the convolution of `x` [1, tokens, width], whose texts lie end to end."""
        width, inputs = part.linear.weight.shape
        reach = inputs // width // 2
        steps = constant(range(-reach, reach + 1), INT64)
        positions = context.positions[:, :, None] + steps  # [1, tokens, neighbours]
        is_inside = (positions >= 0) & (positions < context.input_lengths[:, :, None])
        # The last row is an added one of zeros.
        tokens = where(is_inside, arange(x.size(1))[:, None] + steps, -1)
        neighbours = keeping_reshape(pad(x[0], 0, 1, 0.0, axis=0)[tokens], 0, 0, inputs)
        return self.activation(self.linear(neighbours, part.linear), part.activation)

    def mixer(self, x: Array, part: Mixer, context: Context, block: int) -> Array:
        """Return the result of the mixer of block number `block`."""
        if isinstance(part, Attention):
            return self.with_bits(self.precision.attention).attention(x, part, context, block)
        assert isinstance(context, DecoderContext), "only a decoder alone has recurrent blocks"
        state = context.layers[block]
        result, tensors = recur(self, x, part, state.tensors, context.counts)
        context.layers[block] = state.extend(tensors)
        return result

    def attention(self, x: Array, part: Attention, context: Context, block: int) -> Array:
        """Return the self-attention of block number `block`, over the keys that `context` has.

        The attention's scale needs no node: it is multiplied into the last weights that the query
        passes through.
        """
        scale = part.heads.scale
        query = part.query if part.query_norm else part.query.scaled(scale)
        plain = self.linear(x, Linear.stacked(query, part.key, part.value))
        with_rotary = self._norm_heads(plain, part)
        operators = self.attention_operators
        if part.rotary is not None:
            turns = rotary_turns(part.rotary, context.positions, context.input_lengths)
            with_rotary = operators.apply_rotary(with_rotary, turns, part.rotary, part.heads)
        result = context.attend(operators, block, Projections(with_rotary, plain), part)
        if part.gate is not None:
            result = result * op.Sigmoid(self.linear(x, part.gate))
        return self.linear(result, part.output)

    def cross_attention(
        self, x: Array, part: Attention, context: EncoderDecoderContext, block: int
    ) -> Array:
        query = self.linear(x, part.query.scaled(part.heads.scale))
        if self.precision.encoder_keys == 8:
            result = context.attend_to_quantized(self.matmuls, block, query, part)
        else:
            result = context.attend_to_encoder(self.attention_operators, block, query, part)
        return self.linear(result, part.output)

    def parallel_cross_attention(
        self, x: Array, encoded: Array, part: Attention, context: Context, block: int
    ) -> Array:
        """Return the cross-attention of tokens that lie just as the encoder's did in `context`."""
        query = self.linear(x, part.query.scaled(part.heads.scale))
        plain = concat([query, self.linear(encoded, Linear.stacked(part.key, part.value))], axis=2)
        result = context.attend(self.attention_operators, block, Projections(plain, plain), part)
        return self.linear(result, part.output)

    def encoder_key_and_value(self, encoded: Array, part: Attention) -> list[Array]:
        """Return what a cross-attention reads of an encoder's output, with `split_heads`."""
        both = self.linear(encoded, Linear.stacked(part.key, part.value))
        if self.precision.encoder_keys == 8:
            return list(QuantizedKeys.of(both, part.heads))
        return [split_heads(x, part.heads) for x in _halves(both)]

    def _norm_heads(self, x: Array, part: Attention) -> Array:
        """Normalize each query and key head, as Qwen3 does. The value heads come out unusable."""
        if part.query_norm is None and part.key_norm is None:
            return x
        assert part.query_norm and part.key_norm, "a description has both head norms, or neither"
        heads, query_weight = part.heads, part.query_norm.weight.scaled(part.heads.scale)
        weights = [query_weight] * heads.count + [part.key_norm.weight] * 2 * heads.key_value_count
        unit = Norm(Weight.full((heads.size,), 1), None, part.query_norm.epsilon)
        _, normed = self.norm(keeping_reshape(x, 0, -1, heads.size), None, unit)
        weight = Weight.stacked(weights)
        return keeping_reshape(normed, 0, -1, *weight.shape) * stored(weight)


def _halves(x: Array) -> list[Array]:
    return call("Split", x, axis=2, num_outputs=2, outputs=2)
