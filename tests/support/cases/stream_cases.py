"""The cases of streams and conversations that every wrapper must pass. See `consumer_cases.py`.

streams.json is a list. Each case has a `name`, a `bundle` file, a `call` and its `parameters`. A
message is an object with a `role` and a `content`.

- The `call` "generate" has a `text`, "chat" has `messages`, and "stream" has either. So do
  "count_tokens", whose outcome is a `count`, and "choose", which also has `choices`. Its outcome is
  a `choice`, with the fields of `Classification`.
- The `call` "conversation" has a `system` message, which may be null, and `turns`. Its `parameters`
  are the defaults of each turn. A turn has a `call`, a `text` and `parameters` of its own. That
  `call` is "send", "stream", or "abandon", which gives up a stream after its first piece. If the
  turn has `edit`, those messages replace the conversation's before it. `messages_after` is what
  the conversation holds after the turn, even one that failed.

The parameter `grammar` is the name of a file beside streams.json, or `[]`, which lifts a grammar.

Each call but "conversation" and "abandon" then has one of these outcomes:

- `output` is the whole text. A stream also has its `result`, with the fields of `Result`. It has
  its `pieces` only if `chunk_tokens` is given, since they otherwise depend on the machine's speed.
- `error` is the graph's message, which is the same in every wrapper.
- `refusal` is the message of an error that the wrapper raises by itself, or a part of it in a
  released case. A stream raises it when it is made. A conversation that cannot be made has a
  `refusal` and no turns.
"""

import contextlib
import dataclasses
import json
import warnings

import onnxbake
from tests.support.cases import released_cases
from tests.support.checkpoints.tiny import make_checkpoint
from tests.support.inputs.texts import PROSE

BUNDLES = {
    "chat-int8": ("qwen2", {"features": "grammar,messages,stream", "precision": "int8"}),
    "chat-portable": ("llama", {"features": "grammar,messages,stream", "portable": True}),
    "stream-t5": ("t5", {"features": "stream"}),
    "chooses": ("qwen2", {"features": "messages,scores,stream"}),
    "messages-only": ("qwen2", {"features": "messages"}),
}
_ONE_ANSWER = "a stream or a conversation has one answer: set num_return_sequences to 1"
_NO_CHUNKS = "chunk_tokens is only for a stream: leave it out, or call stream"
_LACKS = "this bundle lacks the feature {0}: bake it with --with {0}"


def at_random(characters, tokenizer):
    """Returns parameters that draw evenly from the tokens of `characters`, and from EOS.

    The samples then sometimes spell those characters. They depend on the seed and on the prompt's
    ids, but not on the logits, so no near tie can make two runtimes differ.
    """
    kept = set(tokenizer(characters, add_special_tokens=False).input_ids)
    banned = sorted(set(tokenizer.get_vocab().values()) - kept - {tokenizer.eos_token_id})
    return {"suppress_tokens": banned, "top_k": 0, "temperature": 1e6, "seed": 1}


def _exactly(count):
    return {"min_new_tokens": count, "max_new_tokens": count}


def _messages(*contents, system=None):
    roles = ["user", "assistant"] * len(contents)
    turns = [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]
    return [{"role": "system", "content": system}] * (system is not None) + turns


def _call(call, parameters=None, **more):
    return {"call": call, "parameters": parameters or {}, **more}


def _conversation(parameters, *turns, system=None):
    return _call("conversation", parameters, system=system, turns=turns)


def _streams(search, tokenizer):
    """`search` has the parameters that choose the tokens."""

    def stream(parameters, text=PROSE[0], **more):
        return _call("stream", parameters, text=text, **more)

    brief = search | _exactly(12)
    yield "paced", stream(brief)
    for size in (1, 3, 100):
        yield f"chunks of {size}", stream(brief | {"chunk_tokens": size})
    yield "an empty text", stream(brief | {"chunk_tokens": 2}, "")
    yield "an awkward text", stream(brief | {"chunk_tokens": 2}, "😀 nul\0 明")
    yield "cut input", stream(brief | {"max_input_length": 48}, " ".join(PROSE[:4]))
    yield "generate", _call("generate", brief, text=PROSE[0])

    letters = at_random("a x q", tokenizer) | {"seed": -(2**52), "chunk_tokens": 1}
    yield "an end at EOS", stream(letters | {"min_new_tokens": 3, "max_new_tokens": 40})
    yield "stop strings", stream(letters | _exactly(60) | {"stop": ["x q", "qa", "x§"]})
    awkward = at_random("😀明\0", tokenizer) | _exactly(60) | {"chunk_tokens": 1}
    for seed in range(3):
        yield f"awkward output {seed}", stream(awkward | {"seed": seed}, "a")

    yield "bad top_p", stream({"top_p": 1.5})
    yield "bad chunk_tokens", stream({"chunk_tokens": 0})
    several = {"num_beams": 2, "num_return_sequences": 2}
    yield "bad sequences", stream(several, refusal=_ONE_ANSWER)
    yield "bad generate", _call("generate", {"chunk_tokens": 1}, text="a", refusal=_NO_CHUNKS)


