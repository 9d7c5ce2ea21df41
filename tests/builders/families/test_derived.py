"""The families with windows, convolutions, linear attention or other kinds of RoPE.

The prompts are longer than the windows, and some fill several chunks.
"""

import random
import shutil

import pytest
import torch

import onnxbake
from tests.support.cases.streaming_bundles import record_calls
from tests.support.checkpoints.tiny import DERIVED, SHORT_CONTEXT, edit_json
from tests.support.inputs.texts import PROSE
from tests.support.oracle import check, outcomes
from tests.support.running.raw_session import in_one_batch

PROMPTS = [" ".join(PROSE[:22]), "", PROSE[0], " ".join(PROSE[22:32]), PROSE[1]]
RECURRENT = ("lfm2", "qwen3.5")
STREAMING = {"search": "loop", "features": "messages,stream"}


def cases(forms, *quick):
    """Every variant in each form, of which only the `quick` pairs are not slow."""
    pairs = [(variant, form) for variant in DERIVED for form in forms]
    return [pytest.param(*it, marks=() if it in quick else pytest.mark.slow) for it in pairs]


@pytest.mark.parametrize(
    ("variant", "form"),
    cases(
        [{"search": None}, STREAMING, {"portable": True}],
        ("qwen3.5", STREAMING),
        ("gemma3", STREAMING),
        ("phi4", {"search": None}),
    ),
    ids=str,
)
@in_one_batch
def test_greedy_search_and_beams_equal_transformers(shelf, variant, form):
    bundle, oracle = shelf.bundle(variant, **form), shelf.oracle(variant)
    assert max(len(oracle.input_ids(text)) for text in PROMPTS) > 256
    assert (bundle.metadata["engine"] == "loop") == (variant in RECURRENT or any(form.values()))
    check(bundle, oracle, PROMPTS)
    check(bundle, oracle, PROMPTS, num_beams=3)


@pytest.mark.parametrize(
    ("variant", "form"), cases([STREAMING], ("qwen3.5", STREAMING), ("gemma3", STREAMING)), ids=str
)
def test_a_streamed_conversation_equals_transformers(shelf, variant, form):
    """It reuses the cache of earlier turns, and then of an edited history."""
    oracle, length = shelf.oracle(variant), {"min_new_tokens": 9, "max_new_tokens": 9}
    talk = shelf.bundle(variant, **form).conversation(**length)
    for turn, text in enumerate([PROSE[0], "a", " ".join(PROSE[2:14]), "b", PROSE[5], "c", "d"]):
        if turn == 5:
            talk.messages[2]["content"] = "An edit."
        pieces = list(talk.stream(text, chunk_tokens=2))
        options = {"add_generation_prompt": True, "return_tensors": "pt", "return_dict": True}
        prompt = oracle.tokenizer.apply_chat_template(talk.messages[:-1], **options)
        expected = oracle.model.generate(**prompt, **length)[0, prompt["input_ids"].shape[1] :]
        assert talk.last_result.output_ids == expected.tolist()
        assert "".join(pieces) == oracle.decode(expected)


@pytest.mark.parametrize(
    ("variant", "search"),
    [
        ("gemma3", "loop"),
        *(pytest.param("mistral", it, marks=pytest.mark.slow) for it in ("loop", "contrib")),
    ],
)
def test_an_answer_may_be_longer_than_the_window(shelf, variant, search):
    form = STREAMING if search == "loop" else {"search": search}
    bundle, oracle = shelf.bundle(variant, **form), shelf.oracle(variant)
    length = {"min_new_tokens": 280, "max_new_tokens": 280, "num_beams": 2}
    assert outcomes(bundle.run(PROSE[:1], **length)) == oracle.expected(PROSE[:1], **length)


@pytest.mark.slow
def test_the_cache_of_a_window_stops_growing(shelf, monkeypatch):
    bundle, calls = shelf.bundle("mistral", **STREAMING), record_calls(monkeypatch)
    list(bundle.stream(" ".join(PROSE[:36]), min_new_tokens=400, max_new_tokens=400))
    assert calls[0][1]["input_ids"].size > 400
    caches = [x for _, outputs in calls for name, x in outputs.items() if x.ndim == 4]
    assert max(max(x.shape) for x in caches) <= 176  # The window of 21 and 128 more, padded.


