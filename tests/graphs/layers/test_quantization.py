"""Quantized matmuls and embedding lookups, on their own, compared with NumPy."""

import numpy as np
import pytest

from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import pad, scalar
from onnxbake.graphs.description.transformer import Linear, Weight
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.layers.quantization import quantize
from onnxbake.graphs.layers.quantization.embedding import QuantizedTable
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.quantization.matmul import MatMuls
from onnxbake.graphs.layers.quantization.precision import bits_for
from onnxbake.graphs.model import LogitsNeeded
from tests.support.traced import traced

pytestmark = pytest.mark.oldest

MAX_ERROR = {8: 0.03, 4: 0.15}
each_matmul = pytest.mark.parametrize(
    ("matmuls_class", "bits"),
    [(matmuls_class, bits) for matmuls_class in (MatMuls, FusedMatMuls) for bits in MAX_ERROR],
)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def weight_of(values):
    return Weight("weight", values.shape, lambda: values)


def matmul(matmuls_class, bits, values):
    weight = weight_of(values)
    run = traced(lambda x: [matmuls_class()(x, weight, bits_for(bits, weight))], ("FLOAT", 3))
    return lambda x: run(x)[0]


def relative_error(found, expected):
    """Return the relative error of the worst row."""
    return (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


@each_matmul
def test_a_matmul_of_several_blocks_is_right_in_a_subgraph_too(matmuls_class, bits):
    values, x = normal(0, 64, 256), normal(1, 1, 5, 256)

    def in_branch(x):
        return [cond(x.size() > 0, lambda: matmuls_class()(x, weight_of(values), bits), lambda: x)]

    (found,) = traced(in_branch, ("FLOAT", 3))(x)
    assert relative_error(found, x @ values.T) < MAX_ERROR[bits]


@each_matmul
@pytest.mark.parametrize(("inputs", "size"), [(96, 1), (256, 1e-9), (64, 1e7), (40, 1), (7, 1)])
def test_matmuls_are_close_at_any_shape_and_magnitude(matmuls_class, bits, inputs, size):
    weights, x = normal(0, 50, inputs) * size, normal(1, 2, 3, inputs)
    x[1] *= 1e4
    assert (
        0 < relative_error(matmul(matmuls_class, bits, weights)(x), x @ weights.T) < MAX_ERROR[bits]
    )


@each_matmul
@pytest.mark.parametrize("rotated", [False, True])
def test_the_largest_codes_do_not_overflow(matmuls_class, bits, rotated):
    """An x86 processor without VNNI adds pairs of products in 16 bits, where these could."""
    weights = np.ones((16, 128), np.float32) * np.sign(normal(0, 16, 1))
    weights = quantize.hadamard_rotate(weights) if rotated else weights
    x = weights[None]
    assert relative_error(matmul(matmuls_class, bits, weights)(x), x @ weights.T) < MAX_ERROR[bits]


@pytest.mark.parametrize("matmuls_class", [MatMuls, FusedMatMuls])
def test_the_rotation_reduces_the_error_from_an_outlier(matmuls_class):
    weights, x = normal(0, 64, 256), normal(1, 1, 4, 256)
    weights[:, 5], x[..., 5] = 0, 100
    unrotated = np.rint(x / 100 * 127) * 100 / 127 @ weights.T
    assert (
        relative_error(matmul(matmuls_class, 8, weights)(x), x @ weights.T)
        < relative_error(unrotated, x @ weights.T) / 2
    )


@each_matmul
@pytest.mark.parametrize("inputs", [96, 192, 256])
def test_a_token_has_the_same_bits_in_any_filled_pass(matmuls_class, bits, inputs):
    matmuls, weight = matmuls_class(), weight_of(normal(0, 70, inputs))

    def filled(x):
        count = x.size(1)
        fillers = matmuls.filled_count(count) - count if bits == 4 else 0
        return [matmuls(pad(x, 0, fillers, 0.0, axis=1), weight, bits)[:, :count]]

    run, x = traced(filled, ("FLOAT", 3)), normal(1, 1, 12, inputs)
    x[0, 3], x[0, 4] = 0, x[0, 4] * 1e6
    (together,) = run(x)
    assert not together[0, 3].any()
    for count in range(1, 12):
        np.testing.assert_array_equal(run(x[:, -count:])[0], together[:, -count:])


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_an_int4_weight_is_prepacked_at_any_depth(depth):
    """Without prepacking, `MatMulNBits` does not quantize its input, and so gives other bits."""
    values, x = normal(0, 64, 256), normal(1, 1, 4, 256)

    def nested(x, depth):
        if depth == 0:
            return FusedMatMuls()(x, weight_of(values), 4)
        return cond(x.size(1) > depth, lambda: nested(x, depth - 1), lambda: x)

    (found,) = traced(lambda x: [nested(x, depth)], ("FLOAT", 3))(x)
    np.testing.assert_array_equal(found, matmul(FusedMatMuls, 4, values)(x))


@each_matmul
def test_a_matrix_of_zeros_gives_zeros(matmuls_class, bits):
    found = matmul(matmuls_class, bits, np.zeros((8, 32), np.float32))(normal(0, 1, 2, 32))
    np.testing.assert_allclose(found, 0, atol=1e-20)


def test_the_int4_range_search_beats_min_max_quantization():
    weights = np.random.default_rng(0).standard_t(5, (300, 256)).astype(np.float32)
    blocks = weights.reshape(300, -1, quantize.BLOCK_SIZE)
    low, high = blocks.min(2, keepdims=True), blocks.max(2, keepdims=True)
    step = (high - low) / 15
    zero = np.rint(-low / step)
    plain = ((np.rint(blocks / step) + zero).clip(0, 15) - zero) * step
    codes, zeros, scales = quantize.to_int4(weights)
    ours = (codes.reshape(blocks.shape) - zeros[..., None].astype(float)) * scales[..., None]
    assert codes.max() == 15
    assert np.square(ours - blocks).sum() < 0.95 * np.square(plain - blocks).sum()


@pytest.mark.parametrize(("bits", "max_error"), [(12, 1e-3), (8, 1.2e-2)])
@pytest.mark.parametrize("width", [24, 25, 64])
def test_rows_of_a_table_are_close_at_any_magnitude(bits, max_error, width):
    table = normal(0, 4, width) * np.array([[1e-12], [1], [1e3], [1e9]], np.float32)
    ids = np.array([[3, 0], [1, 2]])
    (found,) = traced(lambda x: [QuantizedTable(weight_of(table), bits).lookup(x)], ("INT64", 2))(
        ids
    )
    assert 0 < relative_error(found, table[ids]) < max_error


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_rescored_logits_do_not_depend_on_the_shortlist_of_another_row(precision):
    layers = layers_for(precision, portable=False, shortlist=True)
    head, x = layers.head(Linear(weight_of(normal(0, 300, 96)))), normal(1, 2, 1, 96)
    run = traced(lambda x, n: [head(x, LogitsNeeded(n, scalar(False)))], ("FLOAT", 3), ("INT64", 1))
    for count in range(1, 9):
        (alone,), (together,) = run(x[:1], np.array([count])), run(x, np.array([count, 20]))
        np.testing.assert_array_equal(alone[0], together[0])
