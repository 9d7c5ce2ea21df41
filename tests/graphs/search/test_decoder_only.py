"""A prompt counts towards the length limits, so each row of a batch has its own."""

import onnx
import pytest

import onnxbake
from tests.support.checkpoints.tiny import POSITIONS
from tests.support.inputs.texts import PROSE
from tests.support.oracle import check, outcomes

PROMPTS = [PROSE[0][:length] for length in (1, 6, 12, 20, 26, 34)]


def longest(oracle):
    return max(len(oracle.input_ids(text)) for text in PROMPTS)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(("beams", "length_penalty"), [(1, None), (2, 1.0), (4, 0.0), (3, 2.0)])
@pytest.mark.parametrize("room", [1, 4])
def test_rows_reach_max_length_at_different_steps(
    shelf, baked, early_stopping, beams, length_penalty, room
):
    oracle = shelf.oracle("gpt2")
    settings = {"early_stopping": True} if early_stopping else None
    bundle = baked("gpt2", **({"defaults": settings} if settings else {}))
    limits = {"max_new_tokens": None, "max_length": longest(oracle) + room, "min_length": 9}
    search = {"num_beams": beams, "num_return_sequences": beams, "length_penalty": length_penalty}
    check(bundle, oracle, PROMPTS, settings if beams > 1 else None, **limits, **search)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("variant", ["gpt2", "llama"])
@pytest.mark.oldest
def test_generation_ends_at_the_last_position(shelf, baked, variant, beams):
    bundle, oracle = baked(variant), shelf.oracle(variant)
    prompts = ["a", " ".join(PROSE[:2]), PROSE[3]]
    rows = bundle.run(prompts, num_beams=beams, min_new_tokens=200)
    limits = {"max_length": POSITIONS, "min_length": POSITIONS}
    assert outcomes(rows) == oracle.expected(prompts, num_beams=beams, **limits)
    assert {len(r.input_ids) + len(r.output_ids) for (r,) in rows} == {POSITIONS}


def test_a_prompt_that_leaves_no_room_is_cut_only_on_request(shelf, baked):
    bundle, text = baked("gpt2"), " ".join(PROSE)
    with pytest.raises(onnxbake.InputError, match="at most 127 tokens: give max_input_length"):
        bundle.run(["a", text])
    with pytest.raises(onnxbake.InputError, match="max_length must be above the prompt's length"):
        bundle.run(PROMPTS, max_length=longest(shelf.oracle("gpt2")))
    whole = shelf.oracle("gpt2").tokenizer(text).input_ids
    for limit, kept in [(9, 9), (POSITIONS, POSITIONS - 1), (2**62, POSITIONS - 1)]:
        (short,), (cut,) = bundle.run(["a", text], max_input_length=limit, max_new_tokens=1)
        assert (cut.input_ids, cut.truncated, short.truncated) == (whole[:kept], True, False)


def test_an_empty_prompt_starts_from_bos_if_there_is_one(shelf, baked):
    for prompts in ([""], ["", PROSE[0], ""]):
        check(baked("gpt2"), shelf.oracle("gpt2"), prompts, num_beams=2)
    assert baked("gpt2").run([]) == []
    with pytest.raises(onnxbake.InputError, match="has no BOS to start from"):
        baked("qwen3").run(["a", ""])


@pytest.mark.parametrize("variant", ["gpt2", "qwen2", "bart"])
@pytest.mark.oldest
def test_one_frozen_beam_runs_on_greedy_search(shelf, variant):
    exposed = "max_length,max_new_tokens,eos_token_id,stop,repetition_penalty,top_p,seed"
    options = {"expose": f"{exposed},num_return_sequences"}
    operators = {node.op_type for node in onnx.load(shelf.path(variant, **options)).graph.node}
    assert operators & {"GreedySearch", "BeamSearch"} == {"GreedySearch"}

    bundle, oracle = shelf.bundle(variant, **options), shelf.oracle(variant)
    check(bundle, oracle, PROSE[:8], repetition_penalty=1.3)
    check(bundle, oracle, PROMPTS, max_new_tokens=None, max_length=longest(oracle) + 2)
    check(bundle, oracle, PROSE[:8], eos_token_id=list(range(4, 400, 5)))
    for parameters in ({"stop": ["e", "t"]}, {"top_p": 0.9, "seed": 1, "num_return_sequences": 3}):
        expected = shelf.bundle(variant).run(PROSE[:8], max_new_tokens=9, **parameters)
        assert bundle.run(PROSE[:8], max_new_tokens=9, **parameters) == expected
    assert bundle.run([]) == []
