"""A grammar with counters gives what the same grammar does with states in their place."""

import json

import jsonschema
import numpy as np
import pytest

import onnxbake
from onnxbake import Grammar
from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.json_strings import string_in
from onnxbake.grammar.language import counted_repeat, literal, sequence
from onnxbake.grammar.regex import regex_language
from onnxbake.grammar.size import limited_work
from onnxbake.grammar.tensor import Tables
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_stream import opened

FEATURES = {"search": "loop", "features": "grammar,stream"}
PROMPTS = [PROSE[0][:40], "a"]
SEARCHES = [{}, {"num_beams": 3}, {"top_k": 0, "temperature": 3.0, "seed": 1}]


def lists_of_strings(most=4):
    """Returns one grammar with counters and without. Its bounds are so low that texts meet them."""

    def listed(item):
        return sequence(literal("["), counted_repeat(item, 2, 3, ","), literal("]"))

    with limited_work("test", 0):
        word = string_in(regex_language("[^0-9]*77"), most=most)
        language = listed(sequence(listed(string_in(most=most)), word))
        tensors = [Tables.of(it).tensor() for it in (Dfa.with_counters(language), Dfa.of(language))]
    assert [tensor[1] for tensor in tensors] == [2, 1]
    return tensors


@pytest.fixture
def bundle(shelf):
    return shelf.bundle("qwen2", **FEATURES)


@pytest.mark.oldest
@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("variant", ["qwen2", "llama2"])
def test_counters_give_the_tokens_that_states_do(shelf, variant, search):
    bundle, (counting, plain) = shelf.bundle(variant, **FEATURES), lists_of_strings()
    found = bundle.run(PROMPTS, grammar=counting, **search)
    assert found == bundle.run(PROMPTS, grammar=plain, **search)
    assert all(Grammar(plain).matches(result.output) for (result,) in found)
    assert bundle.run(PROMPTS[0], grammar=counting, **search) == found[:1]  # This one has drafts.
    pieces = bundle.stream(PROMPTS[0], grammar=counting, chunk_tokens=3, **search)
    assert "".join(pieces) == found[0][0].output


@pytest.mark.oldest
def test_a_count_beyond_32_bits_survives_a_pause(bundle):
    tensor = Grammar.from_regex("(?:~|é){1,40000}").tensor.copy()
    unit, _, limit = tensor[-3 * tensor[2] :].reshape(3, -1)
    unit[limit > 0], limit[limit > 0] = 2**31 - 1, limit[limit > 0] - (40000 - 30)
    given = {"grammar": tensor, "min_new_tokens": 99, "max_new_tokens": 99}
    whole = bundle.generate("a", **given)
    assert len(whole) == 30 and "".join(bundle.stream("a", chunk_tokens=7, **given)) == whole


def test_a_counted_text_gets_room_and_is_whole_at_its_bound(shelf):
    bundle, tensor = shelf.bundle("t5", **FEATURES), Grammar.from_regex("z{1,40000}").tensor.copy()
    limit = tensor[-tensor[2] :]
    limit[limit > 0] -= 40000 - 300
    ((result,),) = bundle.run("a", grammar=tensor, suppress_tokens=[1])
    assert (result.output, result.finish_reason) == ("z" * 300, "eos")
    assert len(result.output_ids) > bundle.metadata["defaults"]["max_new_tokens"]
    limit[limit > 0] -= 298
    for tokens, reason in [(1, "length"), (2, "eos")]:
        bans = {"suppress_tokens": [1, shelf.oracle("t5").tokenizer.convert_tokens_to_ids("▁")]}
        ((result,),) = bundle.run("a", grammar=tensor, max_new_tokens=tokens, **bans)
        assert (result.output, result.finish_reason) == ("z" * tokens, reason)


def test_a_schema_with_a_large_bound_runs_with_the_default_limit(bundle):
    word = {"type": "string", "pattern": "^~[~^]*$", "maxLength": 65535}
    schema = {"type": "array", "items": word, "minItems": 1, "maxItems": 1000}
    assert (
        Grammar.from_json_schema(schema).tensor[1] == bundle.metadata["limits"]["grammar_version"]
    )
    output = bundle.generate("a", json_schema=schema, top_k=0, temperature=50.0, seed=0)
    jsonschema.validate(json.loads(output), schema)


def test_a_paused_search_refuses_another_bound(shelf):
    stream = opened(shelf.path("qwen2", **FEATURES))
    state = stream.call("a", grammar=lists_of_strings(4)[0], chunk_tokens=1).state
    with pytest.raises(onnxbake.InputError, match="repeat those of the call that began it"):
        stream.call((), state, grammar=lists_of_strings(5)[0], chunk_tokens=1)


def test_a_malformed_counter_is_a_named_error(bundle):
    good = lists_of_strings()[0]
    states = good[2]
    for rule in [(0, 0, 0), (1, 2, 5), (1, 1, 0), (2**31 - 1, 0, 33), (1, 0, -1)]:
        tensor = good.copy()
        tensor[-3 * states :].reshape(3, states)[:, -1] = rule
        with pytest.raises(onnxbake.InputError, match=r"^grammar has a \w+ that is out of range"):
            bundle.generate("a", grammar=tensor)
    for tensor in (good[: -3 * states], np.concatenate([good[:1], [1], good[2:]], dtype=np.int32)):
        with pytest.raises(onnxbake.InputError, match=r"^grammar has another length"):
            bundle.generate("a", grammar=tensor)
