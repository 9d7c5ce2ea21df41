"""Quantized matmuls and embedding lookups, on their own, compared with NumPy."""

import numpy as np
import pytest

from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import pad, scalar
from onnxbake.graphs.description.transformer import Linear, Weight
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.layers.quantization import feedback, int4, quantize
from onnxbake.graphs.layers.quantization.embedding import QuantizedTable
from onnxbake.graphs.layers.quantization.fixed_scales import fixed_scale
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.quantization.matmul import MatMuls
from onnxbake.graphs.layers.quantization.planes import PlanarTable
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.model import LogitsNeeded
from tests.support.running.traced import traced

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
    layers = Layers(PRECISIONS[f"int{bits}"], False, matmuls_class())
    run = traced(lambda x: [layers.linear(x, Linear(weight_of(values)))], ("FLOAT", 3))
    return lambda x: run(x)[0]


def relative_error(found, expected):
    """Return the relative error of the worst row."""
    return (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


@each_matmul
@pytest.mark.parametrize("block_size", feedback.BLOCK_SIZES)
def test_a_matmul_of_several_blocks_is_right_in_a_subgraph_too(matmuls_class, bits, block_size):
    values, x = normal(0, 64, 3 * block_size), normal(1, 1, 5, 3 * block_size)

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


@pytest.mark.parametrize("matmuls_class", [MatMuls, FusedMatMuls])
def test_a_fixed_scale_is_close_despite_an_outlier_and_the_same_in_any_pass(matmuls_class):
    weights, bias, x = normal(0, 70, 96), normal(1, 70) * 10, normal(2, 1, 500, 96)
    weights[:, 5], x[..., 5] = weights[:, 5] / 100, x[..., 5] * 100
    linear = Linear(weight_of(weights), Weight("bias", bias.shape, lambda: bias))
    matmuls = matmuls_class(fixed={"weight": fixed_scale(x[0, 12:], linear)})
    layers = Layers(PRECISIONS["int8"], False, matmuls)
    run, unseen = traced(lambda x: [layers.linear(x, linear)], ("FLOAT", 3)), x[:, :12]
    (together,) = run(unseen)
    assert relative_error(together - bias, unseen @ weights.T) < MAX_ERROR[8]
    for count in range(1, 12):
        np.testing.assert_array_equal(run(unseen[:, -count:])[0], together[:, -count:])


@pytest.mark.parametrize("matmuls_class", [MatMuls, FusedMatMuls])
@pytest.mark.parametrize("many_tokens", [False, True])
def test_token_scales_fit_tokens_unlike_the_measured_ones(matmuls_class, many_tokens):
    weights, bias, samples = normal(0, 70, 160), normal(1, 70) / 100, normal(2, 500, 160)
    linear = Linear(weight_of(weights), Weight("bias", bias.shape, lambda: bias))
    matmuls = matmuls_class(fixed={"weight": fixed_scale(samples, linear)}, many_tokens=many_tokens)
    layers = Layers(PRECISIONS["int8"], False, matmuls.with_token_scales())
    run = traced(lambda x: [layers.linear(x, linear)], ("FLOAT", 3))
    x = normal(3, 1, 4, 160) * np.float32([[0], [0.01], [1], [100]])
    (together,) = run(x)
    np.testing.assert_array_equal(together[0, 0], bias)
    for place in range(1, 4):
        result = together[:, place : place + 1]
        assert relative_error(result - bias, x[:, place] @ weights.T) < MAX_ERROR[8]
        np.testing.assert_array_equal(run(x[:, place : place + 1])[0], result)


def test_tokens_of_very_different_sizes_get_no_fixed_scale():
    linear, samples = Linear(weight_of(normal(0, 70, 96))), normal(1, 100, 96)
    assert fixed_scale(samples, linear) is not None
    samples[0] *= 10
    assert fixed_scale(samples, linear) is None


@each_matmul
@pytest.mark.parametrize("inputs", [3 * size for size in feedback.BLOCK_SIZES])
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


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_an_int4_weight_is_prepacked_at_any_depth_and_right_without_optimizations(depth):
    """Only with a prepacked weight does `MatMulNBits` quantize its input."""
    values, x = normal(0, 64, 512), normal(1, 1, 4, 512)

    def nested(x, depth):
        if depth == 0:
            return FusedMatMuls()(x, weight_of(values), 4)
        return cond(x.size(1) > depth, lambda: nested(x, depth - 1), lambda: x)

    (usual,), (plain,) = (
        traced(lambda x: [nested(x, depth)], ("FLOAT", 3), optimizes=it)(x) for it in (True, False)
    )
    assert relative_error(plain, x @ values.T) < MAX_ERROR[4]
    assert 1e-3 < relative_error(usual, plain) < 2e-2


@each_matmul
def test_a_matrix_of_zeros_gives_zeros(matmuls_class, bits):
    found = matmul(matmuls_class, bits, np.zeros((8, 32), np.float32))(normal(0, 1, 2, 32))
    np.testing.assert_allclose(found, 0, atol=1e-20)


def int4_errors(blocks, scales, moments=None):
    codes = int4.to_codes(blocks, int4.Levels(-8 * scales, scales), moments)
    return ((codes - 8.0) * scales - blocks).reshape(-1, blocks.shape[2])


def test_the_int4_range_search_beats_the_full_range():
    blocks = feedback.in_blocks(normal(0, 300, 256))
    plain = int4_errors(blocks, np.abs(blocks).max(1, keepdims=True) / 8)
    assert (
        np.square(int4_errors(blocks, int4.best_scales(blocks))).sum()
        < 0.9 * np.square(plain).sum()
    )


def test_measured_inputs_reduce_the_int4_error_on_other_inputs():
    """The first sample is as much larger than the others as a text's first token can be."""
    blocks, sizes = feedback.in_blocks(normal(0, 64, 256)), np.exp(normal(1, 256))
    measured, other = (quantize.hadamard_rotate(normal(seed, 500, 256) * sizes) for seed in (2, 3))
    measured[0] = 1e4
    scales = int4.best_scales(blocks)
    plain, ours = (
        int4_errors(blocks, scales, it) for it in (None, feedback.input_moments(measured))
    )
    assert np.square(other @ ours).sum() < 0.7 * np.square(other @ plain).sum()


def test_feedback_keeps_the_sums_of_int8_pairs_within_16_bits():
    weights = np.ones((64, 128), np.float32) + normal(0, 64, 128) * 0.004
    codes, scales = quantize.to_int8(weights, feedback.input_moments(normal(1, 100, 128)))
    assert (codes[:, ::2].astype(int) + codes[:, 1::2]).max() == 128
    assert relative_error(codes * scales[:, None], weights) < 0.02


@pytest.mark.parametrize("width", [32, 192, 256])
def test_rows_of_two_planes_are_close_at_any_magnitude(width):
    table = normal(0, 4, width) * np.array([[1e-12], [1], [1e3], [1e9]], np.float32)
    ids = np.array([[3, 0], [1, 2]])
    (found,) = traced(lambda x: [PlanarTable(weight_of(table)).lookup(x)], ("INT64", 2))(ids)
    assert 0 < relative_error(found, table[ids]) < 1e-2


@pytest.mark.parametrize("shortlist", [True, False])
def test_the_int4_head_has_8_bits_wherever_the_search_needs_them(shortlist):
    table, bias, x = normal(0, 300, 128), normal(1, 300), normal(2, 3, 1, 128)
    linear = Linear(weight_of(table), Weight("bias", bias.shape, lambda: bias))
    head = layers_for("int4", portable=False, shortlist=shortlist).head(linear)
    run = traced(
        lambda x, n, tail: [head(x, LogitsNeeded(n, tail)), head.rough(x)],
        *[("FLOAT", 3), ("INT64", 1), ("BOOL", 0)],
    )
    expected = x[:, 0] @ table.T + bias
    whole, rough = run(x, np.full(3, 5), np.array(True))
    assert relative_error(whole, expected) < 0.02 < relative_error(rough, expected) < 0.15
    listed, _ = run(x, np.full(3, 5), np.array(False))
    best = np.arange(3)[:, None], np.argsort(expected)[:, -5:]
    assert relative_error(listed[best], expected[best]) < 0.01


@pytest.mark.parametrize(("bits", "max_error"), [(12, 1e-3), (8, 1.2e-2)])
@pytest.mark.parametrize("width", [24, 25, 64])
def test_rows_of_a_table_are_close_at_any_magnitude(bits, max_error, width):
    table = normal(0, 4, width) * np.array([[1e-12], [1], [1e3], [1e9]], np.float32)
    ids = np.array([[3, 0], [1, 2]])
    (found,) = traced(lambda x: [QuantizedTable(weight_of(table), bits).lookup(x)], ("INT64", 2))(
        ids
    )
    assert 0 < relative_error(found, table[ids]) < max_error


@pytest.mark.parametrize("precision", ["fp32", "int8", "int4"])
def test_rescored_logits_do_not_depend_on_the_shortlist_of_another_row(precision):
    layers = layers_for(precision, portable=False, shortlist=True)
    head, x = layers.head(Linear(weight_of(normal(0, 300, 128)))), normal(1, 2, 1, 128)
    run = traced(lambda x, n: [head(x, LogitsNeeded(n, scalar(False)))], ("FLOAT", 3), ("INT64", 1))
    for count in range(1, 9):
        (alone,), (together,) = run(x[:1], np.array([count])), run(x, np.array([count, 20]))
        np.testing.assert_array_equal(alone[0], together[0])