def _chats(search):
    brief, history = search | _exactly(4), _messages("Hi 😀", "nul\0", "And?", system="Be brief.")
    yield "chat", _call("chat", brief, messages=history)
    yield "chat with no system message", _call("chat", brief, messages=history[1:])
    long = _messages(PROSE[0], PROSE[1], "And?")
    yield "a cut chat", _call("chat", brief | {"max_input_length": 64}, messages=long)
    yield "bad last role", _call("chat", messages=history[:-1])
    turns = [_call("send", text=text) for text in ("Hi", "And?", "")]
    yield "sent turns", _conversation(brief, *turns, system="Be brief.")
    several = _conversation({"num_beams": 2, "num_return_sequences": 2})
    yield "bad conversation", several | {"refusal": _ONE_ANSWER}


def _streamed_chats(search):
    brief = search | _exactly(4)
    messages = _messages("Hi 😀", "nul\0", "And?", system="Be brief.")
    yield "streamed messages", _call("stream", brief | {"chunk_tokens": 1}, messages=messages)
    turns = [
        _call("stream", text="Hi"),
        _call("abandon", {"chunk_tokens": 1}, text="No"),
        _call("send", {"top_p": 1.5}, text="No"),
        _call("send", _exactly(2), text="And?"),
        _call("stream", {"chunk_tokens": 2}, text="😀"),
        _call("stream", text="So?", edit=_messages("Hi", "Yes")),
        _call("send", text="Hi", edit=[]),
    ]
    yield "mixed turns", _conversation(brief, *turns)


def _constraints():
    brief, date = {"max_new_tokens": 40}, {"grammar": "date.grammar"}
    choices = {"choices": ["bill", "billing", "😀 明\0", ""]}
    yield "choices", _call("generate", brief | choices, text=PROSE[0])
    yield "the only choice", _call("generate", brief | {"choices": ["😀 明\0"]}, text="a")
    yield "a grammar", _call("stream", brief | date | {"chunk_tokens": 2}, text=PROSE[0])
    turns = [
        _call("send", text="Hi"),
        _call("stream", date, text="When?"),
        _call("send", {"grammar": [], **_exactly(3)}, text="And?"),
    ]
    yield "constrained turns", _conversation(brief | choices, *turns)
    yield "bad choices", _call("generate", {"choices": ["a" * 1025]}, text="a")


def _choices_and_counts():
    choices, messages = (
        ["the bridge", "a", "😀 明"],
        _messages("Hi", "Yes", "And?", system="Be brief."),
    )
    yield "a choice", _call("choose", text=PROSE[0], choices=choices)
    yield "a choice after messages", _call("choose", messages=messages, choices=choices)
    yield "bad choices", _call("choose", text="a", choices=["a", "a"])
    yield "bad search", _call("choose", {"num_beams": 2}, text="a", choices=choices)
    yield "a count", _call("count_tokens", text="😀 nul\0 明")
    yield "a count past the model's limit", _call("count_tokens", text=" ".join(PROSE * 3))
    yield "a count of messages", _call("count_tokens", messages=messages)


def _write_grammars(folder):
    onnxbake.Grammar.from_regex("[0-9]{4}-[01][0-9]").write(folder / "date.grammar")


