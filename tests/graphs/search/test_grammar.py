"""`--with grammar` against transformers with a plain mask, and against `re` and `jsonschema`."""

import collections
import functools
import json
import random
import re

import jsonschema
import numpy as np
import pytest
import regex
import scipy.stats
import torch

import onnxbake
from onnxbake import Grammar
from tests.support.inputs.grammars import random_regex, random_schema
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_session import in_one_batch, run_session
from tests.support.running.raw_stream import opened

FEATURES = {"search": "loop", "features": "grammar,stream"}
PROMPTS = [PROSE[0][:40], "a", PROSE[3][:25]]
CHOICES = ["the", "the end", "then", "other ones"]
PATTERNS = ["|".join(CHOICES), r"[a-z]{2,9}( [a-z]{1,6}){1,2} \.", r"name is [0-9a-f]{1,3}, ok"]
RECORD = {
    "properties": {"category": {"enum": CHOICES}, "is it urgent": {"type": "boolean"}},
    "required": ["category", "is it urgent"],
}


def variants(*quick):
    """Byte-level BPE, byte fallback, SentencePiece, a forced BOS and EOS, and renormalizing."""
    names = ["qwen2", "llama2", "t5", "bart", "marian", "llama", "gemma3", "lfm2"]
    return [pytest.param(it, marks=() if it in quick else pytest.mark.slow) for it in names]


@pytest.fixture
def bundle(shelf):
    return shelf.bundle("qwen2", **FEATURES)


@functools.cache
def reference_mask(oracle, pattern):
    """Returns the tokens that may follow some, found by decoding each and asking `regex`."""
    tokenizer, eos = oracle.tokenizer, oracle.model.generation_config.eos_token_id
    options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    shown = sorted(set(range(len(tokenizer))) - set(tokenizer.all_special_ids))

    def decode(rows):
        if hasattr(tokenizer, "backend_tokenizer"):
            return tokenizer.backend_tokenizer.decode_batch(rows)
        pieces = ("".join(tokenizer.convert_ids_to_tokens(row, True)) for row in rows)
        return [text.replace("▁", " ").removeprefix(" ") for text in pieces]

    @functools.cache
    def allowed(ids):
        texts = decode([[*ids, token] for token in shown])
        fits = (regex.fullmatch(pattern, text, partial=True) for text in texts)
        may_end = re.fullmatch(pattern, tokenizer.decode(ids, **options) if ids else "")
        return [token for token, it in zip(shown, fits, strict=True) if it] + [eos] * bool(may_end)

    return allowed


def expected(oracle, text, pattern, **parameters):
    allowed = reference_mask(oracle, pattern)
    start = len(oracle.input_ids(text)) if oracle.decoder_only else 1
    forced_bos = oracle.model.generation_config.forced_bos_token_id

    def mask(history, scores):
        added = torch.full_like(scores, -torch.inf)
        for row, ids in enumerate(history[:, start:].tolist()):
            added[row, allowed(tuple(ids)) if ids or forced_bos is None else forced_bos] = 0
        return scores + added

    return oracle._generate(oracle.input_ids(text), {"logits_processor": [mask], **parameters})


@pytest.mark.oldest
@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("variant", variants("qwen2", "llama2", "t5", "bart", "marian"))
def test_tokens_equal_transformers_with_a_plain_mask(shelf, variant, beams):
    bundle, oracle = shelf.bundle(variant, **FEATURES), shelf.oracle(variant)
    parameters = {"num_beams": beams, "max_new_tokens": 40, "repetition_penalty": 1.1}
    for pattern in PATTERNS:
        given = {"choices": CHOICES} if pattern == PATTERNS[0] else {"regex": pattern}
        together = bundle.run(PROMPTS[:2], **given, **parameters)
        for text, (result,) in zip(PROMPTS, together, strict=False):
            ((ids, _, score),) = expected(oracle, text, pattern, **parameters)
            assert (result.output_ids, result.score) == (ids, pytest.approx(score, rel=2e-4))
            assert result.finish_reason == "eos" and re.fullmatch(pattern, result.output)
            alone = bundle.run(text, **given, **parameters)[0][0]  # This one has drafts.
            assert (alone.output_ids, alone.output) == (ids, result.output)


