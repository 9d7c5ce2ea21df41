"""Turns a call's `tools`, `tool_choice` and `tool_grammar` into the graph's inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from onnxbake import tensors
from onnxbake.errors import InputError
from onnxbake.grammar.feeds import as_grammar, lifts_the_grammar
from onnxbake.grammar.grammar import Grammar
from onnxbake.grammar.tools import tools_as_json
from onnxbake.tensors import Tensor, Tensors

TOOL_PARAMETERS = ("tools", "tool_choice", "tool_grammar")

_ANY_ARGUMENTS = np.array([], np.int32)


def tool_feeds(given: Mapping[str, Any]) -> dict[str, Tensor]:
    """Tools come with their grammar, so that they replace both among a conversation's defaults."""
    feeds: dict[str, Tensor] = {}
    if "tool_choice" in given:
        if not isinstance(choice := given["tool_choice"], str):
            cure = 'give "auto", "none", "required" or the name of a tool'
            raise InputError(f"tool_choice must be a str, not {type(choice).__name__}: {cure}")
        feeds["tool_choice"] = tensors.to_utf8("tool_choice", [choice])
    if "tools" in given:
        tools = given["tools"]
        tools = list(tools) if isinstance(tools, Iterator) else tools  # They are read twice.
        feeds["tools"] = tensors.to_utf8("tools", tools_as_json(tools))
        if "tool_grammar" not in given:
            feeds["tool_grammar"] = Grammar.from_tools(tools).tensor if tools else _ANY_ARGUMENTS
    if "tool_grammar" in given:
        grammar = given["tool_grammar"]
        is_free = lifts_the_grammar(grammar)
        feeds["tool_grammar"] = (
            _ANY_ARGUMENTS if is_free else as_grammar({"grammar": grammar}).tensor
        )
    return feeds


def refuse_tools(feeds: Tensors, method: str) -> None:
    """Raises if the model may call a tool, since `method` returns only its text."""
    if "tools" in feeds and len(feeds["tools"]):
        raise InputError(f"{method} returns only text, and would lose the calls: call respond")