def test_an_answer_ends_where_long_rope_would_change_its_frequencies(shelf):
    bundle, oracle = shelf.bundle("phi4", search=None), shelf.oracle("phi4")
    text, length = " ".join(PROSE[:22]), {"min_new_tokens": 6, "max_new_tokens": 6}
    for tokens, count in ((-2, 3), (0, 1), (1, 6)):
        ((result,),) = bundle.run(text, max_input_length=SHORT_CONTEXT + tokens, **length)
        ids = torch.tensor([result.input_ids])
        expected = oracle.model.generate(ids, attention_mask=torch.ones_like(ids), **length)
        assert result.output_ids == expected[0, ids.shape[1] :][:count].tolist()
        assert result.finish_reason == "length"


@pytest.mark.parametrize(
    ("variant", "form"),
    cases(
        [{"precision": it} for it in ("int8", "int4")] + [{"precision": "int8", "portable": True}]
    ),
    ids=str,
)
@in_one_batch
def test_a_quantized_row_has_the_same_bits_in_any_batch_or_turn(shelf, variant, form):
    bundle = onnxbake.Bundle(shelf.path(variant, **STREAMING, **form), threads=2)
    beams = {"num_beams": 2, "max_new_tokens": 12}
    assert bundle.run(PROMPTS, **beams) == [bundle.run(text, **beams)[0] for text in PROMPTS]

    # A single text is drafted, and a batch is not. Few tokens are allowed, so that drafts are made.
    vocab_size = shelf.oracle(variant).model.config.vocab_size
    long = {"max_new_tokens": 170, "suppress_tokens": list(range(4, vocab_size))}
    assert bundle.run(PROMPTS[::2], **long)[0] == bundle.run(PROMPTS[0], **long)[0]

    talk, chance = bundle.conversation(**beams), random.Random(0)
    for text in (" ".join(chance.sample(PROSE, 3)) for _ in range(6)):
        talk.send(text)
        fresh = bundle.conversation(**beams)
        fresh.messages = talk.messages[:-2]
        fresh.send(text)
        assert talk.last_result == fresh.last_result

    exact = shelf.bundle(variant, **STREAMING)
    pairs = zip(*(it.run(PROSE, max_new_tokens=1) for it in (bundle, exact)), strict=True)
    share = sum(ours == theirs for ours, theirs in pairs) / len(PROSE)
    assert share > {"int8": 0.7, "int4": 0.3}[form["precision"]]


def test_contrib_is_refused_by_name_for_a_recurrent_family(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="--search contrib carries only KV caches"):
        onnxbake.bake(shelf.checkpoint("qwen3.5"), tmp_path / "b.onnx", search="contrib")


@pytest.mark.parametrize(
    ("variant", "changes", "message"),
    [
        ("gemma3", {"sliding_window": None}, "sliding_attention layers, but no sliding_window"),
        ("gemma3", {"layer_types": ["full_attention"]}, "a type for each of the 2 layers"),
        ("gemma3", {"final_logit_softcapping": "30"}, "must be of type float"),
        ("phi4", {"rope_scaling": {"type": "su", "short_factor": [1]}}, "has no long_factor"),
        ("phi4", {"head_dim": 16}, "long_factor in config.json must list 6 positive numbers"),
        ("qwen3.5", {"linear_num_key_heads": 3}, "a multiple of linear_num_key_heads"),
    ],
)
def test_a_config_that_does_not_fit_is_named(shelf, tmp_path, variant, changes, message):
    folder = shutil.copytree(shelf.checkpoint(variant), tmp_path / "checkpoint")
    edit_json(folder / "config.json", **changes)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(folder, tmp_path / "b.onnx")


def test_the_input_limit_is_an_option(shelf):
    assert shelf.bundle("gemma3", **STREAMING).metadata["limits"]["input_tokens"] == 32768
    bundle = shelf.bundle("phi4", features="messages", search=None, input_limit=30)
    assert len(bundle.run(PROMPTS[0], max_input_length=30)[0][0].input_ids) == 30
    with pytest.raises(onnxbake.InputError, match=r"at most 30 tokens: .* --input-limit"):
        bundle.run(PROMPTS[0], max_input_length=31)
    with pytest.raises(onnxbake.InputError, match="a conversation must have at most 30 tokens"):
        bundle.chat([{"role": "user", "content": PROMPTS[0]}])
    with pytest.raises(onnxbake.BakeError, match="--input-limit must be from 1 to"):
        shelf.bundle("phi4", input_limit=0)
