"""Folds some of an int8 matmul's preparation of its input into the layer that makes that input.

Each function returns a description that computes the same as before, but for rounding.
"""

from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Floats,
    Linear,
    Stack,
    Weight,
)
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.precision import Precision

Sublayer = TypeVar("Sublayer", Attention, FeedForward)


def folded(stack: Stack, precision: Precision) -> Stack:
    """Apply every fold that fits `stack` at this precision."""
    # In a post-norm stack a norm's output is also the residual, which must not be scaled.
    is_pre_norm = stack.final_norm is not None

    def fold(block: Block) -> Block:
        mixer, feed_forward, cross = block.mixer, block.feed_forward, block.cross_attention
        if is_pre_norm and isinstance(mixer, Attention) and precision.keys_and_values == 8:
            mixer = _equalized(mixer, "query", "key", "value", "gate")
        if is_pre_norm and precision.matrices == 8:
            feed_forward = _equalized(feed_forward, "gate", "up")
        if precision.matrices == 8:
            mixer = _with_rotated_values(mixer) if isinstance(mixer, Attention) else mixer
            cross = cross and _with_rotated_values(cross)
        return Block(mixer, feed_forward, cross)

    return replace(stack, blocks=list(map(fold, stack.blocks)))


def _equalized(part: Sublayer, *names: str) -> Sublayer:
    """Equalize the linear layers with these `names`, and undo that in the norm that they read."""
    if (norm := part.norm) is None:
        return part
    linears: dict[str, Linear] = {name: it for name in names if (it := getattr(part, name))}
    together = Linear.stacked(*linears.values()).weight
    factors = cache(lambda: quantize.equalization_factors(together.read()))

    def multiplied(weight: Weight) -> Weight:
        return weight.changed("equalized", lambda values: values * factors())

    def divided(weight: Weight) -> Weight:
        return weight.changed("equalized", lambda values: values / factors())

    changes: dict[str, Any] = {
        "norm": replace(norm, weight=divided(norm.weight), bias=norm.bias and divided(norm.bias)),
        **{name: replace(it, weight=multiplied(it.weight)) for name, it in linears.items()},
    }
    return replace(part, **changes)


def _with_rotated_values(part: Attention) -> Attention:
    """Rotate the values at bake time, so that the output projection need not rotate its input.

    A head's result is a weighted sum of its values, so it comes out rotated too. That needs each
    rotated block to lie within one head, and no gate to follow.
    """
    if part.heads.size % quantize.BLOCK_SIZE or part.gate is not None:
        return part

    def rotate_outputs(values: Floats) -> Floats:
        by_input = values.reshape(len(values), -1).T  # A bias counts as one input.
        return quantize.hadamard_rotate(by_input).T.reshape(values.shape)

    def rotated(weight: Weight) -> Weight:
        return weight.changed("rotated", rotate_outputs)

    value = Linear(rotated(part.value.weight), part.value.bias and rotated(part.value.bias))
    return replace(part, value=value, output=replace(part.output, input_is_rotated=True))
