"""The benchmarks' arithmetic and prompts. Nothing here is timed."""

import onnx
import pytest

from benchmarks.data.prompts import varied_prompts
from benchmarks.data.workloads import T5, WORKLOADS
from benchmarks.harness.bandwidth import bytes_per_step, nodes_per_step
from benchmarks.peers import LLAMA_CPP
from benchmarks.speed import Row
from onnxbake import batch_size


def test_speedups_are_against_the_median_of_the_fastest_peer():
    times = {"transformers": [9], "ctranslate2": [1, 6, 7], "contrib": [12], "loop": [2, 3, 90]}
    row = Row(WORKLOADS[0], "fp32", times | {"portable": [1]}, {}, None)
    assert row.speedups() == {"contrib": 0.5, "loop": 2}
    assert row.speedups(LLAMA_CPP) == {}
    row.times.update({"llama.cpp": [9], "llama.cpp-flash": [3]})
    assert (row.speedups()["loop"], row.speedups(LLAMA_CPP)["loop"]) == (2, 1)


def test_the_nodes_of_a_step_are_those_of_the_subgraph_that_runs_the_decoder(shelf, engine):
    path = shelf.path("qwen2", engine)
    graphs = [each.g for node in onnx.load(path).graph.node for each in node.attribute]
    (step,) = (g for g in graphs if any("/decoder/block_0/" in node.name for node in g.node))
    assert nodes_per_step(path) == len(step.node)


def test_a_step_reads_the_decoder_and_a_byte_for_each_weight_of_the_head(shelf, oracle):
    weights = dict(oracle.model.decoder.block.named_parameters())
    once = ("EncDecAttention.k", "EncDecAttention.v", "relative_attention_bias", "layer_norm")
    each_step = [it for name, it in weights.items() if not any(part in name for part in once)]
    head, hadamard = oracle.model.lm_head.weight.numel(), 4 * 32 * 32
    assert bytes_per_step(shelf.path()) == 4 * sum(it.numel() for it in each_step) + head + hadamard


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_the_wrapper_runs_each_timed_workload_as_one_batch(workload):
    """The peers get one batch, so a bundle that ran several would be timed on other work."""
    # A workload with several texts must not depend on a template or on baked defaults.
    assert len(workload.texts) == 1 or (workload.model == T5 and workload.parameters)
    metadata = {"task": "generate", "defaults": {}, "prefix": "", "chat": None}
    lengths = [len(text.encode()) for text in workload.texts]
    batches = batch_size.cut(lengths, batch_size.token_estimate(metadata, workload.parameters))
    assert batches == [list(range(len(lengths)))]


def test_there_are_500_different_prompts():
    assert len(set(varied_prompts(T5, 500))) == 500
