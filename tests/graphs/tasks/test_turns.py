"""Reasoning and the calls of tools, against a plain parser of what the model has written."""

import functools
import json
import re

import jsonschema
import numpy as np
import pytest
import transformers

import onnxbake
from onnxbake import Grammar, tensors
from tests.support.checkpoints.tool_models import KINDS, TOOLS, among
from tests.support.oracle import Oracle
from tests.support.running.raw_session import in_one_batch, run_session
from tests.support.running.raw_stream import PAUSED, opened

QUICK = ("tags", "list", "bare")
EVERY_KIND = [pytest.param(it, marks=() if it in QUICK else pytest.mark.slow) for it in KINDS]
HI = [{"role": "user", "content": "Hi"}]
SCHEMAS = {
    tool["function"]["name"]: tool["function"].get("parameters", {"const": {}}) for tool in TOOLS
}
RECORD = {"properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
MARKERS = {"list": "<|tool_call|>", "closed list": "<|tool_call|>", "names": "[TOOL_CALLS]"}
REASONING_KINDS = ("tags", "names")
"""They may open their reasoning themselves."""


class Model:
    """One kind of model, with a parser of its turns that shares nothing with the graph."""

    def __init__(self, shelf, kind, **options):
        options |= {"speculation": False} if kind in QUICK[1:] else {}  # So one bake serves all.
        self.kind, self.bundle = kind, shelf.tool_bundle(kind, **options)
        self._path = functools.partial(shelf.tool_path, kind, **options)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(shelf.tool_model(kind))
        self.marker = "{" if kind == "bare" else MARKERS.get(kind, "<tool_call>")
        self.think = ("[THINK]", "[/THINK]") if kind == "names" else ("<think>", "</think>")

    @property
    def raw(self):
        return opened(self._path())

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def written(self, ids):
        ids = [token for token in ids if token != self.tokenizer.eos_token_id]
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def without_special_tokens(self, text):
        for token in self.tokenizer.added_tokens_decoder.values():
            text = text.replace(token.content, "") if token.special else text
        return text

    def parts(self, ids):
        """The reasoning, the text and the calls of a turn that has ended by EOS."""
        text, reasoning, (opening, closing) = self.written(ids), "", self.think
        if self.kind == "open reasoning" or (
            self.kind in REASONING_KINDS and text.startswith(opening)
        ):
            start = 0 if self.kind == "open reasoning" else len(opening)
            reasoning, _, text = text[start:].partition(closing)
            text = re.sub(r"^\n{1,3}", "", text)
        text = text.replace(self.marker.replace("|", ""), self.marker)
        calls, found = [], text.find(self.marker)
        if found == 0 or (found > 0 and self.kind != "bare"):
            text, calls = text[:found].rstrip(" \n"), self.calls(text[found:])
        return *map(self.without_special_tokens, (reasoning.strip(" \n"), text)), calls

    def calls(self, text):
        if self.kind == "bare":
            return [(json.loads(text)["name"], json.loads(text)["parameters"])]
        if self.kind == "names":
            pairs = (call.split("[ARGS]") for call in text.split(self.marker)[1:])
            return [(name, json.loads(arguments)) for name, arguments in pairs]
        if "list" in self.kind:
            calls = json.loads(
                text.removeprefix(self.marker).removesuffix("<|/tool_call|>").strip()
            )
        else:
            calls = map(json.loads, re.findall(r"<tool_call>\n(.*)\n</tool_call>", text))
        return [(call["name"], call["arguments"]) for call in calls]

    def steered(self, tokens, **inputs):
        """Stream a turn, and ban all tokens but the next of these. A grammar outranks the ban."""
        raw = opened(self._path(speculation=False))  # Each call is then one token.
        every, pieces = set(range(len(self.tokenizer))), []
        inputs = {"tools": list(map(json.dumps, TOOLS)), "chunk_tokens": 1} | inputs
        for token in [*tokens, self.tokenizer.eos_token_id]:
            prompt = {"state": pieces[-1].state} if pieces else {"text": ["Hi"], "role": [1]}
            pieces.append(raw.call(**prompt, suppress_tokens=sorted(every - {token}), **inputs))
            if pieces[-1].finish_reason != PAUSED:
                break
        return pieces


@pytest.fixture(scope="module")
def model(shelf):
    return functools.cache(functools.partial(Model, shelf))


def pairs(response):
    return [(call.name, call.arguments) for call in response.tool_calls]


def without_reasoning(it):
    """A random model hardly ever closes its reasoning, unless it has few other tokens."""
    if it.kind == "open reasoning":
        return {"repetition_penalty": 1.5} | among(it.tokenizer, "</think>")
    if it.kind not in REASONING_KINDS:
        return {}
    return {"suppress_tokens": it.ids(it.think[0]) + it.ids(it.think[0][0])}


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.oldest
def test_every_required_call_validates(model, kind):
    it, names = model(kind), set()
    searches = [{"parallel_tool_calls": 0, "do_sample": 0}] * 3
    searches += [{"do_sample": 1, "temperature": 3.0, "seed": seed} for seed in range(6)]
    searches += [{"parallel_tool_calls": 0, "num_beams": 2, "do_sample": 0}]
    for number, search in enumerate(searches):
        if kind == "open reasoning" and not search["do_sample"]:
            continue
        messages = [{"role": "user", "content": f"Hi {number}"}]
        parameters = without_reasoning(it) | search
        response = it.bundle.respond(messages, tools=TOOLS, tool_choice="required", **parameters)
        assert (response.finish_reason, response.content) == ("tool_calls", "")
        assert pairs(response) == it.parts(response.output_ids)[2] != []
        assert len(response.tool_calls) == 1 or (kind != "bare" and search["do_sample"])
        for name, arguments in pairs(response):
            jsonschema.validate(arguments, SCHEMAS[name])
            names.add(name)
    assert len(names) > 1


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_random_turns_are_taken_apart_whole_and_in_pieces(model, kind):
    it, seen = model(kind), set()
    pieces = ["a", " ", "\n", "<", it.marker, *it.think, "<|python_tag|>" * (kind == "bare")]
    if kind == "open reasoning":  # It has to spell its markers, so it needs few other tokens.
        pieces = ["</think>"]
    for seed in range(16):
        parameters = among(it.tokenizer, *pieces, seed=seed) | {"tools": TOOLS}
        response = it.bundle.respond(HI, **parameters)
        assert (response.reasoning, response.content, pairs(response)) == it.parts(
            response.output_ids
        )
        assert response.finish_reason == ("tool_calls" if response.tool_calls else "eos")
        if seed < 6:
            stream = it.bundle.stream(HI, chunk_tokens=1 + seed % 3, **parameters)
            assert ("".join(stream), stream.response) == (response.content, response)
        seen.add((bool(response.content), bool(response.tool_calls)))
    assert (True, False) in seen
    assert kind == "open reasoning" or any(has_calls for _, has_calls in seen)


def test_until_a_call_begins_the_tokens_are_those_of_transformers(shelf, model):
    it, oracle = model("tags"), Oracle(shelf.tool_model("tags"))
    response = it.bundle.respond(HI, tools=TOOLS, max_new_tokens=40)
    ((ids, _, _),) = oracle._generate(response.input_ids, {"max_new_tokens": 40})
    assert response.output_ids == ids
    special = it.ids("<|begin_of_text|>")
    assert [token for piece in it.steered(special) for token in piece.ids][:-1] == special


def spelled(it, text):
    return [token for character in text for token in it.ids(character)]


CALL = '{"name": "now", "arguments": {}}'
TURNS = {
    "an empty reasoning, text and two calls": (
        f"<think>\n\n</think>\n\nOne moment.\n<tool_call>\n{CALL}\n</tool_call>\n"
        f"<tool_call>\n{CALL}\n</tool_call>",
        ("", "One moment.", 2),
    ),
    "a marker in the reasoning, and a line break after the call": (
        f"<think>\nUse <tool_call>?\n</think>\n<tool_call>\n{CALL}\n</tool_call>\n",
        ("Use <tool_call>?", "", 1),
    ),
    "text that only starts as markers do": ("<thin a <tool_ \n", ("", "<thin a <tool_ \n", 0)),
    "a late marker of reasoning": ("a <think>b</think>", ("", "a <think>b</think>", 0)),
}


@pytest.mark.parametrize("name", TURNS)
@pytest.mark.parametrize("tokens_of", [Model.ids, spelled])
def test_a_stream_shows_the_text_and_no_markup(model, name, tokens_of):
    it, (written, (reasoning, text, count)) = model("tags"), TURNS[name]
    pieces = it.steered(tokens_of(it, written))
    assert it.written([token for piece in pieces for token in piece.ids]) == written
    assert "".join(piece.text for piece in pieces) == text
    assert "".join(piece.outputs["reasoning"][0, 0] for piece in pieces) == reasoning
    calls = [tensors.from_utf8_rows(piece.outputs["tool_calls_utf8"]) for piece in pieces]
    assert calls == [[]] * (len(pieces) - 1) + [[CALL] * count]
    assert pieces[-1].finish_reason == (4 if count else 0)


@pytest.mark.parametrize("marker", ["<|tool_call|>", "<tool_call>"])
def test_a_special_marker_may_be_spelled_out(model, marker):
    it = model("list")
    data = f"Ok {marker}[{CALL}]".encode()
    pieces = it.steered(it.tokenizer.convert_tokens_to_ids([f"<0x{byte:02X}>" for byte in data]))
    assert "".join(piece.text for piece in pieces) == "Ok"
    assert tensors.from_utf8_rows(pieces[-1].outputs["tool_calls_utf8"]) == [CALL]


def test_with_no_grammar_any_arguments_fit(model):
    it, arguments = model("bare"), '{"a": [{"}": "\\\\"}, -1.5e3], "parameters": {"b": "\\"{é"}}'
    pieces = it.steered(it.ids(f'<|python_tag|>{{"name": "find", "parameters": {arguments}}}'))
    assert not any(piece.text for piece in pieces)
    calls = tensors.from_utf8_rows(pieces[-1].outputs["tool_calls_utf8"])
    assert calls == [f'{{"name": "find", "arguments": {arguments}}}']


def test_a_counter_in_the_grammar_holds(model):
    text = {"type": "string", "maxLength": 3000}
    notes = {"type": "array", "items": text, "minItems": 1, "maxItems": 2}
    tool = {"name": "say", "parameters": {"properties": {"a": notes}, "required": ["a"]}}
    assert Grammar.from_tools([tool]).tensor[1] == 2
    it = model("bare")
    for seed in range(4):
        parameters = among(it.tokenizer, "a", '"', ",", seed=seed)
        response = it.bundle.respond(HI, tools=[tool], tool_choice="say", **parameters)
        assert len(response.tool_calls[0].arguments["a"]) == 2


@pytest.mark.parametrize("kind", QUICK)
def test_a_choice_forbids_or_names_the_call(model, kind):
    it = model(kind)
    for seed in range(3):
        parameters = among(it.tokenizer, "a", it.marker, seed=seed) | {"tools": TOOLS}
        response = it.bundle.respond(HI, tool_choice="none", **parameters)
        assert not response.tool_calls
        assert not it.written(response.output_ids).startswith(it.marker)
        assert kind == "bare" or it.marker not in it.written(response.output_ids)
        name = ["find", "find_all", "now"][seed]
        response = it.bundle.respond(HI, tool_choice=name, **parameters)
        assert [call.name for call in response.tool_calls] == [name]


def test_a_turn_is_either_calls_or_an_answer_that_fits(model):
    it, reasons = model("tags"), set()
    for seed in range(8):
        parameters = among(it.tokenizer, "{", it.marker, *it.think, seed=seed)
        response = it.bundle.respond(HI, tools=TOOLS, json_schema=RECORD, **parameters)
        reasons.add(response.finish_reason)
        if response.tool_calls:
            assert response.content == ""
        else:
            jsonschema.validate(json.loads(response.content), RECORD)
    assert reasons == {"eos", "tool_calls"}
    # A marker inside the answer is its text, and an answer that starts as reasoning does is none.
    assert it.bundle.respond(HI, tools=TOOLS, choices=["a<tool_call>"], suppress_tokens=it.ids(
        "<tool_call><think><"
    )).content == "a<tool_call>"  # fmt: skip
    assert it.bundle.generate("Hi", choices=["<think>a</think>b"]) == "<think>a</think>b"


def test_a_call_that_is_cut_short_is_never_returned(model):
    it = model("tags")
    tokens = it.ids(f"Wait.\n<tool_call>\n{CALL}\n</tool_call>\n<tool_call>\n")
    for inputs, reason in ({"max_new_tokens": len(tokens)}, 5), ({"stop": ['"arg']}, 6):
        pieces = it.steered(tokens, **inputs)
        assert ("".join(piece.text for piece in pieces), pieces[-1].finish_reason) == (
            "Wait.",
            reason,
        )
        assert pieces[-1].outputs["tool_calls_utf8"].size == 0
    pieces = it.steered(it.ids("One. Two."), stop=["Two"])
    assert ("".join(piece.text for piece in pieces), pieces[-1].finish_reason) == ("One. ", 2)
    # Only an EOS could follow the one call, so the limit takes nothing from it.
    tokens = it.ids(f"<tool_call>\n{CALL}\n</tool_call>")
    assert it.steered(tokens, max_new_tokens=len(tokens), tool_choice="now")[-1].finish_reason == 4


def test_each_sample_has_its_own_calls(model):
    it = model("list")
    inputs = among(it.tokenizer, "a", it.marker) | {"num_return_sequences": 20}
    ready = {"tool_grammar": Grammar.from_tools(TOOLS).tensor}
    outputs = it.raw.run(["Hi"], ready, role=[1], tools=list(map(json.dumps, TOOLS)), **inputs)
    counts = set()
    for ids, rows in zip(outputs["output_ids"][0], outputs["tool_calls_utf8"][0], strict=True):
        calls = [tuple(json.loads(row).values()) for row in tensors.from_utf8_rows(rows) if row]
        assert calls == it.parts(tensors.from_ids(ids))[2]
        counts.add(len(calls))
    assert len(counts) > 2


NOW = '{"name": "now"}'
BAD_INPUTS = {
    "must have a name": {"tools": ['{"function": {"parameters": {"name": "a"}}}']},
    "no brace, quote": {"tools": [r'{"name": "\u007b"}']},
    "must be a JSON object": {"tools": ['{"name": "a"']},
    "must have 1 to 128 bytes": {"tools": ['{"name": ""}']},
    "the same name": {"tools": [NOW, '{"function": { "name" : "now"}}']},
    "at most 256 tools": {"tools": [f'{{"name": "{n}"}}' for n in range(257)]},
    "the name of one of the tools": {"tool_choice": "no"},
    "must be one text": {"tool_choice": ["auto", "none"]},
    "there are no tools": {"tools": [], "tool_choice": "required"},
    "parallel_tool_calls must be": {"parallel_tool_calls": 2},
    "a call of each tool": {"tool_grammar": Grammar.from_regex('{"name": "now", "arguments": 1}')},
    "tool_grammar is no compiled grammar": {"tool_grammar": Grammar(np.zeros(9, np.int32))},
    "starts as this model's calls": {"grammar": Grammar.from_regex("{}")},
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_a_bad_input_is_named(model, message):
    inputs = {"tools": [NOW]} | BAD_INPUTS[message]
    ready = {name: value.tensor for name, value in inputs.items() if isinstance(value, Grammar)}
    with pytest.raises(onnxbake.InputError, match=message):
        run_session(model("bare").raw.session, ready, text_utf8="Hi", role=1, **inputs)


def test_a_paused_search_keeps_its_tools(model):
    raw, inputs = model("bare").raw, {"chunk_tokens": 1, "min_new_tokens": 3}
    first = raw.call(["Hi"], role=[1], tools=[NOW], **inputs)
    for changed in ({}, {"tools": ['{"name": "then"}']}, {"tools": [NOW], "tool_choice": "none"}):
        with pytest.raises(onnxbake.InputError, match="and any tools: repeat those"):
            raw.call(state=first.state, **inputs, **changed)


def test_tools_add_only_these_inputs_and_outputs(model, reasoner):
    def names(it):
        session = it.raw.session
        return {it.name for it in [*session.get_inputs(), *session.get_outputs()]}

    added = names(model("tags")) - names(reasoner)
    assert added == {
        *("tools", "tool_choice", "tool_grammar", "parallel_tool_calls"),
        *("tool_calls_utf8", "reasoning", "reasoning_utf8"),
    }


@pytest.fixture
def reasoner(model):
    """Its template ends in an open `<think>`, for which it has no token."""
    return model("open reasoning", features="grammar,messages,stream")


def test_a_grammar_applies_after_the_reasoning(reasoner):
    it = reasoner
    for seed in range(3):
        parameters = among(it.tokenizer, "</think>", seed=seed) | {"json_schema": RECORD}
        ((result,),) = it.bundle.run("Hi", **parameters)
        jsonschema.validate(json.loads(result.output), RECORD)
        assert result.output == it.written(result.output_ids).partition("</think>")[2].lstrip("\n")
        assert "".join(it.bundle.stream("Hi", **parameters)) == result.output
    talk = it.bundle.conversation(**parameters)
    assert talk.send("Hi") == result.output == talk.messages[-1]["content"]


def test_without_a_grammar_the_output_keeps_the_reasoning(reasoner):
    ((result,),) = reasoner.bundle.run("Hi", **among(reasoner.tokenizer, "</think>"))
    assert result.output == reasoner.written(result.output_ids) != ""


@in_one_batch
def test_each_prompt_decides_whether_it_reasons(reasoner):
    it, texts = reasoner, ["a<think>\n", "a", "<think><|eot_id|>"]
    parameters = among(it.tokenizer, "</think>") | {"apply_template": 0, "choices": ["yes"]}
    rows = it.bundle.run(texts, **parameters)
    assert [result.output for (result,) in rows] == ["yes"] * 3
    assert ["</think>" in it.written(result.output_ids) for (result,) in rows] == [1, 0, 0]


def test_reasoning_that_reaches_the_limit_is_an_incomplete_answer(reasoner):
    message = "limit of 9 tokens while the model was still reasoning: give a higher max_new_tokens"
    with pytest.raises(onnxbake.IncompleteAnswerError, match=message) as raised:
        reasoner.bundle.generate("Hi", choices=["yes"], max_new_tokens=9)
    assert raised.value.partial == ""


def test_the_feature_reasoning_returns_it_apart(model):
    it = model("open reasoning", features="reasoning")
    for constraint in ({}, {"choices": ["yes"]}):
        parameters = among(it.tokenizer, "</think>", seed=2) | constraint
        ((result,),) = it.bundle.run("Hi", **parameters)
        assert (result.reasoning, result.output, []) == it.parts(result.output_ids)
    assert result.reasoning
    assert result.output == "yes"


def test_reasoning_that_is_returned_apart_has_room_beyond_the_default_limit(model):
    it = model("open reasoning", features="reasoning")
    ((result,),) = it.bundle.run("Hi", eos_token_id=[])
    assert (
        len(result.input_ids) + len(result.output_ids) == it.bundle.metadata["limits"]["positions"]
    )


def test_the_feature_reasoning_needs_its_markers(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="a marker such as </think>"):
        onnxbake.bake(shelf.tool_model("bare"), tmp_path / "a.onnx", features="reasoning")
