"""`Bundle.chat` and `Bundle.conversation`. `test_stream_cases.py` checks their answers."""

import threading
from contextlib import nullcontext

import numpy as np
import onnxruntime
import pytest

import onnxbake
from tests.support.cases.streaming_bundles import bundle_of, record_calls
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle

BRIEF = {"min_new_tokens": 4, "max_new_tokens": 4}
HI = {"role": "user", "content": "Hi"}


@pytest.fixture
def bundle(shelf):
    return bundle_of(shelf, "chat-int8")


@pytest.fixture
def talk(bundle):
    """A conversation after its first turn."""
    talk = bundle.conversation(chunk_tokens=1, **BRIEF)
    talk.send("Hi")
    return talk


def contents(talk, role="user"):
    return [message["content"] for message in talk.messages if message["role"] == role]


def test_the_model_reads_the_messages_as_transformers_writes_them(shelf, bundle):
    talk = bundle.conversation("Be brief.", **BRIEF)
    talk.messages += [HI, {"role": "assistant", "content": "Yes 😀"}]
    talk.send("And?")
    options = {"add_generation_prompt": True, "return_dict": False}
    expected = shelf.oracle("qwen2").tokenizer.apply_chat_template(talk.messages[:-1], **options)
    assert talk.last_result.input_ids == expected
    assert "role" not in bundle.parameters


def test_a_turn_gets_the_state_of_the_last_turn_that_was_kept(bundle, monkeypatch):
    talk, calls = bundle.conversation(**BRIEF), record_calls(monkeypatch)
    talk.send("Hi")
    list(talk.stream("And?", chunk_tokens=100))
    next(talk.stream("No", chunk_tokens=100))
    talk.send("So?")
    assert calls[0][0]["state.prompt_0"].size == 0
    for turn, earlier in ((1, 0), (2, 1), (3, 1)):
        assert calls[turn][0]["state.prompt_0"] is calls[earlier][1]["next_state.prompt_0"]


def test_defaults_last_and_each_turn_draws_a_seed(bundle, monkeypatch):
    talk = bundle.conversation(stop=iter(["§"]), top_p=0.5, max_new_tokens=2)
    calls = record_calls(monkeypatch)
    talk.send("Hi", top_p=0.75)
    talk.send("Hi", top_p=None)
    first, second = (inputs for inputs, _ in calls)
    assert [first["top_p"].item(), second["top_p"].item()] == [0.75, 0.5]
    assert second["stop"].tobytes() == "§".encode()
    assert not np.array_equal(first["seed"], second["seed"])


@pytest.mark.parametrize("chunk_tokens", [1, 100])
def test_a_cancelled_turn_changes_nothing(talk, chunk_tokens):
    before, cancellation = (list(talk.messages), talk.last_result), onnxbake.Cancellation()
    stream = talk.stream("No", cancellation=cancellation, chunk_tokens=chunk_tokens)
    next(stream)
    cancellation.cancel()
    with pytest.raises(onnxbake.CancelledError):
        list(stream)
    with pytest.raises(onnxbake.CancelledError):
        talk.send("No", cancellation=cancellation)
    assert (talk.messages, talk.last_result) == before


@pytest.mark.parametrize("chunk_tokens", [1, 100])
def test_a_later_turn_cancels_an_unfinished_one(talk, chunk_tokens):
    earlier = talk.stream("No", chunk_tokens=chunk_tokens)
    next(earlier)
    later = talk.stream("And?")
    with pytest.raises(onnxbake.CancelledError, match="a later one has begun"):
        list(earlier)
    answer = "".join(later)
    assert (contents(talk), contents(talk, "assistant")[1:]) == (["Hi", "And?"], [answer])


def test_an_edit_cancels_an_unfinished_turn(talk):
    stream = talk.stream("No")
    talk.messages[0]["content"] = "Ho"
    with pytest.raises(onnxbake.CancelledError, match="messages were changed"):
        list(stream)
    assert contents(talk) == ["Ho"]


def test_a_long_history_fails_or_is_cut_with_a_warning(bundle, talk):
    talk.messages[0]["content"] = " ".join(PROSE[:12])
    with pytest.raises(onnxbake.InputError, match="give max_input_length"):
        talk.send("And?")
    cut = {"max_input_length": 64, **BRIEF}
    with pytest.warns(onnxbake.TruncationWarning, match="a part of the conversation") as caught:
        bundle.chat([*talk.messages, HI], **cut)
        list(bundle.stream([*talk.messages, HI], **cut))
        talk.send("Hi", **cut)
        list(talk.stream("Hi", **cut))
    assert [warning.filename for warning in caught] == [__file__] * 4
    assert len(talk.messages) == 6


