"""`--with stream`: the pieces of an answer, and the reuse of a prompt."""

import random

import numpy as np
import pytest

from onnxbake import BakeError
from tests.support.checkpoints import tiny
from tests.support.inputs.texts import PROSE
from tests.support.oracle import repeating
from tests.support.running.raw_stream import PAUSED, joined, opened

REASONS = {"eos": 0, "length": 1, "stop": 2}
QUICK = [
    ("qwen2", {"precision": "int8"}),
    ("llama2", {"portable": True}),
    ("t5", {}),
]
GRID = [
    pytest.param(variant, options, marks=() if (variant, options) in QUICK else pytest.mark.slow)
    for variant in [*tiny.VARIANTS, "llama2"]
    for options in ({}, {"portable": True}, {"precision": "int8"}, {"precision": "int4"})
]


@pytest.fixture
def streaming(shelf):
    def open_one(variant="qwen2", **options):
        return opened(shelf.path(variant, search="loop", features="stream", **options))

    return open_one


def awkward_tokens(tokenizer):
    """Returns the tokens whose text depends on their neighbours, and a few plain ones."""
    spelled = ["😀", "é", "明", " ", " .", " ,", " ' ", "n't", " 's", " a", "e", "\n"]
    ids = {n for text in spelled for n in tokenizer.encode(text, add_special_tokens=False)}
    loose_bytes = tokenizer.convert_tokens_to_ids(["<0xF0>", "<0x9F>", "<0x98>", "<0x41>"])
    return ids | {*tokenizer.all_special_ids, *filter(None, loose_bytes)}


def random_parameters(chance, oracle):
    length = chance.randint(1, 30)
    vocab = range(oracle.model.config.vocab_size)
    kept = awkward_tokens(oracle.tokenizer)
    awkward = {"suppress_tokens": [n for n in vocab if n not in kept], "temperature": 20.0}
    awkward |= {"min_new_tokens": length}
    kinds = [{}, repeating(oracle) | {"min_new_tokens": length}, {"top_p": 0.9}, *[awkward] * 3]
    extras = [{}, {}, {"repetition_penalty": 1.3}, {"no_repeat_ngram_size": 3}]
    limits = {"max_new_tokens": length, "seed": chance.randrange(2**40)}
    return chance.choice(kinds) | chance.choice(extras) | limits


def random_stops(chance, oracle, whole):
    """Returns stretches of the answer's text and of its tokens, some of which it only begins."""
    spelled = oracle.tokenizer.decode(whole.ids, clean_up_tokenization_spaces=False)
    stops = []
    for _ in range(chance.randint(1, 3)):
        source = chance.choice([whole.text, spelled]) or "x"
        start = chance.randrange(len(source))
        stops.append(source[start : start + chance.randint(1, 6)] + chance.choice(["", "", "§"]))
    return stops


@pytest.mark.parametrize(("variant", "options"), GRID)
@pytest.mark.oldest
def test_the_pieces_joined_are_the_single_call(shelf, streaming, variant, options):
    stream, oracle, chance = streaming(variant, **options), shelf.oracle(variant), random.Random(0)
    reasons, held_back = set(), 0
    for _ in range(40):
        text, parameters = chance.choice(PROSE[:8]), random_parameters(chance, oracle)
        whole = stream.call(text, **parameters)
        if chance.random() < 0.6:
            parameters["stop"] = random_stops(chance, oracle, whole)
            whole = stream.call(text, **parameters)
        chunk_tokens = chance.choice([1, 1, 1, 2, 3, 7])
        pieces = stream.pieces(text, chunk_tokens=chunk_tokens, **parameters)
        assert joined(pieces) == whole[:3], parameters
        assert all(len(piece.ids) >= chunk_tokens for piece in pieces[:-1])
        assert pieces[-1].outputs["input_ids"].tolist() == whole.outputs["input_ids"].tolist()
        reasons.add(whole.finish_reason)
        held_back += sum(piece.text == "" for piece in pieces[:-1])
    at_the_limit = 1 if oracle.model.generation_config.forced_eos_token_id is None else 0
    assert reasons >= {at_the_limit, 2}
    assert held_back > 0


@pytest.mark.parametrize(("variant", "options"), QUICK[1:])
def test_a_streamed_answer_is_that_of_transformers(shelf, streaming, variant, options):
    stream, oracle = streaming(variant, **options), shelf.oracle(variant)
    for text in PROSE[:4]:
        ((ids, output, _),) = oracle.generate(text, max_new_tokens=14)
        assert joined(stream.pieces(text, chunk_tokens=2, max_new_tokens=14))[:2] == (output, ids)