@pytest.mark.parametrize("variant", variants("qwen2", "llama2"))
def test_every_finished_output_fits_a_random_grammar(shelf, variant):
    if variant in ("t5", "marian"):  # They cannot write most characters.
        variant = "gpt2"
    bundle, rng, finished = shelf.bundle(variant, **FEATURES), random.Random(variant), 0
    searches = [{}, {"num_beams": 2}, {"top_k": 0, "temperature": 5.0}, {"top_k": 3}]
    for number in range(16):
        pattern, schema = random_regex(rng)[0], random_schema(rng, 1)[0]
        parameters = {"max_new_tokens": 40, "seed": number, **searches[number % 4]}
        for given in ({"regex": pattern}, {"json_schema": schema}):
            for (result,) in bundle.run(PROMPTS[: 1 + number % 3], **given, **parameters):
                if result.finish_reason == "eos" and "regex" in given:
                    assert re.fullmatch(pattern, result.output)
                elif result.finish_reason == "eos":
                    jsonschema.validate(json.loads(result.output), schema)
                finished += result.finish_reason == "eos"
    assert finished > 30


@in_one_batch
@pytest.mark.parametrize("top_k", [0, 4])
def test_samples_follow_the_masked_distribution(shelf, bundle, top_k):
    oracle, pattern = shelf.oracle("qwen2"), "[a-f][a-z]*"
    allowed = reference_mask(oracle, pattern)(())
    with torch.no_grad():
        logits = oracle.model(torch.tensor([oracle.input_ids("a")])).logits[0, -1, allowed]
    best, order = (logits / 2).topk(top_k or len(allowed))
    tokens = [allowed[index] for index in order]
    parameters = {"top_k": top_k, "temperature": 2.0, "num_return_sequences": 64}
    counts = collections.Counter(
        result.output_ids[0]
        for seed in range(30)
        for result in bundle.run("a", regex=pattern, max_new_tokens=1, seed=seed, **parameters)[0]
    )
    assert set(counts) <= set(tokens)
    wanted = best.double().softmax(0).numpy() * counts.total()
    # Tokens that are too rare for the test are counted together.
    groups = np.minimum(np.arange(len(tokens)), (wanted >= 10).sum())
    found = np.bincount(groups, [counts[token] for token in tokens])
    assert len(found) > 2
    assert scipy.stats.chisquare(found, np.bincount(groups, wanted)).pvalue > 1e-3


@pytest.mark.parametrize("search", [{}, {"top_p": 0.9, "seed": 5}, {"num_beams": 2}])
def test_a_stream_and_a_batch_equal_the_single_call(bundle, search):
    given = {"regex": "é😀 is [a-z ]{3,9}明天, and so on", "max_new_tokens": 60, **search}
    whole = bundle.generate(PROMPTS[0], **given)
    assert re.fullmatch(given["regex"], whole)
    assert bundle.generate(PROMPTS, **given)[0] == whole
    assert "".join(bundle.stream(PROMPTS[0], chunk_tokens=1, **given)) == whole


def test_forced_text_is_drafted(shelf):
    """A call of one step then returns several tokens, where these characters have one each."""
    stream = opened(shelf.path("qwen2", **FEATURES))
    for sampling in (0, 1):
        pieces = stream.pieces("a", choices=["~^~^~^~^"], chunk_tokens=1, do_sample=sampling)
        assert [(piece.text, len(piece.ids)) for piece in pieces] == [("~^~^~^~^", 9)]