def calls(name, tokenizer):
    """Yields the name and the call of each case of one bundle."""
    # Quantization magnifies the small differences between runtimes, so int8 is not searched.
    search = at_random("a b c d e", tokenizer) if name == "chat-int8" else {}
    features = BUNDLES[name][1]["features"]
    if "scores" in features:
        yield from _choices_and_counts()
        return
    if "stream" in features:
        yield from _streams(search, tokenizer)
    if "messages" in features:
        yield from _chats(search)
    if name.startswith("chat"):
        yield from _streamed_chats(search)
    if name == "chat-int8":
        # These turns have no near tie: at each step, the best log-probability leads by 0.1.
        turns = [_call("stream", text=text) for text in ("Good day", "Yes")]
        yield "greedy turns", _conversation({"max_new_tokens": 3, "chunk_tokens": 1}, *turns)
    elif name == "chat-portable":
        yield from _constraints()
    elif name == "stream-t5":
        refusal = _LACKS.format("grammar")
        yield "bad choices", _call("stream", {"choices": ["a"]}, text="a", refusal=refusal)
        beams = {"num_beams": 3, "max_new_tokens": 12, "chunk_tokens": 1}
        yield "beams", _call("stream", beams, text=PROSE[0])
        lacking = {"refusal": _LACKS.format("messages")}
        yield "bad chat", _call("chat", messages=_messages("Hi"), **lacking)
        yield "bad messages", _call("stream", messages=_messages("Hi"), **lacking)
        yield "bad conversation", _conversation({}) | lacking
    elif name == "messages-only":
        lacking = {"text": "Hi", "refusal": _LACKS.format("stream")}
        yield "bad stream", _call("stream", **lacking)
        no_scores = _LACKS.format("scores")
        yield "bad choice", _call("choose", text="Hi", choices=["a"], refusal=no_scores)
        turns = _call("stream", **lacking), _call("send", text="Hi")
        yield "a refused turn", _conversation(_exactly(4), *turns)


def with_outcome(target, case):
    """Returns the case or the turn with its outcome. `target` is a bundle or a conversation."""
    try:
        outcome = _outcome(target, case)
    except (onnxbake.InputError, onnxbake.BundleError) as error:
        assert case.get("refusal", "") in str(error), error
        return case if "refusal" in case else case | {"error": str(error)}
    assert "refusal" not in case, case
    return case | outcome


def _outcome(target, case):
    call, parameters = case["call"], case["parameters"]
    if call == "conversation":
        talk = target.conversation(case["system"], **parameters)
        return {"turns": [_take_turn(talk, turn) for turn in case["turns"]]}
    prompt = case.get("text", case.get("messages"))
    if call == "abandon":
        with target.stream(prompt, **parameters) as stream:
            next(stream)
        return {}
    if call == "choose":
        return {"choice": dataclasses.asdict(target.choose(prompt, case["choices"], **parameters))}
    if call == "count_tokens":
        return {"count": target.count_tokens(prompt, **parameters)}
    if call != "stream":
        return {"output": getattr(target, call)(prompt, **parameters)}
    stream = target.stream(prompt, **parameters)
    pieces = list(stream)
    outcome = {"output": "".join(pieces), "result": dataclasses.asdict(stream.result)}
    return outcome | ({"pieces": pieces} if "chunk_tokens" in parameters else {})


def _take_turn(talk, turn):
    if "edit" in turn:
        talk.messages = list(turn["edit"])
    return with_outcome(talk, turn) | {"messages_after": list(talk.messages)}


def write(bundles):
    cases = []
    _write_grammars(bundles.folder)
    for name, (variant, options) in BUNDLES.items():
        recipe = make_checkpoint, variant
        bundle, tokenizer = bundles.bake(name, recipe, options), bundles.tokenizer(recipe)
        with (
            warnings.catch_warnings(action="ignore", category=onnxbake.TruncationWarning),
            contextlib.chdir(bundles.folder),
        ):
            cases += [
                {"name": f"{name}: {title}", "bundle": f"{name}.onnx"} | with_outcome(bundle, case)
                for title, case in calls(name, tokenizer)
            ]
    wrong = [c["name"] for c in cases if ("error" in c or "refusal" in c) != ("bad" in c["name"])]
    assert not wrong, f"only the bad calls may fail, and they must: {wrong}"
    results = [case["result"] for case in cases if "result" in case]
    assert {"😀", "明", "\0"} <= set("".join(result["output"] for result in results))
    assert {result["finish_reason"] for result in results} == {"eos", "length", "stop"}
    assert any(result["truncated"] for result in results), "no input is cut"
    cases += released_cases.recorded("streams.json")
    (bundles.folder / "streams.json").write_text(json.dumps(cases))
