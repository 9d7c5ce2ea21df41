"""An encoder runs on blocks of queries, and a prompt is read in chunks. No edge may show."""

import pytest

import onnxbake
from onnxbake.graphs.layers.attention import packed, prompt
from onnxbake.graphs.layers.attention.packed import QUERY_BLOCK
from onnxbake.graphs.models.transformer import prefill
from tests.support.checkpoints.tiny import bake_untried
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, check, outcomes

pytestmark = pytest.mark.filterwarnings("ignore:--portable rounds")

LONGEST = 3 * QUERY_BLOCK + 8


@pytest.mark.oldest
def test_a_text_longer_than_a_block_equals_transformers(shelf, bundle):
    oracle = Oracle(shelf.checkpoint("t5"), model_max_length=LONGEST)
    prompts = [" ".join(PROSE)[:length] for length in (1100, 30, 600)]
    rows = bundle.run(prompts, max_input_length=LONGEST, num_beams=2, max_new_tokens=14)
    assert [len(row[0].input_ids) // QUERY_BLOCK for row in rows] == [2, 0, 1]
    assert outcomes(rows) == oracle.expected(prompts, num_beams=2, max_new_tokens=14)


@pytest.fixture
def in_small_blocks(shelf, tmp_path, monkeypatch):
    """Most tiny models have fewer positions than a block or a chunk has tokens."""
    monkeypatch.setattr(packed, "QUERY_BLOCK", 4)
    for module in (prompt, prefill):
        monkeypatch.setattr(module, "PROMPT_CHUNK", 4)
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
