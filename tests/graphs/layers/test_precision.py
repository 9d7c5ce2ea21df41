"""`--precision int8` and `int4` on whole bundles, and what `verify` says of them."""

import itertools

import onnx
import pytest
from safetensors.numpy import load_file, save_file

import onnxbake
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.verify import verifier_for
from onnxbake.scripts.cli import main
from tests.support.checkpoints.tiny import VARIANTS
from tests.support.checkpoints.tiny_readers import make_reader
from tests.support.inputs.texts import PROSE
from tests.support.oracle import outcomes, repeating

PROMPTS = [*PROSE[:6], "a", " ".join(PROSE[:2])]
KINDS = {"contrib": {}, "loop": {"search": "loop"}, "portable": {"portable": True}}
AGREEMENT = {"int8": 0.9, "int4": 0.45}
"""The least share of tokens that must be those of fp32.

Random weights give many near ties, so these are far below what real models reach.
"""

_QUICK = {
    ("t5-wide-heads", "int8", "contrib"): (),  # Its heads are wide enough to rotate their values.
    ("qwen2", "int4", "loop"): pytest.mark.oldest,
    ("bart", "int4", "portable"): (),
}
each_bundle = pytest.mark.parametrize(
    ("variant", "precision", "kind"),
    [
        pytest.param(*case, marks=_QUICK.get(case, pytest.mark.slow))
        for case in itertools.product([*VARIANTS, "t5-wide-heads"], AGREEMENT, KINDS)
    ],
)


@each_bundle
def test_most_tokens_are_those_of_fp32(shelf, variant, precision, kind):
    bundle = shelf.bundle(variant, precision=precision, **KINDS[kind])
    reference = verifier_for(bundle)._oracle
    brief = {"max_new_tokens": 8}
    settings = bundle.metadata["defaults"] | brief
    agreed = []
    for (found,) in bundle.run(PROSE[:24], **brief):
        agreed += reference.agreements(found.input_ids, found.output_ids, settings)
    assert sum(agreed) / len(agreed) > AGREEMENT[precision]
    assert bundle.metadata["precision"] == precision


@each_bundle
def test_a_row_gets_the_same_result_in_any_batch(shelf, variant, precision, kind):
    bundle = shelf.bundle(variant, precision=precision, **KINDS[kind])
    for search in [{}, {"num_beams": 3}, {"top_k": 0, "seed": 1, "num_return_sequences": 2}]:
        alone = [bundle.run(text, max_new_tokens=12, **search)[0] for text in PROMPTS]
        # The extra beam that the contrib engine adds can change a score by 1e-8.
        expected = [
            [(*rest, pytest.approx(score, rel=0, abs=1e-7)) for *rest, score in row]
            for row in outcomes(alone)
        ]
        assert outcomes(bundle.run(PROMPTS, max_new_tokens=12, **search)) == expected


@each_bundle
def test_a_draft_changes_no_token(shelf, variant, precision, kind):
    """Only a text that is alone gets drafts, and few allowed tokens make it repeat itself."""
    bundle = shelf.bundle(variant, precision=precision, **KINDS[kind])
    assert bundle.metadata["speculation"] == (kind != "contrib")
    parameters = repeating(shelf.oracle(variant), 6)
    alone = [bundle.run(text, **parameters)[0] for text in PROMPTS]
    assert alone == bundle.run(PROMPTS, **parameters)


@pytest.mark.parametrize(("precision", "bits"), [("int8", 12), ("int4", 8)])
def test_a_tied_matrix_is_stored_once(shelf, precision, bits):
    config = shelf.oracle("qwen2").model.config
    tensors = onnx.load(shelf.path("qwen2", precision=precision, search="loop")).graph.initializer
    size = sum(len(it.raw_data) for it in tensors if it.name.startswith(("embed_tok", "lm_head")))
    assert size == config.vocab_size * (config.hidden_size * bits // 8 + 4)  # With a scale a row.


def negate(folder, name):
    weights = load_file(folder / "model.safetensors")
    save_file(weights | {name: -weights[name]}, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("options", [{}, {"expose": "none", "defaults": {"num_beams": 2}}], ids=str)
def test_verify_reports_quality_and_fails_only_on_a_broken_bundle(shelf, folder, capsys, options):
    command = ["verify", str(shelf.path(precision="int8", **options)), *PROSE[:2]]
    assert main(command) == 0
    report = capsys.readouterr().out
    assert "are what fp32 picks" in report and "DIFFERENT" not in report

    negate(folder, "decoder.final_layer_norm.weight")
    assert main([*command, "--model", str(folder)]) == 1
    report = capsys.readouterr().out
    assert "QUANTIZED" in report and "\n0.0% of " in report and "too few" in report


@pytest.mark.parametrize("precision", ["int8", pytest.param("int4", marks=pytest.mark.slow)])
def test_answers_are_mostly_those_of_fp32_in_any_batch(tmp_path, capsys, precision):
    make_reader(tmp_path, "bert")
    bundle = onnxbake.Bundle(onnxbake.bake(tmp_path, tmp_path / "b.onnx", precision=precision))
    comparisons = list(verifier_for(bundle).compare([Sample("Who?", it) for it in PROSE[:10]]))
    assert not any(each.differences for each in comparisons)
    assert sum(not each.drift for each in comparisons) >= AGREEMENT[precision] * len(comparisons)
    alone = [bundle.answer("Who?", context) for context in PROMPTS]
    assert bundle.answer(["Who?"] * len(PROMPTS), PROMPTS) == alone

    negate(tmp_path, "qa_outputs.weight")
    assert main(["verify", str(tmp_path / "b.onnx")]) == 1
    assert "too few" in capsys.readouterr().out
    assert main(["verify", str(tmp_path / "b.onnx"), "Who?", "--context", PROSE[0]]) == 0


def test_a_tokenizer_has_no_precision(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="tokenize has no use for --precision"):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "b", task="tokenize", precision="int8")