def test_a_paused_search_refuses_another_grammar(shelf):
    stream = opened(shelf.path("qwen2", **FEATURES))
    state = stream.call("a", choices=["xx", "xy", "yx"], chunk_tokens=1).state
    for changed in ({"choices": ["aa", "ab", "ba"]}, {}):
        with pytest.raises(onnxbake.InputError, match="repeat those of the call that began it"):
            stream.call((), state, chunk_tokens=1, **changed)


def test_without_a_grammar_the_results_are_those_of_a_plain_bundle(shelf, bundle):
    plain = shelf.bundle("qwen2", search="loop")
    for search in ({}, {"num_beams": 3}, {"top_k": 5, "seed": 1}):
        parameters = {"max_new_tokens": 12, **search}
        assert bundle.run(PROMPTS, **parameters) == plain.run(PROMPTS, **parameters)
    with pytest.raises(onnxbake.BundleError, match="bake it with --with grammar"):
        plain.generate("a", regex="a")


def test_many_choices_are_the_same_as_their_compiled_grammar(bundle):
    words = sorted({word for text in PROSE for word in text.split()})
    choices = [*words, *words[:5], "明天\0"]
    for search in ({"num_beams": 3, "num_return_sequences": 3}, {"top_k": 0, "seed": 1}):
        found = bundle.run(PROSE[:4], choices=choices, **search)
        assert found == bundle.run(PROSE[:4], grammar=Grammar.from_choices(choices), **search)
        assert {result.output for row in found for result in row} <= set(choices)
    assert bundle.generate("a", choices=[""]) == ""


@pytest.mark.parametrize("beams", [1, 2])
def test_the_grammar_outranks_bans(shelf, bundle, beams):
    tilde = shelf.oracle("qwen2").tokenizer.convert_tokens_to_ids("~")
    bans = {"min_new_tokens": 9, "no_repeat_ngram_size": 1, "suppress_tokens": [tilde]}
    assert bundle.generate("a", choices=["~~~"], num_beams=beams, **bans) == "~~~"
    assert bundle.generate("a", choices=["~", "^"], num_beams=beams, **bans) == "^"


@pytest.mark.parametrize("beams", [1, 2])
def test_an_output_that_is_cut_off_says_so(shelf, beams):
    """BART forces an EOS at the length limit, which must not make it look finished."""
    bundle = shelf.bundle("bart", **FEATURES)
    ((result,),) = bundle.run("a", choices=["~^" * 9], max_new_tokens=4, num_beams=beams)
    assert (result.output, result.finish_reason) == ("~^~", "length")


@pytest.mark.parametrize("beams", [1, 2])
def test_an_answer_that_is_whole_at_the_limit_is_not_reported_as_cut(bundle, beams):
    def ending(**constraint):
        ((result,),) = bundle.run("a", max_new_tokens=2, num_beams=beams, **constraint)
        return result.output, result.finish_reason

    assert ending(choices=["~^"]) == ("~^", "eos")
    assert ending(regex=r"~\^~?") == ("~^", "length")


def test_a_grammar_gets_room_beyond_the_default_limit_but_not_beyond_a_given_one(shelf):
    bundle, long = shelf.bundle("t5", **FEATURES), "z" * 300
    ((whole,),) = bundle.run("a", choices=[long])
    assert (whole.output, whole.finish_reason) == (long, "eos")
    assert len(whole.output_ids) > bundle.metadata["defaults"]["max_new_tokens"]
    ((cut,),) = bundle.run("a", choices=[long], max_new_tokens=256)
    assert (len(cut.output_ids), cut.finish_reason) == (256, "length")


def test_an_eos_that_is_text_must_fit_too(shelf, bundle):
    tilde = shelf.oracle("qwen2").tokenizer.convert_tokens_to_ids("~")
    assert bundle.generate("a", regex=r"\^~?", eos_token_id=[tilde]) == "^~"


