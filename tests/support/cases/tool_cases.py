"""The cases of tools and reasoning that every wrapper must pass. See `consumer_cases.py`.

tools.json is a list. Each case has a `name`, a `bundle` file, a `call` and its `parameters`.
Messages and tools are objects as transformers takes them.

- The `call` "respond" or "stream" has `messages`.
- The `call` "conversation" has `turns`, and its `parameters` are the defaults of each. A turn is a
  case of its own, whose `messages` are only the new ones. `messages_after` is what the conversation
  holds after it, even if it failed.

The parameter `tools` is a list. Beside it, `tool_grammar` names the file of their grammar, which a
wrapper that compiles grammars may leave out, or is `[]` for none. `grammar` names a file too.

Each call but "conversation" then has one of these outcomes:

- `response` has the fields of `Response`, where `output` is the content. A stream also has its
  `pieces`.
- `incomplete` is the message of the error for an answer that was cut short.
- `error` is the graph's message, which is the same in every wrapper.
"""

import contextlib
import dataclasses
import json

import onnxbake
from tests.support.checkpoints.tool_models import TOOLS, among, make_tool_model

BUNDLES = {
    "tools": ("tags", {"features": "stream,tools"}),
    "reasons": ("open reasoning", {"features": "grammar,messages,stream"}),
}

_HI = [{"role": "user", "content": "Hi"}]
_OFFER = {"tools": TOOLS, "tool_grammar": "tools.grammar"}
_RECORD = {"properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def _call(call, parameters, messages=_HI):
    return {"call": call, "parameters": parameters, "messages": messages}


def _called(name, arguments, **more):
    return {"type": "function", "function": {"name": name, "arguments": arguments}, **more}


def _result(content, **more):
    return {"role": "tool", "content": content, **more}


def _with_tools(tokenizer):
    def free(seed, *pieces):
        return _OFFER | among(tokenizer, "a", " ", "😀", "<tool_call>", *pieces, seed=seed)

    for seed in range(4):
        yield f"auto {seed}", _call("respond", free(seed))
        reasoning = free(seed, "<think>", "</think>", "\n") | {"chunk_tokens": 2}
        yield f"streamed {seed}", _call("stream", reasoning)
        # A required call can only be put off by reasoning, so this turn always has some.
        only = _OFFER | among(tokenizer, "<think>", "</think>", "a", "\n", seed=seed)
        yield f"reasoning {seed}", _call("stream", only | {"chunk_tokens": 1, "tool_choice": "now"})
    for choice in ("none", "required", "find", "find_all"):
        yield f"the choice {choice}", _call("respond", free(1) | {"tool_choice": choice})
    one = {"tool_choice": "required", "parallel_tool_calls": 0}
    yield "one call", _call("respond", free(2) | one)
    any_arguments = _OFFER | among(tokenizer, "<tool_call>", "}") | {"tool_grammar": []}
    yield "no grammar", _call("respond", any_arguments | one)
    for seed in range(2):
        schema = free(seed, "{") | {"grammar": "record.grammar"}
        yield f"a response schema {seed}", _call("respond", schema)

    calls = [_called("find", {"text": 'é"\n'}, id="b"), _called("now", {}, id="a")]
    history = [*_HI, {"role": "assistant", "content": "Wait.", "tool_calls": calls}]
    results = [_result("<tool_call>", tool_call_id="a"), _result("nul\0", tool_call_id="b")]
    yield "results out of order", _call("respond", free(0), [*history, *results])
    apart = [*_HI, {"role": "assistant", "content": "Wait."}, history[-1] | {"content": ""}]
    yield "bad second message of the assistant", _call("respond", free(0), [*apart, *results])
    yield "bad repeated id", _call("respond", _OFFER, [*history, results[0], results[0]])
    turns = [
        _call("respond", {"tool_choice": "find"}),
        _call("respond", {"tool_choice": "now", "max_new_tokens": 3}, [_result("1")]),
        _call("stream", {"tool_choice": "now", "chunk_tokens": 4}, [_result("2")]),
        _call("respond", {"tool_choice": "none"}, [_result("noon")]),
    ]
    yield "a loop", {"call": "conversation", "parameters": free(5), "turns": turns}

    for call in ("respond", "stream"):
        yield f"cut {call}", _call(call, free(0) | one | {"max_new_tokens": 5})
    yield "cut by a stop string", _call("respond", free(0) | one | {"stop": ["name"]})
    yield "bad choice", _call("respond", _OFFER | {"tool_choice": "other"})
    yield "bad choice with no tools", _call("respond", {"tool_choice": "required"})
    yield "bad missing result", _call("respond", _OFFER, [*history, results[0]])


def _with_reasoning(tokenizer):
    parameters = among(tokenizer, "</think>") | {"grammar": "record.grammar"}
    yield "an answer after the reasoning", _call("respond", parameters)
    yield "streamed", _call("stream", parameters | {"chunk_tokens": 16})
    yield "cut reasoning", _call("respond", parameters | {"max_new_tokens": 2})


def write_grammars(folder):
    onnxbake.Grammar.from_tools(TOOLS).write(folder / "tools.grammar")
    onnxbake.Grammar.from_json_schema(_RECORD).write(folder / "record.grammar")


def calls(name, tokenizer):
    """Yields the name and the call of each case of one bundle."""
    return (_with_tools if name == "tools" else _with_reasoning)(tokenizer)


def with_outcome(target, case):
    """Returns the case or the turn with its outcome. `target` is a bundle or a conversation."""
    try:
        return case | _outcome(target, case)
    except onnxbake.IncompleteAnswerError as error:
        return case | {"incomplete": str(error)}
    except onnxbake.InputError as error:
        return case | {"error": str(error)}


def _outcome(target, case):
    if case["call"] == "conversation":
        talk = target.conversation(**case["parameters"])
        outcomes = (with_outcome(talk, turn) for turn in case["turns"])
        return {"turns": [it | {"messages_after": list(talk.messages)} for it in outcomes]}
    outcome = getattr(target, case["call"])(case["messages"], **case["parameters"])
    if case["call"] == "respond":
        return {"response": dataclasses.asdict(outcome)}
    return {"pieces": list(outcome), "response": dataclasses.asdict(outcome.response)}


def write(bundles):
    cases = []
    write_grammars(bundles.folder)
    for name, (kind, options) in BUNDLES.items():
        recipe = make_tool_model, kind
        bundle, tokenizer = bundles.bake(name, recipe, options), bundles.tokenizer(recipe)
        with contextlib.chdir(bundles.folder):
            cases += [
                {"name": f"{name}: {title}", "bundle": f"{name}.onnx"} | with_outcome(bundle, case)
                for title, case in calls(name, tokenizer)
            ]
    (bundles.folder / "tools.json").write_text(json.dumps(cases))
