"""A call with `max_new_tokens` 0, which only tokenizes, and `count_tokens`, which makes one."""

from pathlib import Path

import pytest

import onnxbake
from onnxbake import BakeError, BundleError, InputError
from tests.support.cases.streaming_bundles import bundle_of, path_of
from tests.support.inputs.texts import PROSE
from tests.support.running.steps import node_runs

LONG = " ".join(PROSE * 20)
RELEASED = Path(__file__).parents[2] / "released/v0.2.0/released-0.2-chat.onnx"


@pytest.mark.parametrize("variant", ["qwen2", "t5"])
def test_the_ids_are_whole_and_nothing_is_generated(shelf, baked, variant):
    bundle, oracle, texts = baked(variant), shelf.oracle(variant), ["", "😀 a", LONG]
    ids_of = oracle.chat_ids if variant == "qwen2" else lambda it: oracle.tokenizer(it).input_ids
    assert len(ids_of(LONG)) > 8192
    assert [bundle.count_tokens(text) for text in texts] == [len(ids_of(it)) for it in texts]
    for search in ({}, {"num_beams": 2, "num_return_sequences": 2}, {"stop": "a", "top_k": 3}):
        for text, results in zip(texts, bundle.run(texts, max_new_tokens=0, **search), strict=True):
            nothing = onnxbake.Result("", [], 0.0, "length", ids_of(text), False)
            assert results == [nothing] * search.get("num_return_sequences", 1)
    assert bundle.count_tokens(LONG, max_input_length=50) == 50


@pytest.mark.parametrize("name", ["chat-int8", "messages-only"])
def test_messages_and_bare_text(shelf, name):
    bundle, tokenizer = bundle_of(shelf, name), shelf.oracle("qwen2").tokenizer
    for old in ("Hi", LONG):
        turns = [("system", "Be brief."), ("user", old), ("assistant", "明天"), ("user", "And?")]
        messages = [{"role": role, "content": text} for role, text in turns]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        assert bundle.count_tokens(messages) == len(ids)
    for text in ("", PROSE[0]):
        assert bundle.count_tokens(text, apply_template=False) == len(tokenizer(text).input_ids)


def test_a_chat_that_streams_runs_no_block_of_its_model(shelf):
    def runs_blocks(max_new_tokens):
        path = path_of(shelf, "chat-int8")
        runs = node_runs(path, {}, text_utf8=PROSE[0], max_new_tokens=max_new_tokens)
        return any("block_" in name and "MatMul" in name for name in runs)

    assert runs_blocks(1) and not runs_blocks(0)


def test_a_conversation_goes_on_after_a_turn_without_tokens(shelf):
    bundle, brief = bundle_of(shelf, "chat-int8"), {"max_new_tokens": 5}
    talk = bundle.conversation(**brief)
    talk.send(PROSE[0])
    assert talk.send("And?", max_new_tokens=0) == ""
    assert talk.send("So?") == bundle.chat(talk.messages[:-1], **brief)


def test_what_cannot_be_counted_is_named(shelf, tmp_path):
    with pytest.raises(BundleError, match="cannot count tokens: bake it again"):
        onnxbake.Bundle(RELEASED).count_tokens("a")
    with pytest.raises(InputError, match="must not be above max_length or max_new_tokens"):
        shelf.bundle().count_tokens("a", min_new_tokens=1)
    with pytest.raises(BakeError, match="max_new_tokens must be at least 1"):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "b.onnx", defaults={"max_new_tokens": 0})
