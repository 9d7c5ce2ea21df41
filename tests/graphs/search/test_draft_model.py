"""`--draft` saves steps, and changes no result and no input."""

import json
import shutil
from dataclasses import replace

import onnx
import onnxruntime
import pytest

import onnxbake
from tests.support.checkpoints import tiny
from tests.support.inputs.texts import PROSE
from tests.support.oracle import check
from tests.support.running.raw_stream import joined, opened
from tests.support.running.steps import steps_taken

FEATURES = {"search": "loop", "features": "grammar,stream"}
LONG = {"max_new_tokens": 30, "min_new_tokens": 30}
SAMPLED = {"do_sample": 1, "seed": 3, "temperature": 0.8}
SEARCHES = {
    "greedy": LONG,
    "to the end": {"max_new_tokens": 30},
    "sampled": LONG | SAMPLED,
    "sampled among all": LONG | SAMPLED | {"top_k": 0, "top_p": 0.9},
    "several samples": LONG | SAMPLED | {"num_return_sequences": 2},
    "beams": {"max_new_tokens": 9, "num_beams": 3},
    "processors": LONG | {"no_repeat_ngram_size": 2, "repetition_penalty": 1.3},
    "stop strings": LONG | {"stop": ["th", "a "]},
    "a grammar": {"regex": r"name is [a-z]{2,9}( [a-z]{1,6}){1,3}, ok"},
    "a grammar, sampled": {"regex": r"name is [a-z]{2,9}( [a-z]{1,6}){1,3}, ok", **SAMPLED},
}
each_variant = pytest.mark.parametrize(
    "variant",
    ["qwen2", "t5", *(pytest.param(it, marks=pytest.mark.slow) for it in ("bart", "phi3"))],
)


@pytest.fixture(autouse=True)
def cheap_drafts(request, monkeypatch):
    """The tiny models are all of one size, so none could pay for drafting for another."""
    if "too_large" not in request.node.name:
        monkeypatch.setattr("onnxbake.builders.tasks.drafting.step_cost", lambda *_: 0.05)


def drafting(shelf, variant, **options):
    """The options of a bake whose draft model is the model itself, and so is mostly right."""
    return FEATURES | options | {"draft": str(shelf.checkpoint(variant))}


@pytest.mark.oldest
@each_variant
@pytest.mark.parametrize("parameters", SEARCHES.values(), ids=SEARCHES)
def test_a_draft_model_changes_no_result(shelf, variant, parameters):
    plain = shelf.bundle(variant, **FEATURES)
    drafted = shelf.bundle(variant, **drafting(shelf, variant))
    for texts in (PROSE[:1], PROSE[1:4], ["a"], []):
        assert drafted.run(texts, **parameters) == plain.run(texts, **parameters)


@each_variant
def test_with_a_draft_model_the_tokens_are_those_of_transformers(shelf, variant):
    check(
        shelf.bundle(variant, **drafting(shelf, variant)), shelf.oracle(variant), PROSE[:3], **LONG
    )


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("portable", [False, True])
def test_a_draft_model_changes_no_quantized_result(shelf, precision, portable):
    options = {"precision": precision, "portable": portable}
    plain = shelf.bundle("mistral", **FEATURES, **options, speculation=False)
    drafted = shelf.bundle("mistral", **drafting(shelf, "mistral", **options))
    texts = [" ".join(PROSE[:14]), PROSE[0]]  # The draft model reads only a part of the first.
    for parameters in SEARCHES.values():
        longer = parameters | {"max_new_tokens": 200}
        assert drafted.run(texts, **longer) == plain.run(texts, **longer)


@pytest.mark.oldest
def test_a_draft_model_whose_attention_rotates_its_own_heads_saves_steps(shelf):
    """Only heads of 16 values or more take that path."""
    varied = LONG | {"no_repeat_ngram_size": 1}
    path = shelf.path("llama", search="loop", draft=str(shelf.checkpoint("llama")))
    assert steps_taken(path, PROSE[0], **varied).model < 0.75 * LONG["max_new_tokens"]


@each_variant
@pytest.mark.parametrize("search", ["greedy", "sampled"])
def test_a_good_draft_model_saves_steps(shelf, variant, search):
    steps = steps_taken(
        shelf.path(variant, **drafting(shelf, variant)), PROSE[0], **SEARCHES[search]
    )
    without = steps_taken(shelf.path(variant, **FEATURES), PROSE[0], **SEARCHES[search])
    assert steps.model < 0.8 * without.model
    assert steps.draft_model > 10


def test_drafts_that_keep_failing_are_given_up(shelf):
    path = shelf.path("mistral", search="loop", draft=str(shelf.checkpoint("granite")))
    varied = {"max_new_tokens": 200, "min_new_tokens": 200, "no_repeat_ngram_size": 1}
    steps = steps_taken(path, PROSE[0], **varied)
    assert steps.model > 190
    assert 0 < steps.draft_model < 100