def test_chat_returns_a_list_for_several_sequences(bundle):
    beams = {"num_beams": 2, "num_return_sequences": 2, **BRIEF}
    assert bundle.chat(iter([HI]), **beams) == bundle.generate("Hi", **beams)


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([], "there are no messages"),
        ("Hi", "messages must be a list"),
        (HI, "messages must be a list"),
        (["Hi"], r"messages\[0\] must be a dict"),
        ([HI, {"role": "user"}], r"messages\[1\] has no content"),
        ([HI | {"role": "bot"}], "must be system, user, assistant or tool, not 'bot'"),
        ([HI | {"tool_calls": []}], "has tool_calls, which a bundle cannot read"),
        ([HI | {"content": [{"type": "text"}]}], "content of .* must be a str, not list"),
    ],
)
def test_bad_messages_are_named(bundle, messages, message):
    with pytest.raises(onnxbake.InputError, match=message):
        bundle.chat(messages)


def test_bad_arguments_of_a_conversation_are_named(shelf, bundle, talk):
    calls = {
        "system must be a str": lambda: bundle.conversation(system=["a"]),
        "beams is not a parameter": lambda: bundle.conversation(beams=2),
        "text must be a str": lambda: talk.stream(5),
        "messages must be a list": lambda: talk.stream(HI),
        "chunk_tokens is only for a stream": lambda: talk.send("a", chunk_tokens=1),
        "has one answer": lambda: talk.send("a", num_beams=2, num_return_sequences=2),
        "--with stream": lambda: bundle_of(shelf, "messages-only").conversation(chunk_tokens=1),
    }
    for message, call in calls.items():
        with pytest.raises(onnxbake.OnnxbakeError, match=message):
            call()


@pytest.mark.slow
def test_smollm2_gives_transformers_tokens_with_the_cache_kept_and_without(tmp_path):
    model, system = "HuggingFaceTB/SmolLM2-135M-Instruct", "Answer briefly."
    bundle = onnxbake.Bundle(onnxbake.bake(model, tmp_path / "b.onnx", features="messages,stream"))
    oracle, limit = Oracle(model), {"max_new_tokens": 24}
    talk = bundle.conversation(system, **limit)
    texts = ["Name a city in France.", "And one in Japan? 😀", "Which is larger?", "Why?"]
    for turn, text in enumerate(texts):
        if turn == 3:
            talk.messages[3]["content"] = "And one in Peru?"
        answer = "".join(talk.stream(text)) if turn % 2 else talk.send(text)
        fresh = bundle.stream(talk.messages[:-1], **limit)
        list(fresh)
        ids = oracle.tokenizer.apply_chat_template(
            talk.messages[:-1], add_generation_prompt=True, return_dict=False
        )
        ((output_ids, output, _),) = oracle._generate(ids, limit)
        assert talk.last_result == fresh.result
        assert (fresh.result.input_ids, fresh.result.output_ids) == (ids, output_ids)
        assert answer == output


@pytest.mark.parametrize("closes", [True, False])
@pytest.mark.parametrize("is_running", [True, False])
def test_another_thread_ends_a_stream_and_no_turn_is_kept(talk, monkeypatch, closes, is_running):
    """It does so while the last call of the graph runs, or just as that has returned."""
    cancellation, run, finished = onnxbake.Cancellation(), onnxruntime.InferenceSession.run, []
    stream = talk.stream("And?", cancellation=cancellation, chunk_tokens=2)
    stream._unread = ""

    def interrupted(*arguments):
        if not is_running:
            finished.append(run(*arguments))
        thread = threading.Thread(target=stream.close if closes else cancellation.cancel)
        thread.start()
        thread.join()
        if is_running:
            finished.append(run(*arguments))
        return finished[0]

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", interrupted)
    with nullcontext() if closes else pytest.raises(onnxbake.CancelledError):
        assert list(stream) == []
    assert len(finished) == (not is_running)
    assert contents(talk) == ["Hi"] and cancellation.cancelled != closes
