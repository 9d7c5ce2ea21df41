"""Folding changes the weights of a quantized stack, and must not change what it computes."""

from dataclasses import replace

import numpy as np
import pytest

from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    Norm,
    Stack,
    Weight,
)
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.layers.quantization.folding import folded
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.models.transformer.stack import StackRunner
from tests.support.running.traced import traced

WIDTH = 64


def random_stack(rms=False):
    """Return a pre-norm stack with biases, and with columns of very unequal size."""
    random = np.random.default_rng(0)

    def weight(name, *shape):
        values = random.standard_normal(shape) * random.uniform(0.02, 0.2, shape[-1])
        return Weight(name, shape, lambda: values.astype(np.float32))

    def linear(name):
        return Linear(weight(name, WIDTH, WIDTH), weight(f"{name}.bias", WIDTH))

    def norm(name):
        bias = None if rms else weight(f"{name}.bias", WIDTH).scaled(8)
        return Norm(weight(name, WIDTH).scaled(8), bias, 1e-5)

    projections = {name: linear(name) for name in ("query", "key", "value", "output")}
    attention = Attention(norm=norm("first"), heads=Heads(2, 2, 32, 0.3), **projections)
    matrices = {name: linear(name) for name in ("gate", "up", "down")}
    blocks = [Block(attention, FeedForward(norm=norm("second"), activation="silu", **matrices))]
    return Stack(embedding=weight("embedding", 20, WIDTH), blocks=blocks, final_norm=norm("last"))


def hidden_states(stack, precision, portable=False):
    runner = StackRunner(stack, layers_for(precision, portable=portable))
    return traced(lambda ids: [runner.encode(ids)], ("INT64", 2))(np.arange(16).reshape(2, 8))[0]


@pytest.mark.parametrize("pre_norm", [True, False])
def test_a_folded_stack_computes_the_same(pre_norm):
    stack = random_stack() if pre_norm else replace(random_stack(), final_norm=None)
    attention = folded(stack, PRECISIONS["int8"]).blocks[0].mixer
    assert attention.output.input_form == "rotated"
    assert (attention.norm != stack.blocks[0].mixer.norm) == pre_norm
    expected = hidden_states(stack, "fp32")
    assert (
        0
        < np.linalg.norm(hidden_states(stack, "int8") - expected)
        < 0.03 * np.linalg.norm(expected)
    )


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("rms", [False, True])
def test_only_rms_norms_allow_a_rotated_residual_stream(rms, portable):
    stack = random_stack(rms)
    changed = folded(stack, replace(PRECISIONS["int4"], rotates_residual=True))
    assert (changed.blocks[0].feed_forward.up.input_form == "normalized") == rms
    found, expected = (hidden_states(it, "fp32", portable) for it in (changed, stack))
    np.testing.assert_allclose(found, expected, atol=1e-4)