def test_a_piece_comes_as_soon_as_its_text_is_settled(shelf, streaming):
    """Only a character's first bytes, or the start of a stop string, has to wait."""
    stream, oracle = streaming(precision="int8"), shelf.oracle("qwen2")
    sample = {"temperature": 5.0, "seed": 1, "min_new_tokens": 30, "max_new_tokens": 30}
    pieces = stream.pieces(PROSE[0], chunk_tokens=1, **sample)
    assert [len(piece.ids) for piece in pieces] == [1] * 30
    for count in range(1, 30):
        text, ids, _ = joined(pieces[:count])
        assert text == oracle.decode(ids).removesuffix("\ufffd")

    whole = joined(pieces)[0]
    stop = whole[10:20] + "§"
    texts = [piece.text for piece in stream.pieces(PROSE[0], chunk_tokens=1, stop=stop, **sample)]
    assert "".join(texts) == whole
    assert any(whole[10:20] in text for text in texts)
    assert max(map(len, texts)) < len(whole) / 2


def test_without_a_state_it_is_a_plain_bundle(shelf, streaming):
    stream, plain = streaming("t5"), shelf.bundle("t5", search="loop")
    for parameters in ({}, {"num_beams": 3, "num_return_sequences": 2}, {"top_k": 5, "seed": 3}):
        outputs = stream.run(PROSE[:5], max_new_tokens=12, **parameters)
        rows = plain.run(PROSE[:5], max_new_tokens=12, **parameters)
        assert outputs["output"].tolist() == [[each.output for each in row] for row in rows]
        reasons = [[REASONS[each.finish_reason] for each in row] for row in rows]
        assert outputs["finish_reason"].tolist() == reasons
    assert stream.run([], chunk_tokens=1)["output"].shape == (0, 1)


def test_beams_give_one_piece(streaming):
    beams = {"num_beams": 3, "num_return_sequences": 2, "max_new_tokens": 12}
    (piece,) = streaming("t5").pieces(PROSE[0], chunk_tokens=1, **beams)
    whole = streaming("t5").run(PROSE[0], **beams)
    assert piece.outputs["output"].tolist() == whole["output"].tolist()


def test_every_piece_says_whether_the_prompt_was_truncated(streaming):
    limits = {"chunk_tokens": 1, "min_new_tokens": 3, "max_new_tokens": 3}
    for max_input_length, truncated in ((5, True), (100, False)):
        pieces = streaming("t5").pieces(PROSE[0], max_input_length=max_input_length, **limits)
        assert [piece.outputs["truncated"].tolist() for piece in pieces] == [[truncated]] * 3


def test_a_state_can_be_used_more_than_once(streaming):
    stream, limits = streaming(precision="int8"), {"min_new_tokens": 9, "max_new_tokens": 9}
    first = stream.call(PROSE[0], chunk_tokens=2, **limits)
    once, again = (stream.call((), first.state, **limits) for _ in range(2))
    assert first.finish_reason == PAUSED
    assert once[:3] == again[:3]


@pytest.mark.parametrize(("variant", "options"), GRID)
@pytest.mark.oldest
def test_a_new_prompt_gets_the_bits_of_a_fresh_call(streaming, variant, options):
    """The old prompt may be a start of the new one, or longer, or differ anywhere."""
    stream, chance = streaming(variant, **options), random.Random(1)
    text, state = PROSE[0], stream.call(PROSE[:2], max_new_tokens=1).state
    for _ in range(12):
        kept = text[: chance.choice([None, chance.randrange(len(text) + 1)])]
        text = (kept + chance.choice(["", " and", chance.choice(PROSE)]))[:90] or "a"
        limits = {"max_new_tokens": 6, "chunk_tokens": chance.choice([2, 6])}
        reused, fresh = stream.call(text, state, **limits), stream.call(text, **limits)
        assert reused[:3] == fresh[:3]
        for name in fresh.state.keys() - {"state.norms"}:
            assert np.array_equal(reused.state[name], fresh.state[name]), name
        state = reused.state


def test_the_shared_start_of_a_prompt_is_not_read_again(streaming):
    """A change that is too small for the checksums is still in the next prompt cache."""
    stream, values = streaming(precision="int8"), "state.prompt_2"
    state = stream.call(PROSE[0], max_new_tokens=1).state
    marked = state[values].copy()
    marked.flat[1] += 1e-4
    after = stream.call(PROSE[0] + " More.", state | {values: marked}, max_new_tokens=1)
    old, new = (each["state.input_ids"][0] for each in (state, after.state))
    shared = np.argmax(old != new[: len(old)]) // 4 * 4
    assert shared >= len(old) - 12
    assert np.array_equal(after.state[values][..., :shared, :], marked[..., :shared, :])
    assert not np.array_equal(marked, state[values])


def test_the_contrib_engine_is_refused(shelf, tmp_path):
    with pytest.raises(BakeError, match="--search contrib cannot pause"):
        tiny.bake_untried(
            shelf.checkpoint("t5"), tmp_path / "a.onnx", features="stream", search="contrib"
        )
