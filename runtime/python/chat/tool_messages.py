"""The parts of messages that are about tools: the assistant's calls, and their results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from onnxbake.errors import InputError

TOOL_KEYS = {"assistant": ("tool_calls",), "tool": ("tool_call_id", "name")}
"""The keys that a message of each role may have beside `role` and `content`."""

_EXAMPLE = '{"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}'


def call_rows(message: Mapping[str, Any], name: str) -> list[str]:
    """Returns each of the message's calls as the graph reads it. Errors call the message `name`."""
    calls = message.get("tool_calls")
    if not isinstance(calls, list | tuple | None):
        kind = type(calls).__name__
        raise InputError(f"the tool_calls of {name} must be a list like [{_EXAMPLE}], not {kind}")
    return [_row(call, f"tool_calls[{index}] of {name}") for index, call in enumerate(calls or ())]


def with_results_in_order(messages: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """Yields the messages, with results that have ids in the order of their calls.

    The graph has no ids, and pairs the results with the calls by their order.
    """
    calls: Sequence[Mapping[str, Any]] = ()
    for are_results, group in groupby(messages, lambda message: message["role"] == "tool"):
        run = list(group)
        if not are_results:
            calls = run[-1].get("tool_calls") or ()
        yield from _in_order(run, calls) if are_results else run


def _in_order(
    results: list[Mapping[str, Any]], calls: Sequence[Mapping[str, Any]]
) -> list[Mapping[str, Any]]:
    call_ids = [call.get("id") for call in calls]
    if any(call_ids) and any(ids := [result.get("tool_call_id") for result in results]):
        if unknown := [it for it in ids if it not in call_ids]:
            cure = "give each result the id of a call in the assistant's message before it"
            raise InputError(f"no call has the tool_call_id {unknown[0]!r}: {cure}")
        results = sorted(results, key=lambda result: call_ids.index(result.get("tool_call_id")))
    if len(results) == len(calls):  # The graph names a result that is missing.
        for call, result in zip(calls, results, strict=True):
            if call.get("id") and result.get("tool_call_id") not in (None, "", call["id"]):
                raise InputError("two results have one tool_call_id: give each that of its call")
            if result.get("name") not in (None, call.get("function", call)["name"]):
                cure = "put the results in the order of their calls"
                raise InputError(f"a result has the name of another tool than its call: {cure}")
    return results


def _row(call: object, name: str) -> str:
    """The arguments may be a dict, or their JSON as OpenAI's clients have it."""
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError(f"{name} must be a dict with a name, such as {_EXAMPLE}")
    try:
        given = function.get("arguments")
        arguments = json.loads(given or "{}") if isinstance(given, str) else given
        if isinstance(arguments, dict):
            row = {"name": function["name"], "arguments": arguments}
            return json.dumps(row, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the arguments of {name} must hold only JSON values: {error}") from None
    raise InputError(f"the arguments of {name} must be a dict, not {type(arguments).__name__}")
