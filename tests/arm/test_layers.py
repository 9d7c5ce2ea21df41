"""Each layer that must give equal bits in any batch or draft, on its own.

Most of these tests are those that run natively. Importing one here runs it on each machine too.
"""

import itertools

import pytest

from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.layers.choice import layers_for
from tests.arm.machine import RUNTIMES, on_main_machines, parameters
from tests.graphs.layers import test_attention as attention
from tests.graphs.layers import test_quantization as quantization
from tests.graphs.layers.test_attention import (  # noqa: F401
    test_a_token_of_a_prompt_has_the_same_bits_in_any_chunk,
    test_cross_attention_has_the_same_bits_in_any_batch_or_draft,
)
from tests.graphs.layers.test_quantization import (  # noqa: F401
    normal,
    relative_error,
    test_a_matmul_of_several_blocks_is_right_in_a_subgraph_too,
    test_a_token_has_the_same_bits_in_any_filled_pass,
    test_rescored_logits_do_not_depend_on_the_shortlist_of_another_row,
    test_the_largest_codes_do_not_overflow,
    weight_of,
)
from tests.support.running.traced import traced

pytestmark = pytest.mark.usefixtures("emulated")


def test_an_outlier_does_not_drown_the_other_inputs_of_int4():
    """Some kernels quantize a whole token with one scale. Without optimizations, none does."""
    weights, x = normal(0, 64, 512), normal(1, 1, 4, 512)
    weights[:, 5], x[..., 5] = 0, 100

    def linear(x):
        layers = layers_for("int4", portable=False, shortlist=False)
        return [layers.linear(x, Linear(weight_of(weights)))]

    (usual,), (exact,) = (traced(linear, ("FLOAT", 3), optimizes=it)(x) for it in (True, False))
    assert relative_error(usual, exact) < 0.1


@pytest.mark.parametrize(
    "machine", parameters(itertools.product(["dotprod", "i8mm"], RUNTIMES)), indirect=True
)
@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_an_int4_weight_is_prepacked_at_any_depth(depth):
    """Without dotprod, the input is never quantized, so the result cannot tell this."""
    quantization.test_an_int4_weight_is_prepacked_at_any_depth_and_right_without_optimizations(
        depth
    )


@on_main_machines
@pytest.mark.slow
@attention.each_kind
@pytest.mark.parametrize("has_prompt", [True, False])
def test_a_step_has_the_same_bits_in_any_batch_or_draft(operators, has_prompt):
    attention.test_a_rotary_embedding_has_the_same_bits_in_any_batch_or_draft(operators, 100)
    attention.test_a_step_equals_torch_and_has_the_same_bits_in_any_batch_or_draft(
        operators, attention.PARTS["grouped"], has_prompt
    )
