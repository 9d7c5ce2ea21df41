"""Turns a call's `choices`, `grammar`, `regex` or `json_schema` into the graph's two inputs."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxbake import tensors
from onnxbake.errors import InputError
from onnxbake.grammar.grammar import Grammar
from onnxbake.tensors import Tensor

CONSTRAINTS = ("choices", "grammar", "regex", "json_schema")

_NO_GRAMMAR = np.array([-1], np.int32)
"""It lifts a baked grammar. An empty tensor cannot, because it means "use the default"."""


def constraint_feeds(given: Mapping[str, Any]) -> dict[str, Tensor]:
    """Returns both inputs, so that they replace any constraint among a conversation's defaults."""
    name, value = _only_one(given)
    if name != "choices":
        is_lifted = name == "grammar" and lifts_the_grammar(value)
        grammar = _NO_GRAMMAR if is_lifted else as_grammar(given).tensor
        return {"choices": tensors.to_utf8("choices", []), "grammar": grammar}
    if not (choices := tensors.as_list(value)):
        raise InputError("choices must have at least one text: for a free output, leave it out")
    return {"choices": tensors.to_utf8(name, choices), "grammar": _NO_GRAMMAR[:0]}


def lifts_the_grammar(grammar: object) -> bool:
    """Returns whether this value of `grammar` asks for a free output, as an empty list does."""
    return isinstance(grammar, list | tuple) and not grammar


def as_grammar(given: Mapping[str, Any]) -> Grammar:
    """Returns the grammar of the one constraint that is `given`, by its name."""
    match _only_one(given):
        case "choices", choices:
            return Grammar.from_choices(tensors.as_list(choices))  # type: ignore[arg-type]
        case "regex", pattern:
            return Grammar.from_regex(pattern)
        case "json_schema", schema:
            return Grammar.from_json_schema(schema)
        case _, Grammar() as grammar:
            return grammar
        case _, str() | os.PathLike() as path:
            return Grammar.read(path)
        case _, np.ndarray(dtype=np.int32, ndim=1) as tensor if tensor.size:
            return Grammar(tensor)
    kind = type(given["grammar"]).__name__
    raise InputError(f"grammar must be a Grammar, the path of one or its int32 tensor, not {kind}")


def _only_one(given: Mapping[str, Any]) -> tuple[str, Any]:
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} cannot be combined: give one of them")
    return next(iter(given.items()))
