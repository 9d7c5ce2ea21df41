"""Checks tools, which are dicts as in transformers, and makes the `Language` of their calls."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onnxbake.errors import InputError
from onnxbake.grammar.language import NOTHING, Language, either, literal, sequence

_EXAMPLE = '{"type": "function", "function": {"name": "add", "parameters": {...}}}'


def tools_as_json(tools: object) -> tuple[str, ...]:
    """Returns each tool as the JSON that the graph's input `tools` takes."""
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise InputError(f"tools must be a list such as [{_EXAMPLE}], not {type(tools).__name__}")
    return tuple(_as_json(tool, f"tools[{index}]") for index, tool in enumerate(tools))


def calls_language(tools: Sequence[str], max_depth: int) -> Language:
    """Returns the calls of the `tools`, spelled as the graph returns them."""
    from onnxbake.grammar.json_schema import json_schema_language  # It needs the extra.

    calls = []
    for tool in tools:
        function = _function(json.loads(tool))
        name = json.dumps(function["name"], ensure_ascii=False)
        try:
            arguments = json_schema_language(_arguments_schema(function), max_depth)
        except InputError as error:
            raise InputError(f"for the parameters of the tool {name}, {error}") from None
        if arguments is NOTHING:
            raise InputError(f"no arguments fit the tool {name}: look for a contradiction")
        calls.append(sequence(literal(f'{{"name": {name}, "arguments": '), arguments, literal("}")))
    return either(*calls)


def _as_json(tool: object, name: str) -> str:
    if not isinstance(tool, Mapping):
        cure = ": transformers.utils.get_json_schema makes one of a function" * callable(tool)
        raise InputError(
            f"{name} must be a dict such as {_EXAMPLE}, not {type(tool).__name__}{cure}"
        )
    function = _function(tool)
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError(f"{name} has no name: write it as {_EXAMPLE}")
    try:
        return json.dumps(tool, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} must hold only JSON values: {error}") from None


def _function(tool: Mapping[str, Any]) -> Any:
    """A tool may also be written without the object around its function."""
    return tool.get("function", tool)


def _arguments_schema(function: Mapping[str, Any]) -> dict[str, Any]:
    """A tool that lists no parameters takes none, where a schema would allow any."""
    if "input_schema" in function or "inputSchema" in function:
        raise InputError("the schema is under another key: rename that key to parameters")
    schema = function.get("parameters") or {"properties": {}}
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError('the schema must be that of an object: give it "type": "object"')
    takes_none = schema.get("properties") == {} and not schema.get("required")
    return {"type": "object", **({"additionalProperties": False} if takes_none else {}), **schema}
