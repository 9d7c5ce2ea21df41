"""`--with scores`, against the forward pass of transformers."""

import random

import pytest
import torch

from onnxbake import BundleError, InputError
from tests.support.cases.streaming_bundles import bundle_of
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.tool_models import make_tool_model
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_session import run_raw

CHOICES = ["a", "the", "the bridge", "the old bridge is closed", "", "in"]
CHAT = {"features": "messages,scores,stream"}
SLOW = pytest.mark.slow


@pytest.fixture
def bundle(shelf):
    return bundle_of(shelf, "chooses")


def log_probs(oracle, ids, choices, eos=None):
    """Returns the log-probability of each choice and then any EOS, from one pass for each."""
    config = oracle.model.generation_config
    forced = [] if config.forced_bos_token_id is None else [config.forced_bos_token_id]
    start = ids if oracle.decoder_only else [config.decoder_start_token_id, *forced]
    totals = []
    for choice in choices:
        tokens = oracle.tokenizer(choice, add_special_tokens=False).input_ids
        given = {"input_ids": torch.tensor([start + tokens])}
        if not oracle.decoder_only:
            given = {"input_ids": torch.tensor([ids]), "decoder_input_ids": given["input_ids"]}
        with torch.no_grad():
            steps = oracle.model(**given).logits[0, len(start) - 1 :].log_softmax(1)
        ending = steps[-1, eos or config.eos_token_id].reshape(-1).logsumexp(0)
        totals.append(sum(step[token] for step, token in zip(steps, tokens, strict=False)) + ending)
    return torch.stack(totals)


def assert_as_the_model(found, expected, choices):
    """Logarithms are compared, since a long choice's probability is tiny."""
    assert list(found.scores) == choices and found.label == choices[expected.argmax()]
    assert found.score == found.scores[found.label]
    logs = torch.tensor([*found.scores.values()]).log().clamp(min=-80)
    assert logs.tolist() == pytest.approx(expected.log_softmax(0).clamp(min=-80).tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("qwen2", CHAT),
        ("bart", {"features": "scores"}),
        pytest.param("t5", {"features": "scores,stream"}, marks=SLOW),
        pytest.param("gpt2", {"features": "scores", "portable": True}, marks=SLOW),
        pytest.param("llama2", {"features": "scores"}, marks=SLOW),
        pytest.param("lfm2", {"features": "scores"}, marks=SLOW),
    ],
)
def test_scores_are_the_models_own(shelf, variant, options):
    bundle, oracle = shelf.bundle(variant, search="loop", **options), shelf.oracle(variant)
    eos, chance = bundle.metadata["defaults"]["eos_token_id"], random.Random(0)
    for text in ("a", PROSE[0], PROSE[1]):
        for choices in (CHOICES, chance.sample(CHOICES, 2), [CHOICES[3]]):
            expected = log_probs(oracle, oracle.input_ids(text), choices, eos)
            assert_as_the_model(bundle.choose(text, choices), expected, choices)
            ((result,),) = bundle.run(text, choices=choices, score_choices=True)
            assert (result.finish_reason, result.output) == ("eos", choices[expected.argmax()])
            assert result.score == pytest.approx(expected.max().item(), rel=1e-4)


def test_messages_any_character_and_several_endings(bundle, shelf):
    oracle, choices, eos = shelf.oracle("qwen2"), ["😀", "明\0", " a"], [5, 30, 31]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    expected = log_probs(oracle, oracle.chat_ids("Hi", "Be brief."), choices, eos)
    assert_as_the_model(bundle.choose(messages, iter(choices), eos_token_id=eos), expected, choices)


@SLOW
def test_baked_settings_of_the_search_change_no_score(bundle, shelf):
    expected = bundle.choose("a", CHOICES)
    sampling = {"do_sample": 1, "num_return_sequences": 2, "stop": ["old"], "max_new_tokens": 1}
    for defaults in (sampling | {"repetition_penalty": 2.0}, {"num_beams": 3, "min_length": 90}):
        other = shelf.bundle("qwen2", search="loop", features="scores", defaults=defaults)
        assert other.choose("a", CHOICES) == expected


@pytest.mark.parametrize(
    "precision", [None, pytest.param("int8", marks=SLOW), pytest.param("int4", marks=SLOW)]
)
def test_a_row_has_the_same_scores_in_a_batch(shelf, precision):
    options = CHAT | ({"precision": precision} if precision else {})
    path, texts = shelf.path("qwen2", "loop", **options), ["a", *PROSE[:3]]
    alone = [shelf.bundle("qwen2", search="loop", **options).choose(it, CHOICES) for it in texts]
    outputs = run_raw(path, text_utf8=texts, choices=CHOICES, score_choices=1)
    assert outputs["choice_scores"].tolist() == [[*it.scores.values()] for it in alone]
    assert outputs["output"].tolist() == [[it.label] for it in alone]
    assert run_raw(path, choices=CHOICES, score_choices=1)["choice_scores"].shape == (0, 6)
    assert run_raw(path, text_utf8=texts, choices=CHOICES)["choice_scores"].shape == (4, 0)


def test_other_calls_are_as_without_the_feature(bundle, shelf):
    plain = bundle_of(shelf, "messages-only")
    for parameters in ({}, {"num_beams": 2}, {"seed": 1, "top_k": 5, "num_return_sequences": 2}):
        given = parameters | {"max_new_tokens": 8}
        assert bundle.run(PROSE[:2], **given) == plain.run(PROSE[:2], **given)


@pytest.mark.parametrize(
    ("choices", "parameters", "message"),
    [
        ([], {}, "choices must have at least one text"),
        ("ab", {}, "choices must be a list"),
        (["a", "b", "a"], {}, "choices has one twice"),
        (["a", "<|im_end|>"], {}, "must come back unchanged from this model's tokenizer"),
        ([*map(str, range(1025))], {}, "rows x choices must be at most 1024"),
        (["\0" * 1000], {}, "a prompt must leave room for the longest of the choices"),
        (["a"], {"eos_token_id": []}, "score_choices needs an eos_token_id"),
        (["a"], {"temperature": 0.5}, "temperature has no effect on the scores of choices"),
        (["a"], {"max_new_tokens": 0}, "max_new_tokens has no effect"),
    ],
)
def test_a_bad_call_is_named(bundle, choices, parameters, message):
    with pytest.raises(InputError, match=message):
        bundle.choose("a", choices, **parameters)


def test_it_needs_choices_and_the_feature(bundle, shelf):
    with pytest.raises(InputError, match="score_choices needs choices"):
        bundle.generate("a", score_choices=True)
    with pytest.raises(BundleError, match="bake it with --with scores"):
        bundle_of(shelf, "messages-only").choose("a", ["a"])


@SLOW
def test_a_prompt_that_opens_its_reasoning_is_refused(tmp_path):
    make_tool_model(tmp_path / "model", "open reasoning")
    path = bake_untried(tmp_path / "model", tmp_path / "b.onnx", features="scores")
    with pytest.raises(InputError, match="needs a model that answers at once"):
        run_raw(path, text_utf8="a", choices=["a"], score_choices=1)
