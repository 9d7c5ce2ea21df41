"""`apply_chat_template` for conversations with tools, which a bundle's prompt must match."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onnxbake.builders.tokenizers.chat.source import Messages, SourceChat
from onnxbake.graphs.tasks.generate.chat.call_syntax import CallSyntax
from onnxbake.graphs.tasks.generate.chat.json_writing import Spelling
from onnxbake.graphs.tasks.generate.chat.parts import ID_DIGITS, ID_START
from onnxbake.graphs.tasks.generate.chat.template import CALL, RESULT, ROLES

_TOOL_MARKER = re.compile(r"[<\[].*tool.*[>\]]", re.IGNORECASE)


def tool_markers(tokenizer: Any) -> dict[int, Any]:
    """Return the added tokens, by id, that are named as markup for tools, such as `<tool_call>`.

    Many are not special, so that decoding shows them. A caller's text must not become one either.
    """
    added = tokenizer.added_tokens_decoder
    return {n: token for n, token in added.items() if _TOOL_MARKER.fullmatch(token.content)}


@dataclass(frozen=True)
class ToolChat(SourceChat):
    """Gives a template the tools and the calls where it looks for them.

    Some templates read neither `tools` nor `tool_calls`, and silently leave them out. The two
    fields say how such a template gets them.
    """

    tools_in_preamble: bool = False
    """Whether the tools are JSON under the key `tools` of the system message, as for Phi-4."""

    calls_in_text: CallSyntax | None = None
    """If given, the calls are written into the assistant's text, just as the model wrote them."""

    def conversation(self, messages: str | Messages) -> Messages:
        given = super().conversation(messages)
        # Mistral finds the user's last message by comparing, and would repeat the tools before
        # each earlier one that is equal. With a number, no two are.
        numbered = [{**self._with_calls(it), "number": n} for n, it in enumerate(given)]
        if self.tools and self.tools_in_preamble:
            if numbered[0]["role"] != "system":
                numbered.insert(0, {"role": "system", "content": ""})
            numbered[0]["tools"] = json.dumps(list(self.tools), ensure_ascii=False)
        return numbered

    def _with_calls(self, message: Mapping[str, Any]) -> Mapping[str, Any]:
        if self.calls_in_text is None or "tool_calls" not in message:
            return message
        functions = [call["function"] for call in message["tool_calls"]]
        calls = [(it["name"], Spelling().spell(it["arguments"])) for it in functions]
        return {"role": "assistant", "content": self.calls_in_text.write(message["content"], calls)}

    @cached_property
    def _specials(self) -> dict[int, Any]:
        return super()._specials | tool_markers(self.tokenizer)


def as_messages(
    roles: Sequence[int], texts: Sequence[str], ids: Mapping[int, Iterator[str]] | None = None
) -> Messages:
    """Return the rows of the inputs `role` and `text` as the messages that transformers takes.

    `ids` yields the ids of the calls and of the results, by role. The default are the graph's.
    """
    ids = ids or {role: _numbered_ids() for role in (CALL, RESULT)}
    messages: list[dict[str, Any]] = []
    unanswered: list[str] = []
    for role, text in zip(roles, texts, strict=True):
        if role == CALL:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            given = json.loads(text)
            function = {"name": given["name"], "arguments": given["arguments"]}
            call = {"id": next(ids[CALL]), "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
            unanswered.append(given["name"])
        else:
            messages.append({"role": ROLES[role], "content": text})
        if role == RESULT:
            messages[-1] |= {"tool_call_id": next(ids[RESULT]), "name": unanswered.pop(0)}
    return messages


def _numbered_ids() -> Iterator[str]:
    return (f"{ID_START}{number:0{ID_DIGITS}}" for number in itertools.count(1))
