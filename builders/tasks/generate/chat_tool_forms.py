"""Finds out in what form a chat template writes a tool, a call and a result.

A template takes these apart, so a placeholder cannot stand for them. They are *probes* instead:
fixed values that every spelling writes differently. The spelling that occurs in a rendering of the
probe is the template's.
"""

import itertools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.chat.tools import ToolChat, as_messages, tool_markers
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.tasks.generate.chat.call_syntax import CallSyntax
from onnxbake.graphs.tasks.generate.chat.json_writing import Spelling
from onnxbake.graphs.tasks.generate.chat.template import (
    ARGUMENTS,
    ASSISTANT,
    CALL,
    CALL_ID,
    DEFINITION,
    NAME,
    REMARK,
    RESULT,
    RESULT_ID,
    USER,
)
from onnxbake.graphs.tasks.generate.chat.tool_rules import DefinitionForm, ToolRules

NO_TOOLS = "bake without --with tools"
"""The cure that every refusal of a template for tools offers."""

_JSON_SPELLINGS = [
    Spelling(),
    Spelling(is_compact=True),
    *(Spelling(indent=n, margin=margin) for n in (2, 4) for margin in (0, n)),
]
_DEFINITION_FORMS = [
    DefinitionForm(spelling, member, omitted_key)
    for member, omitted_key in [(None, None), ("function", None), ("function", "return")]
    for spelling in [*_JSON_SPELLINGS, Spelling(is_python=True), Spelling(escapes_outermost=False)]
]

_AWKWARD = '"é"\n<it\'s>'
"""Text that shows how a template escapes a string."""

_CALL_MARKER = re.compile(r"<\|?tool_call\|?>")


def word(number: int) -> str:
    """Return a probe for a name or an id. It has nine characters, as Mistral's ids must."""
    return f"probe{number:04}"


def probe_arguments(number: int) -> dict[str, Any]:
    return {word(number): _AWKWARD, "also": [1, 2.5, True, None, {}]}


def probe_tool(number: int) -> dict[str, Any]:
    properties = {"a": {"type": "object", "description": "A", "default": probe_arguments(number)}}
    parameters = {"type": "object", "properties": properties, "required": []}
    function = {"name": word(number), "description": _AWKWARD, "parameters": parameters}
    return {"type": "function", "function": function | {"return": {"type": "string"}}}


def find_forms(source: SourceChat) -> tuple[ToolChat, ToolRules]:
    """Return a chat whose template sees the tools and the calls, and the forms that it gives them.

    Each probe has the kind of its part for a number.
    """
    chat = ToolChat(source.tokenizer, source.system, source.variables, [probe_tool(DEFINITION)])
    prompt = _render(chat, [USER])
    if word(DEFINITION) not in prompt:
        with suppress(BakeError):  # The template may take no system message.
            chat = replace(chat, tools_in_preamble=True)
            prompt = _render(chat, [USER])
    if word(DEFINITION) not in prompt:
        cause = "the chat template ignores tools, so the model would never see them"
        raise BakeError(f"{cause}: use a model that was trained for tools, or {NO_TOOLS}")
    forms = (it for it in _DEFINITION_FORMS if it.spell(probe_tool(DEFINITION)) in prompt)
    if (definition_form := next(forms, None)) is None:
        raise _refusal("rewrites a tool's definition in a notation of its own, and not as JSON")

    roles = [USER, ASSISTANT, CALL, RESULT]
    if word(ARGUMENTS) not in _render(chat, roles):
        chat = replace(chat, calls_in_text=_announced_syntax(chat, prompt))
    text = _render(chat, roles)
    spellings = (it for it in _JSON_SPELLINGS if it.spell(probe_arguments(ARGUMENTS)) in text)
    if (arguments_spelling := next(spellings, None)) is None:
        raise _refusal("writes the arguments of a call in a notation of its own, and not as JSON")

    def in_order(*kinds: int) -> list[int]:
        written = [kind for kind in kinds if word(kind) in text]
        return sorted(written, key=lambda kind: text.index(word(kind)))

    if in_order(NAME, ARGUMENTS, RESULT) != [NAME, ARGUMENTS, RESULT]:
        raise _refusal("does not write a call's name, then its arguments, and then its result")
    rules = ToolRules(
        definition_form,
        arguments_spelling,
        call_parts=in_order(NAME, ARGUMENTS, CALL_ID),
        result_parts=in_order(RESULT, RESULT_ID),
        escapes_results=json.dumps(word(RESULT) + _AWKWARD, ensure_ascii=False) in text,
        keeps_remarks=word(REMARK) in text,
    )
    return replace(chat, tools=()), rules


def _render(chat: ToolChat, roles: Sequence[int]) -> str:
    texts = {
        USER: "Hello",
        ASSISTANT: word(REMARK),
        CALL: json.dumps({"name": word(NAME), "arguments": probe_arguments(ARGUMENTS)}),
        RESULT: word(RESULT) + _AWKWARD,
    }
    ids = {CALL: itertools.repeat(word(CALL_ID)), RESULT: itertools.repeat(word(RESULT_ID))}
    try:
        return chat.render(as_messages(roles, [texts[role] for role in roles], ids))
    except Exception as error:  # A template may raise anything.
        raise _refusal(f"fails on a conversation with tools ({one_line(error)})") from error


def _announced_syntax(chat: ToolChat, prompt: str) -> CallSyntax:
    """Return how the model writes calls, for a template that ignores `tool_calls`.

    The tokenizer then has a token `<tool_call>` or `<|tool_call|>`. If the `prompt` shows the model
    an object between that and its closing token, as SmolLM3's does, each call is written so.
    Otherwise the token is followed by a JSON list of the calls, as with Granite and Phi-4.
    """
    markers = [token.content for token in tool_markers(chat.tokenizer).values()]
    start = next(filter(_CALL_MARKER.fullmatch, markers), None)
    if start is None:
        cause = "ignores tool_calls, and the tokenizer has no <tool_call> to start calls in JSON"
        raise _refusal(f"{cause}, so this model writes them in a notation of its own")
    end = start.replace("tool_call", "/tool_call")
    name, arguments = '{"name": "', '", "arguments": '
    if shown := re.search(rf'{re.escape(start)}(\s*)\{{"name".*\}}(\s*){re.escape(end)}', prompt):
        opening, closing = start + shown[1] + name, "}" + shown[2] + end
        return CallSyntax(opening, arguments, f"{closing}\n{opening}", closing, after_text="\n")
    closing = "}]" + end * (end in markers)
    return CallSyntax(f"{start}[{name}", arguments, "}, " + name, closing, after_text="")


def _refusal(problem: str) -> BakeError:
    return BakeError(f"the chat template {problem}, which a bundle does not support: {NO_TOOLS}")
