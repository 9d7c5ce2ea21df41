"""An input's self-attention runs in blocks of queries, whose edges must not show in any result."""

import numpy as np
import pytest
import torch

import onnxbake
from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.description.transformer import Heads
from onnxbake.graphs.layers import query_blocks
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.query_blocks import QUERY_BLOCK, QueryBlocks
from onnxbake.graphs.layers.standard import Layers, Projections
from tests.support.oracle import Oracle, check, outcomes
from tests.support.texts import PROSE
from tests.support.tiny import bake_untried
from tests.support.traced import traced

pytestmark = pytest.mark.filterwarnings("ignore:--portable rounds")

HEADS = Heads(count=4, key_value_count=2, size=16, scale=0.25)
LENGTHS = [4, QUERY_BLOCK - 4, QUERY_BLOCK, QUERY_BLOCK + 4, 2 * QUERY_BLOCK, 3 * QUERY_BLOCK + 8]
LONGEST = max(LENGTHS)
RANDOM = np.random.default_rng(0)
QUERY, KEY, VALUE = (
    RANDOM.standard_normal((len(LENGTHS), LONGEST, count * HEADS.size), np.float32)
    for count in (HEADS.count, HEADS.key_value_count, HEADS.key_value_count)
)
BIAS = RANDOM.standard_normal((2 * LONGEST + 1, HEADS.count), np.float32)
"""Unlike T5's, it differs at every offset, so a window in the wrong place always shows."""


def attention_in_blocks(kind, causal):
    """Return a function that runs attention on the given rows of `QUERY`, `KEY` and `VALUE`.

    It attends as a decoder if `causal`, and otherwise as an encoder with a relative bias.
    """
    layers = kind(PRECISIONS["fp32"], shortlist=False)

    def attend(query, key, value, lengths, bias):
        length = query.size(1)
        mask = layers.key_mask(arange(length) < lengths[:, None])
        options = {"causal": True} if causal else {"mask": mask, "bias": bias}
        return [QueryBlocks(layers, length, **options)(Projections(query, key, value), HEADS)]

    run = traced(attend, *[("FLOAT", 3)] * 3, ("INT64", 1), ("FLOAT", 2))

    def on(rows):
        lengths = np.array(LENGTHS)[rows]
        length = lengths.max()
        bias = BIAS[LONGEST - length : LONGEST + length + 1]
        return run(*(x[rows, :length] for x in (QUERY, KEY, VALUE)), lengths, bias)[0]

    return on


def attention_in_torch(row, causal):
    positions = np.arange(LENGTHS[row])
    query, key, value = (
        torch.tensor(x[row, positions]).unflatten(1, (-1, HEADS.size)).transpose(0, 1)
        for x in (QUERY, KEY, VALUE)
    )
    bias = torch.tensor(BIAS[LONGEST + positions - positions[:, None]]).permute(2, 0, 1)
    options = {"is_causal": True} if causal else {"attn_mask": bias}
    result = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, scale=HEADS.scale, enable_gqa=True, **options
    )
    return result.transpose(0, 1).flatten(1).numpy()


@pytest.mark.oldest
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kind", [Layers, FusedLayers])
def test_attention_equals_torch_and_has_the_same_bits_in_any_batch(kind, causal):
    attend = attention_in_blocks(kind, causal)
    together = attend(list(range(len(LENGTHS))))
    for row, length in enumerate(LENGTHS):
        (alone,) = attend([row])
        np.testing.assert_allclose(alone, attention_in_torch(row, causal), atol=1e-5)
        np.testing.assert_array_equal(together[row, :length], alone)


@pytest.mark.oldest
def test_a_text_longer_than_a_block_equals_transformers(shelf, bundle):
    oracle = Oracle(shelf.checkpoint("t5"), model_max_length=LONGEST)
    prompts = [" ".join(PROSE)[:length] for length in (1100, 30, 600)]
    rows = bundle.run(prompts, max_input_length=LONGEST, num_beams=2, max_new_tokens=14)
    assert [len(row[0].input_ids) // QUERY_BLOCK for row in rows] == [2, 0, 1]
    assert outcomes(rows) == oracle.expected(prompts, num_beams=2, max_new_tokens=14)


@pytest.fixture
def in_small_blocks(shelf, tmp_path, monkeypatch):
    """Most tiny models have fewer positions than a block has queries."""
    monkeypatch.setattr(query_blocks, "QUERY_BLOCK", 4)
    return lambda variant, **options: onnxbake.Bundle(
        bake_untried(shelf.checkpoint(variant), tmp_path / "b.onnx", **options), threads=1
    )


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


KINDS = {"contrib": {}, "loop": {"search": "loop"}, "portable": {"portable": True}}
PROMPTS = [PROSE[0][:length] for length in range(1, 60, 5)]


@pytest.mark.parametrize("kind", ["loop", slow("contrib"), slow("portable")])
@pytest.mark.parametrize("variant", ["qwen3", *map(slow, ["gpt2", "llama", "v1.1", "bart"])])
def test_many_small_blocks_equal_transformers(shelf, in_small_blocks, variant, kind):
    oracle = shelf.oracle(variant)
    assert {len(oracle.input_ids(text)) % 4 for text in PROMPTS} == {0, 1, 2, 3}
    bundle = in_small_blocks(variant, **KINDS[kind])
    check(bundle, oracle, PROMPTS)
    alone = [bundle.run(text, max_new_tokens=14)[0] for text in PROMPTS]
    assert outcomes(alone) == oracle.expected(PROMPTS, max_new_tokens=14)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("variant", ["qwen3", "v1.1"])
def test_a_quantized_row_gets_the_same_result_in_any_batch(in_small_blocks, variant, kind):
    bundle = in_small_blocks(variant, precision="int8", **KINDS[kind])
    alone = [bundle.run(text, max_new_tokens=12)[0] for text in PROMPTS]
    assert bundle.run(PROMPTS, max_new_tokens=12) == alone
