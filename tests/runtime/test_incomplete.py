"""A call that returns only text never passes off a cut answer to a constraint as a whole one."""

import os
import pickle

import pytest

import onnxbake
from onnxbake.calling.incomplete import is_constrained
from onnxbake.scripts.cli import main
from tests.scripts.conftest import standard_input
from tests.support.cases.streaming_bundles import bundle_of, path_of

LONG = "The parcel came late and broken"
CUT = {"choices": [LONG], "max_new_tokens": 2}
HI = [{"role": "user", "content": "Hi"}]
CALLS = {
    "generate": lambda bundle, **given: bundle.generate("Hi", **given),
    "chat": lambda bundle, **given: bundle.chat(HI, **given),
    "stream": lambda bundle, **given: "".join(bundle.stream("Hi", **given)),
    "send": lambda bundle, **given: bundle.conversation().send("Hi", **given),
    "default": lambda bundle, **given: "".join(bundle.conversation(**given).stream("Hi")),
}


@pytest.fixture
def bundle(shelf):
    return bundle_of(shelf, "chat-int8")


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_call_raises_with_what_run_returns(bundle, call):
    with pytest.raises(onnxbake.IncompleteAnswerError, match=r"2 tokens: .*max_new_t") as caught:
        call(bundle, **CUT)
    error = pickle.loads(pickle.dumps(caught.value))
    (((result,),), ((expected,),)) = error.results, bundle.run("Hi", **CUT)
    assert (result.output, result.finish_reason) == (expected.output, "length")
    assert error.partial == result.output != LONG and str(error) == str(caught.value)
    assert call(bundle, choices=[LONG]) == LONG
    assert isinstance(call(bundle, max_new_tokens=2), str)


def test_the_row_and_the_stop_string_are_named(bundle):
    with pytest.raises(onnxbake.IncompleteAnswerError, match=r"text at 0 .* 'late'") as caught:
        bundle.generate(["Hi", "Ho"], choices=[LONG], stop="late")
    assert len(caught.value.results) == 2


@pytest.mark.parametrize(("limit", "past"), [("positions", 0), ("short_context", 1)])
def test_no_higher_limit_is_advised_where_the_model_ends(bundle, monkeypatch, limit, past):
    length = len(bundle.run("Hi", **CUT)[0][0].input_ids) + 2
    monkeypatch.setitem(bundle.metadata["limits"], limit, length - past)
    cure = f"2 tokens: shorten the text, which with its answer ends at {length} tokens, or bound"
    with pytest.raises(onnxbake.IncompleteAnswerError, match=cure):
        bundle.generate("Hi", **CUT)


def test_a_stream_raises_after_its_pieces_and_the_turn_is_not_kept(bundle):
    talk, pieces = bundle.conversation(**CUT), []
    with pytest.raises(onnxbake.IncompleteAnswerError) as caught:
        pieces.extend(stream := talk.stream("Hi", chunk_tokens=1))
    assert "".join(pieces) == caught.value.partial and list(stream) == []
    with pytest.raises(onnxbake.IncompleteAnswerError):
        talk.send("Hi")
    assert (talk.messages, talk.last_result) == ([], None)
    talk.send("Hi", grammar=[])
    assert len(talk.messages) == 2


@pytest.mark.parametrize(
    ("is_baked", "parameters", "expected"),
    [
        (False, {"choices": None}, False),
        (False, {"json_schema": {}}, True),
        (True, {"regex": None}, True),
        (True, {"grammar": []}, False),
    ],
)
def test_which_calls_are_constrained(is_baked, parameters, expected):
    assert is_constrained({"has_default_grammar": is_baked}, parameters) == expected


def test_the_chat_command_reports_it_and_goes_on(shelf, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("onnxbake.scripts.cli._prepare_process", lambda: None)
    (tmp_path / "typed").write_text("Hi\nHo\n")
    flags = ["--choices", f"{LONG},{LONG}!", "--max-new-tokens", "2"]
    with standard_input(os.open(tmp_path / "typed", os.O_RDONLY)):
        assert main(["chat", str(path_of(shelf, "chat-int8")), *flags]) == 1
    output, errors = capsys.readouterr()
    assert (output, errors.count("give a higher --max-new-tokens")) == ("\n\n", 2)