@pytest.mark.parametrize("search", [{}, {"num_beams": 2}, {"do_sample": 1}])
def test_a_text_that_the_model_cannot_write_is_a_named_error(shelf, bundle, search):
    with pytest.raises(onnxbake.InputError, match="no token can continue the output"):
        shelf.bundle("t5", **FEATURES).generate("a", choices=["the 𠮷"], **search)
    with pytest.raises(onnxbake.InputError, match="keep an eos_token_id"):
        bundle.generate("a", choices=["a"], eos_token_id=[], **search)


def test_a_malformed_tensor_is_a_named_error(bundle):
    good = Grammar.from_regex("ab?").tensor

    def changed(index, value):
        return np.concatenate([good[:index], [value], good[index:][1:]]).astype(np.int32)

    cases = [(good[:1] + 1, "no compiled grammar"), (changed(1, 3), "another version")]
    cases += [(changed(*it), "must have 2 to") for it in [(2, 1), (2, 2**31 - 1), (3, 0), (3, -5)]]
    cases += [(it, "another length") for it in (good[:4], good[:-1], np.tile(good, 2))]
    ranges = [(4, 9), (4, -1), (260, 1), (261, 2), (260 + good[2], 1), (-1, good[2]), (-1, -1)]
    cases += [(changed(*it), "out of range") for it in ranges]
    for tensor, message in cases:
        with pytest.raises(onnxbake.InputError, match=f"^grammar .*{message}"):
            bundle.generate("a", grammar=tensor)


def test_bad_choices_are_a_named_error(shelf, bundle):
    for choices in (["a"] * 4097, ["a" * 1025], ["a" * 1000] * 33):
        with pytest.raises(onnxbake.InputError, match="choices must be at most 4096 texts"):
            bundle.generate("a", choices=choices)
    for given, message in [
        ({"choices": []}, "at least one text"),
        ({"choices": [1]}, "choices must be a str"),
        ({"choices": ["a"], "regex": "a"}, "choices and regex cannot be combined"),
        ({"grammar": {}}, "grammar must be a Grammar, .* not dict"),
    ]:
        with pytest.raises(onnxbake.InputError, match=message):
            bundle.generate("a", **given)
    run = functools.partial(run_session, opened(shelf.path("qwen2", **FEATURES)).session)
    with pytest.raises(onnxbake.InputError, match="choices must be valid UTF-8"):
        run({"choices": np.array([[0xC3]], np.uint8)}, text_utf8="a")
    with pytest.raises(onnxbake.InputError, match="choices and grammar cannot be combined"):
        run({"grammar": Grammar.from_regex("a").tensor}, text_utf8="a", choices="a")


@pytest.mark.filterwarnings("ignore:--portable rounds")
@pytest.mark.parametrize(
    "options",
    [
        {"portable": True, "precision": "int4"},
        pytest.param({"precision": "int8", "search": "loop"}, marks=pytest.mark.slow),
        pytest.param({"speculation": False, "search": "loop"}, marks=pytest.mark.slow),
    ],
)
def test_a_baked_grammar_is_the_default_of_each_turn(shelf, options):
    defaults = {"json_schema": RECORD, "max_new_tokens": 60}
    bundle = shelf.bundle("qwen2", features="grammar,messages", defaults=defaults, **options)
    outputs = bundle.generate(PROMPTS)
    assert outputs == [bundle.generate(text) for text in PROMPTS]
    for output in outputs:
        jsonschema.validate(json.loads(output), RECORD)
    assert not bundle.generate("a", grammar=[], max_new_tokens=5).startswith("{")
    talk = bundle.conversation(choices=["yes", "no"])
    assert talk.send("a") in ("yes", "no") and talk.send("b", regex="7") == "7"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "grammar", "search": "contrib"}, "contrib cannot carry .*: drop --search"),
        ({"defaults": {"choices": ["a"]}}, "choices needs the feature grammar: add --with grammar"),
        ({"features": "grammar", "defaults": {"regex": "("}}, "not valid in Python"),
    ],
)
def test_a_bake_that_cannot_take_a_grammar_says_why(shelf, tmp_path, options, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "b.onnx", **options)
