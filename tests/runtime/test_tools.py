"""Tools in the Python wrapper: their grammar, their messages, and the loop of a conversation."""

import json

import pytest
import transformers

import onnxbake
from onnxbake import Grammar
from tests.support.cases import tool_cases
from tests.support.cases.streaming_bundles import bundle_of
from tests.support.checkpoints.tool_models import TOOLS, among

HI = {"role": "user", "content": "Hi"}


@pytest.fixture
def bundle(shelf):
    return shelf.tool_bundle("tags")


@pytest.fixture(scope="module")
def tokenizer(shelf):
    return transformers.AutoTokenizer.from_pretrained(shelf.tool_model("tags"))


def template_ids(tokenizer, messages):
    options = {"add_generation_prompt": True, "return_dict": False}
    return tokenizer.apply_chat_template(messages, tools=TOOLS, **options)


def called(name, arguments, **more):
    return {"type": "function", "function": {"name": name, "arguments": arguments}, **more}


@pytest.mark.parametrize(
    ("name", "arguments", "fits"),
    [
        ("find", {"text": "abc"}, True),
        ("find", {"text": "far too long"}, False),
        ("find", {"at": []}, False),
        ("find_all", {"at": [{"é": True}]}, True),
        ("find_all", {"at": [{}]}, False),
        ("now", {}, True),
        ("now", {"a": 1}, False),
        ("then", {}, False),
    ],
)
def test_the_grammar_of_tools_takes_only_their_calls(name, arguments, fits):
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    assert Grammar.from_tools(TOOLS).matches(call) == fits


def test_equal_tools_are_compiled_once():
    assert Grammar.from_tools(json.loads(json.dumps(TOOLS))) is Grammar.from_tools(iter(TOOLS))


def test_a_conversation_runs_the_loop_of_an_agent(bundle, tokenizer):
    talk = bundle.conversation(tools=TOOLS, **among(tokenizer, "a", "<tool_call>"))
    first = talk.respond("Hi", tool_choice="required")
    results = [{"role": "tool", "content": f"{call.name} done"} for call in first.tool_calls]
    stream = talk.stream(results, tool_choice="none")
    text, history = "".join(stream), [HI, first.message, *results]
    assert talk.messages == [*history, {"role": "assistant", "content": text}]
    assert stream.response.input_ids == template_ids(tokenizer, history)
    with pytest.raises(onnxbake.InputError, match="would lose the calls: call respond"):
        talk.send("And?")
    assert talk.send("And?", tools=[]) == talk.messages[-1]["content"]


def test_messages_may_be_as_openai_has_them(bundle, tokenizer):
    calls = [called("find", '{"text":"\\u00e9"}', id="b"), called("now", "", id="a")]
    results = [{"role": "tool", "content": it, "tool_call_id": it} for it in "ab"]
    results[0]["name"] = "now"
    messages = [HI, {"role": "assistant", "content": None, "tool_calls": calls}, *results]
    response = bundle.respond(messages, tools=TOOLS, tool_choice="none", max_new_tokens=1)
    calls = [called("find", {"text": "é"}), called("now", {})]
    expected = [HI, {"role": "assistant", "content": "", "tool_calls": calls}, *results[::-1]]
    assert response.input_ids == template_ids(tokenizer, expected)


def _with_call(call, **result):
    turn = {"role": "assistant", "tool_calls": [call]}
    return {"messages": [HI, turn, {"role": "tool", "content": "", **result}]}


def _with_schema(schema, key="parameters"):
    return {"tools": [{"name": "a", key: schema}]}


BAD_ARGUMENTS = {
    "tools must be a list": {"tools": TOOLS[0]},
    "get_json_schema makes one": {"tools": [len]},
    r"tools\[1\] has no name": {"tools": [TOOLS[0], {"function": {}}]},
    "must hold only JSON values": _with_schema({"enum": {1}}),
    'of the tool "a", the schema must be that of an object': _with_schema({"type": "string"}),
    "rename that key to parameters": _with_schema({}, "input_schema"),
    'of the tool "a", .*nonsense': _with_schema({"properties": {"b": {"$ref": "#/nonsense"}}}),
    "tool_choice must be a str": {"tool_choice": {"type": "function"}},
    "must be a dict with a name": _with_call({"arguments": {}}),
    "must be a dict, not list": _with_call(called("now", "[]")),
    "no call has the tool_call_id 'b'": _with_call(called("now", {}, id="a"), tool_call_id="b"),
    "the name of another tool": _with_call(called("now", {}), name="find"),
    "has one answer": {"do_sample": 1, "num_return_sequences": 2},
}


@pytest.mark.parametrize("message", BAD_ARGUMENTS)
def test_a_bad_argument_is_named(bundle, message):
    with pytest.raises(onnxbake.InputError, match=message):
        bundle.respond(**{"messages": [HI], "tools": TOOLS} | BAD_ARGUMENTS[message])


def test_chat_would_lose_the_calls(bundle):
    with pytest.raises(onnxbake.InputError, match="call respond"):
        bundle.chat([HI], tools=TOOLS)


def test_a_bundle_without_tools_responds_with_text_and_names_the_flag(shelf):
    bundle = bundle_of(shelf, "messages-only")
    response = bundle.respond([HI], max_new_tokens=3)
    assert (response.content, response.tool_calls) == (bundle.chat([HI], max_new_tokens=3), [])
    for arguments in ({"messages": [HI], "tools": TOOLS}, _with_call(called("now", {}))):
        with pytest.raises(onnxbake.BundleError, match="--with tools"):
            bundle.respond(**arguments)


@pytest.mark.parametrize("name", tool_cases.BUNDLES)
def test_the_shared_cases_have_the_outcomes_that_they_are_named_for(
    shelf, name, tmp_path, monkeypatch
):
    kind, options = tool_cases.BUNDLES[name]
    bundle = shelf.tool_bundle(kind, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(shelf.tool_model(kind))
    tool_cases.write_grammars(tmp_path)
    monkeypatch.chdir(tmp_path)
    responses = []
    for title, call in tool_cases.calls(name, tokenizer):
        case = tool_cases.with_outcome(bundle, call)
        assert ("error" in case, "incomplete" in case) == ("bad" in title, "cut" in title), case
        turns = case.get("turns", [])
        assert [turn for turn in turns if "response" not in turn] == turns[1:2]
        if "pieces" in case:
            assert "".join(case["pieces"]) == case["response"]["output"]
        responses += [case["response"]] if "response" in case else []
    if name == "tools":
        assert any(len(it["tool_calls"]) > 1 for it in responses)
        assert any(it["tool_calls"] and it["output"] for it in responses)
        assert any(it["reasoning"] for it in responses)
