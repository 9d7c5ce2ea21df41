"""The benchmarks' arithmetic and prompts. Nothing here is timed."""

from benchmarks.bandwidth import bytes_per_step
from benchmarks.prompts import varied
from benchmarks.speed import Row
from benchmarks.workloads import T5, WORKLOADS


def test_speedups_are_against_the_median_of_the_fastest_peer():
    times = {"transformers": [9], "ctranslate2": [1, 6, 7], "contrib": [12], "loop": [2, 3, 90]}
    row = Row(WORKLOADS[0], "fp32", times | {"portable": [1]}, {}, None)
    assert row.speedups() == {"contrib": 0.5, "loop": 2}


def test_a_step_reads_the_decoder_and_a_byte_for_each_weight_of_the_head(shelf, oracle):
    weights = dict(oracle.model.decoder.block.named_parameters())
    once = ("EncDecAttention.k", "EncDecAttention.v", "relative_attention_bias", "layer_norm")
    each_step = [it for name, it in weights.items() if not any(part in name for part in once)]
    head, mixer = oracle.model.lm_head.weight.numel(), 4 * 32 * 32
    assert bytes_per_step(shelf.path()) == 4 * sum(it.numel() for it in each_step) + head + mixer


def test_there_are_500_different_prompts():
    assert len(set(varied(T5, 500))) == 500
