"""The cases that the other wrappers are held to must agree with single calls that keep no state."""

import pytest

from tests.support.cases import stream_cases
from tests.support.cases.streaming_bundles import bundle_of

NAMES = [
    pytest.param(name, marks=[pytest.mark.slow] * (name == "chat-portable"))
    for name in stream_cases.BUNDLES
]


def single_call(bundle, prompt, parameters):
    call = bundle.generate if isinstance(prompt, str) else bundle.chat
    return call(prompt, **parameters | {"chunk_tokens": None})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
@pytest.mark.oldest
def test_each_case_gives_the_text_of_a_single_call(shelf, name):
    bundle, oracle = bundle_of(shelf, name), shelf.oracle(stream_cases.BUNDLES[name][0])
    for title, call in stream_cases.calls(name, oracle.tokenizer):
        case = stream_cases.with_outcome(bundle, call)
        assert ("error" in case or "refusal" in case) == ("bad" in title), title
        if "result" in case:
            prompt = case.get("text", case.get("messages"))
            assert case["output"] == single_call(bundle, prompt, case["parameters"]), title
            assert case["output"] == case["result"]["output"]
            assert "" not in case.get("pieces", [])
        messages = [{"role": "system", "content": case["system"]}] if case.get("system") else []
        for turn in case.get("turns", []):
            messages = turn.get("edit", messages)
            if "output" in turn:
                messages = [*messages, {"role": "user", "content": turn["text"]}]
                answer = single_call(bundle, messages, case["parameters"] | turn["parameters"])
                assert turn["output"] == answer, title
                messages.append({"role": "assistant", "content": answer})
            assert turn["messages_after"] == messages, title
