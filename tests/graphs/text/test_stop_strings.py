"""Stop strings end a result at the token at which they end it in transformers."""

import random

import pytest
import torch
import transformers

from tests.support.inputs.texts import PROSE

TEXTS = PROSE[:8]
LENGTH = {"max_new_tokens": 14}


def stopped_by_transformers(oracle, text, stops):
    ids = torch.tensor([oracle.input_ids(text)])
    found = oracle.model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        stopping_criteria=[transformers.StopStringCriteria(oracle.tokenizer, stops)],
        **LENGTH,
    )
    return found[0, ids.shape[1] if oracle.decoder_only else 1 :].tolist()


def spelled(oracle, ids):
    return oracle.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


@pytest.mark.parametrize("stops", [["e"], ["s ", "in", "t"], ["never met"], ["he", "t t", "a"]])
@pytest.mark.oldest
def test_the_output_ends_before_the_first_stop_string(bundle, oracle, stops):
    results = [row[0] for row in bundle.run(TEXTS, stop=stops, **LENGTH)]
    for text, result in zip(TEXTS, results, strict=True):
        assert result.output_ids == stopped_by_transformers(oracle, text, stops)
        whole = oracle.decode(result.output_ids)
        if result.finish_reason == "stop":
            assert result.output == whole[: min(whole.index(s) for s in stops if s in whole)]
        else:
            assert result.output == whole
    assert any(result.finish_reason == "stop" for result in results) == (stops != ["never met"])


@pytest.mark.parametrize("variant", ["t5", "qwen2", "marian", "llama2"])
def test_any_stretch_of_the_tokens_stops_as_in_transformers(shelf, variant):
    """It may hold special tokens, start in the prompt, or have a space that decoding removes."""
    engine = "contrib" if variant == "llama2" else "loop"  # These are baked for other tests too.
    bundle, oracle, chance = (
        shelf.bundle(variant, search=engine),
        shelf.oracle(variant),
        random.Random(0),
    )
    stopped = 0
    for text in TEXTS:
        ((free,),) = bundle.run(text, **LENGTH)
        opening = free.input_ids[-1:] if oracle.decoder_only else [oracle.tokenizer.pad_token_id]
        whole = spelled(oracle, opening + free.output_ids)
        for start in (max(len(spelled(oracle, opening)) - 2, 0), chance.randrange(len(whole))):
            stops = [whole[start : start + chance.randint(3, 6)], "never met"]
            ((result,), _) = bundle.run([text, "a"], stop=stops, **LENGTH)
            assert result.output_ids == stopped_by_transformers(oracle, text, stops), stops
            assert oracle.decode(result.output_ids).startswith(result.output)
            stopped += result.finish_reason == "stop"
    assert stopped >= len(TEXTS) // 2


@pytest.mark.parametrize(
    ("tokens", "stop", "output"),
    [
        (["<|im_start|>"], "<|im_start|>", ""),
        (["a", "<|im_start|>"], "<|im_start|>", "a"),
        (["a", "<|im_start|>"], "start", "a"),
        (["a", "<|im_start|>"], "a<|im", ""),
        (["<|im_start|>", "a"], "|>a", ""),
    ],
)
def test_a_special_token_in_a_stop_string(shelf, baked, tokens, stop, output):
    """The prompt is one token, so the first is forced. The second is all that is left."""
    tokenizer = shelf.oracle("qwen2").tokenizer
    ids = tokenizer.convert_tokens_to_ids(tokens)
    others = sorted(set(tokenizer.get_vocab().values()) - set(ids))
    forced = {"forced_bos_token_id": ids[0], "suppress_tokens": others, "no_repeat_ngram_size": 1}
    ((result,),) = baked("qwen2").run("b", stop=stop, apply_template=0, **forced, **LENGTH)
    assert (result.output_ids, result.output, result.finish_reason) == (ids, output, "stop")
    criteria = transformers.StopStringCriteria(tokenizer, [stop])
    assert criteria(torch.tensor([result.input_ids + ids]), None).item()