@each_variant
@pytest.mark.parametrize("search", ["greedy", "sampled", "a grammar"])
def test_a_stream_keeps_drafting_and_changes_no_result(shelf, variant, search):
    parameters = SEARCHES[search]
    if "regex" in parameters:
        parameters = {"grammar": onnxbake.Grammar.from_regex(parameters["regex"]).tensor}
    stream = opened(shelf.path(variant, **drafting(shelf, variant)))
    pieces = stream.pieces(PROSE[0], chunk_tokens=1, **parameters)
    whole = opened(shelf.path(variant, **FEATURES)).call(PROSE[0], **parameters)
    assert joined(pieces) == joined([whole])
    assert max(len(piece.ids) for piece in pieces[1:]) > 1
    # A new text after an old state, as in a conversation, does not go on with the old drafts.
    again = stream.pieces(PROSE[0], pieces[1].state, chunk_tokens=4, **parameters)
    assert joined(again) == joined([whole])


@pytest.mark.slow
def test_a_draft_decoder_may_know_fewer_tokens_than_its_encoder(tmp_path, monkeypatch):
    recipe = tiny.ODD_ONES["marian-separate"]
    for name, key in (("model", "decoder_vocab_size"), ("draft", "vocab_size")):
        larger = replace(recipe, config=recipe.config | {key: 1500})
        monkeypatch.setitem(tiny.ODD_ONES, name, larger)
        tiny.make_checkpoint(tmp_path / name, name)
    path = tmp_path / "b.onnx"
    tiny.bake_untried(tmp_path / "model", path, draft=tmp_path / "draft", portable=True)
    ((result,),) = onnxbake.Bundle(path).run("a", forced_bos_token_id=1450, **LONG)
    assert result.output_ids[0] == 1450


@pytest.mark.slow
def test_tokenizer_from_also_serves_a_draft_model_that_has_no_tokenizer(shelf, tmp_path):
    whole, bare = shelf.checkpoint("gpt2"), tmp_path / "bare"
    bare.mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(whole / name, bare)
    with pytest.raises(onnxbake.BakeError, match="--tokenizer-from"):
        tiny.bake_untried(whole, tmp_path / "b.onnx", draft=bare)
    tiny.bake_untried(bare, tmp_path / "b.onnx", draft=bare, tokenizer_from=whole)
    assert onnxbake.Bundle(tmp_path / "b.onnx").metadata["draft"]["model"] == "bare"


@each_variant
def test_a_stock_session_loads_a_draft_model_without_warnings(shelf, variant, capfd):
    path = shelf.path(variant, **drafting(shelf, variant))
    capfd.readouterr()
    onnxruntime.InferenceSession(path)
    assert capfd.readouterr().err == ""


def test_a_draft_model_adds_no_input_and_no_output(shelf):
    def signature(**options):
        graph = onnx.load(shelf.path("qwen2", **options)).graph
        return [*graph.input, *graph.output]

    assert signature(**drafting(shelf, "qwen2")) == signature(**FEATURES)


@pytest.mark.parametrize(
    ("model", "draft", "options", "message"),
    [
        ("qwen2", "gpt2", {}, "has another vocabulary"),
        ("mistral", "lfm2", {}, "has recurrent layers"),
        ("lfm2", "mistral", {}, "cannot check drafts.*drop --draft"),
        ("qwen2", "qwen2", {"search": "contrib"}, "--search contrib cannot check"),
        ("qwen2", "qwen2", {"speculation": False}, "--no-speculation"),
    ],
)
def test_a_pair_that_cannot_work_is_refused(shelf, tmp_path, model, draft, options, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(
            shelf.checkpoint(model), tmp_path / "b.onnx", draft=shelf.checkpoint(draft), **options
        )


def test_the_weights_tell_whether_a_draft_model_has_an_encoder(shelf, tmp_path):
    model, draft = shelf.checkpoint("t5"), tmp_path / "draft"
    draft.mkdir()
    shutil.copy(model / "model.safetensors", draft)
    config = json.loads((model / "config.json").read_text())
    del config["is_encoder_decoder"]
    (draft / "config.json").write_text(json.dumps(config))
    tiny.bake_untried(model, tmp_path / "b.onnx", draft=draft, tokenizer_from=model)
    for name in ("config.json", "model.safetensors"):
        shutil.copy(shelf.checkpoint("mistral") / name, draft)
    with pytest.raises(onnxbake.BakeError, match="has no encoder"):
        tiny.bake_untried(model, tmp_path / "b.onnx", draft=draft, tokenizer_from=model)


def test_a_draft_model_that_is_too_large_to_pay_is_refused(shelf, tmp_path):
    checkpoint = shelf.checkpoint("qwen2")
    with pytest.raises(onnxbake.BakeError, match=r"of the model's time.*a smaller model"):
        onnxbake.bake(checkpoint, tmp_path / "b.onnx", draft=checkpoint)
