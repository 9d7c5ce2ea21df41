"""The benchmarks' arithmetic and prompts. Nothing here is timed."""

import numpy as np
import onnx
import pytest
import scipy.special
import torch
import transformers

from benchmarks.data.cases import CASES
from benchmarks.data.prompts import varied_prompts
from benchmarks.data.workloads import LARGE_SMOL, SMOL, T5
from benchmarks.harness.step_nodes import nodes_per_step
from benchmarks.peers.backend import Output
from benchmarks.peers.logits import BakedLogits
from benchmarks.quality.divergence import compare
from benchmarks.speed import columns, report, rows
from benchmarks.speed.rows import Row
from benchmarks.speed.steps import step_cost
from onnxbake.builders.tasks.registry import task_named
from onnxbake.calling import batch_rule

CHAT, SAMPLED, CONTEXT, SCHEMA, BATCH = CASES[SMOL]


def row_of(case, times, lengths=None):
    outputs = {name: [Output("", list(range((lengths or {}).get(name, 80))))] for name in times}
    return Row("int8", case, times, outputs)


def test_each_bake_is_compared_with_the_fastest_peer_that_does_not_speculate():
    peers = {"genai": [1, 9], "llama.cpp": [4, 4], "llama.cpp-draft": [1, 1]}
    row = row_of(CHAT, peers | {"default": [8, 8], "loop": [1, 3]})
    assert row.speedups() == {"default": 0.5, "loop": 2}
    assert row_of(CHAT, {"loop": [1]}).speedups() == {}


def test_records_are_compared_by_the_time_of_a_token():
    row = row_of(SCHEMA, {"genai": [60], "loop": [60]}, {"genai": 20, "loop": 30})
    assert row.speedups() == {"loop": 1.5}


def test_the_mean_is_geometric_and_leaves_out_the_schema_and_the_batch(capsys):
    ratios = zip(CASES[SMOL], [8, 0.5, 2, 0.1, 0.1], strict=True)
    report.print_means({SMOL: [row_of(case, {"genai": [it], "loop": [1]}) for case, it in ratios]})
    assert capsys.readouterr().out.endswith("| loop | 3 | 2.00 | 0.50 (int8, sampled) |\n")


def test_an_answer_that_loops_or_has_another_length_is_pointed_out():
    row = row_of(CHAT, {"genai": [1], "llama.cpp": [1], "loop": [1]}, {"genai": 79})
    row.outputs["loop"] = [Output("", list(range(20)) * 4)]
    expected = ["genai generated [79] tokens, and not 80", "loop repeated itself in 1 of 1 answers"]
    assert row.doubts() == expected


def test_libraries_take_turns_and_only_the_faster_llama_cpp_goes_on(monkeypatch):
    costs, seen = {"llama.cpp": 3, "llama.cpp-no-flash": 2, "loop": 5}, []

    class Library(str):
        def generate(self, texts, max_new_tokens, **parameters):
            if max_new_tokens == 80:
                seen.append(self)
            return [Output("", [0] * max_new_tokens)]

    def measure(calls, repeats, pause_seconds):
        return {name: call() or [costs[name]] for name, call in calls.items()}

    monkeypatch.setattr(rows, "measure", measure)
    times, _ = rows.time_calls({name: Library(name) for name in costs}, CHAT, 2, 1)
    assert times == {"llama.cpp-no-flash": [2, 2], "loop": [5, 5]}
    assert seen == [*costs, "llama.cpp-no-flash", "loop"]


def test_a_column_runs_only_the_cases_that_it_can():
    shown = columns.of_model(LARGE_SMOL, ["llama.cpp-draft", "default", "draft", "ctranslate2"])
    assert list(columns.backends_of(shown, CHAT)) == ["llama.cpp-draft", "default", "draft"]
    assert list(columns.backends_of(shown, SCHEMA)) == ["llama.cpp-draft", "draft-grammar"]
    assert list(columns.backends_of(shown, BATCH)) == ["default", "draft"]


def test_the_cost_of_a_step_is_the_mean_between_two_counts():
    output = Output("", [], clock=[(50, 7.0), (100, 7.5), (150, 9.0)])
    assert step_cost(output, 50, 150) == 20


def test_the_nodes_of_a_step_are_those_of_the_subgraph_that_runs_the_decoder(shelf, engine):
    path = shelf.path("qwen2", engine)
    graphs = [each.g for node in onnx.load(path).graph.node for each in node.attribute]
    (step,) = (g for g in graphs if any("/decoder/block_0/" in node.name for node in g.node))
    assert nodes_per_step(path) == len(step.node)


@pytest.mark.parametrize("model", [T5, SMOL])
def test_the_wrapper_runs_each_timed_call_as_one_batch(model):
    """The peers get one batch, so a bundle that ran several would be timed on other work."""
    chat = {"before": "x" * 150, "after": "x" * 50} if model == SMOL else None
    rule = task_named("generate").batch_rule({"prefix": "", "chat": chat})
    metadata = {"batch": rule._asdict(), "defaults": {}, "limits": {}}
    for case in CASES[model]:
        for texts in case.calls:
            longest = max(len(text.encode()) for text in texts)
            assert len(texts) <= batch_rule.rows_that_fit(metadata, case.parameters, longest)


def test_no_context_repeats_a_sentence_of_its_own_or_of_another():
    sentences = [it for (text,) in CONTEXT.calls for it in text.replace("\n\n", " ").split(". ")]
    assert len(set(sentences)) == len(sentences)


def test_there_are_500_different_prompts():
    assert len(set(varied_prompts(T5, 500))) == 500


def test_the_divergence_is_from_the_reference():
    logits, reference = np.array([[0.0, 3, 1], [5, 1, 0]]), np.array([[2.0, 0, 1], [9, 8, 7]])
    divergences, agreements = compare(logits, reference)
    expected = scipy.special.rel_entr(*(scipy.special.softmax(it, 1) for it in (reference, logits)))
    np.testing.assert_allclose(divergences, expected.sum(1))
    assert agreements.tolist() == [False, True]


def test_the_traced_logits_are_those_of_transformers_after_each_token(shelf, tmp_path):
    folder, ids = shelf.checkpoint("qwen2"), [5, 9, 7, 30, 9, 11, 4]
    BakedLogits().convert(str(folder), "fp32", tmp_path)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    with torch.inference_mode():
        expected = network(torch.tensor([ids])).logits[0].numpy()
    logits = BakedLogits().loader(1)(tmp_path)(ids)
    # The shortlist makes only the likeliest logits exact.
    best = expected.argsort(1)[:, -20:]
    np.testing.assert_allclose(
        *(np.take_along_axis(it, best, 1) for it in (logits, expected)), atol=1e-4
    )
