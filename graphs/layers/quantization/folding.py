"""Folds some of a quantized matmul's preparation of its input into the layers that make that input.

Each function returns a description that computes the same as before, but for rounding.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Floats,
    GatedDeltaNet,
    Linear,
    Norm,
    ShortConvolution,
    Stack,
    Sublayer,
    Weight,
)
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.precision import Precision
from onnxbake.graphs.layers.quantization.quantize import FOLDED_ROTATION, ROTATION

Part = TypeVar("Part", bound=Sublayer)

_READERS: dict[type[Sublayer], tuple[str, ...]] = {
    Attention: ("query", "key", "value", "gate"),
    FeedForward: ("gate", "up"),
    GatedDeltaNet: ("query_key_value", "gate", "beta", "time_step"),
    ShortConvolution: ("input",),
}
"""The linear layers that read each kind of sublayer's input."""


def folded(stack: Stack, precision: Precision) -> Stack:
    """Apply every fold that fits `stack` at this precision."""
    if precision.matrices == 32:
        return stack
    stack = _each_part(stack, lambda part, _: _with_rotated_values(part))
    stack = _each_part(stack, lambda part, _: _with_equalized_down(part))
    # In a post-norm stack a norm's output is also the residual, which must not be scaled.
    if stack.final_norm is None:
        return stack
    if precision.rotates_residual and can_rotate_residual(stack):
        return _with_rotated_residual(stack, stack.final_norm)
    return _each_part(stack, _equalized)


def _each_part(stack: Stack, change: Callable[[Any, dict[str, Linear]], Any]) -> Stack:
    """Call `change` with each sublayer, and with the layers that read its input, by name."""

    def changed(part: Part, names: tuple[str, ...] = ()) -> Part:
        names = names or _READERS[type(part)]
        return change(part, {name: it for name in names if (it := getattr(part, name))})  # type: ignore[no-any-return]

    def changed_block(block: Block) -> Block:
        cross = block.cross_attention and changed(block.cross_attention, ("query",))
        return Block(changed(block.mixer), changed(block.feed_forward), cross)

    return replace(stack, blocks=list(map(changed_block, stack.blocks)))


def _equalized(part: Part, readers: dict[str, Linear]) -> Part:
    """Equalize the `readers`, and undo that in the norm that they read."""
    if (norm := part.norm) is None:
        return part
    together = Linear.stacked(*readers.values()).weight
    factors = cache(lambda: quantize.equalization_factors(together.read()))

    def multiplied(weight: Weight) -> Weight:
        return weight.changed("equalized", lambda values: values * factors())

    def divided(weight: Weight) -> Weight:
        return weight.changed("equalized", lambda values: values / factors())

    changes: dict[str, Any] = {
        "norm": replace(norm, weight=divided(norm.weight), bias=norm.bias and divided(norm.bias)),
        **{name: replace(it, weight=multiplied(it.weight)) for name, it in readers.items()},
    }
    return replace(part, **changes)


def _with_equalized_down(part: Sublayer) -> Sublayer:
    """Equalize the down projection, and undo that in `up`, if a factor there passes through."""
    if not isinstance(part, FeedForward) or (part.gate is None and part.activation != "relu"):
        return part
    factors = cache(lambda: quantize.equalization_factors(part.down.weight.read()))

    def divided(weight: Weight) -> Weight:
        return weight.changed("for_down", lambda values: (values.T / factors()).T)

    up = Linear(divided(part.up.weight), part.up.bias and divided(part.up.bias))
    down = part.down.weight.changed("equalized", lambda values: values * factors())
    return replace(part, up=up, down=replace(part.down, weight=down))


def _with_rotated_values(part: Sublayer) -> Sublayer:
    """Rotate the values at bake time, so that the output projection need not rotate its input.

    A head's result is a weighted sum of its values, so it comes out rotated too. That needs each
    rotated block to lie within one head, and no gate to follow.
    """
    if not isinstance(part, Attention) or part.heads.size % ROTATION or part.gate is not None:
        return part
    size = math.gcd(part.heads.size, FOLDED_ROTATION)
    value, output = _rotated_outputs(part.value, size), _rotated_inputs(part.output, size)
    return replace(part, value=value, output=output)


def can_rotate_residual(stack: Stack) -> bool:
    """Of all norms, only an RMS norm without its weight is the same in every basis."""
    blocks = [(it.mixer, it.cross_attention, it.feed_forward) for it in stack.blocks]
    parts = [part for block in blocks for part in block if part is not None]
    are_rms = all(it.norm and it.norm.bias is None and it.output_norm is None for it in parts)
    return are_rms and stack.final_norm is not None


def _with_rotated_residual(stack: Stack, final_norm: Norm) -> Stack:
    """Keep the residual stream rotated, from the first norm to the last.

    No matmul that reads it then has to rotate its input. Each norm's weight moves into its readers.
    """

    def rotated(part: Any, readers: dict[str, Linear]) -> Any:
        gains = part.norm.weight

        def reading(linear: Linear) -> Linear:
            weight = linear.weight.changed("normed", lambda values: values * gains.read())
            weight = quantize.with_rotated_inputs(weight, FOLDED_ROTATION)
            return Linear(weight, linear.bias, "normalized")

        writer = "down" if isinstance(part, FeedForward) else "output"
        changes = {name: reading(linear) for name, linear in readers.items()}
        changes[writer] = _rotated_outputs(getattr(part, writer), FOLDED_ROTATION)
        return replace(part, norm=replace(part.norm, weight=Weight.full(gains.shape, 1)), **changes)

    first, *others = _each_part(stack, rotated).blocks
    assert first.mixer.norm is not None
    mixer = replace(first.mixer, norm=replace(first.mixer.norm, rotates_first=True))
    blocks = [replace(first, mixer=mixer), *others]
    return replace(stack, blocks=blocks, final_norm=replace(final_norm, rotates_first=True))


def _rotated_inputs(linear: Linear, size: int) -> Linear:
    return Linear(quantize.with_rotated_inputs(linear.weight, size), linear.bias, "rotated")


def _rotated_outputs(linear: Linear, size: int) -> Linear:
    def rotated(weight: Weight) -> Weight:
        return weight.changed("rotated_outputs", partial(_rotate_rows, size=size))

    return replace(linear, weight=rotated(linear.weight), bias=linear.bias and rotated(linear.bias))


def _rotate_rows(values: Floats, size: int) -> Floats:
    matrix = quantize.hadamard_matrix(len(values), size)
    blocks = values.reshape(len(values) // len(matrix), len(matrix), -1)
    return (matrix @ blocks).reshape(values.shape)
