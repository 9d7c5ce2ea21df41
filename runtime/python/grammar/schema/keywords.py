"""The keywords that limit a value: the form of each, and the drafts that have it."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from onnxbake.grammar.schema.values import KINDS, Kind
from onnxbake.grammar.size import spend

LATEST_DRAFT = 2020


class Form(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


class Keyword(NamedTuple):
    form: Form
    first_draft: int = 4
    last_draft: int = LATEST_DRAFT

    def is_in(self, draft: int) -> bool:
        return self.first_draft <= draft <= self.last_draft


def _list_of(form: Form) -> Form:
    def fits(value: Any) -> bool:
        return isinstance(value, list) and all(map(form.fits, value))

    return Form(f"a list, each item {form.description}", fits)


def _map_of(form: Form) -> Form:
    def fits(value: Any) -> bool:
        return isinstance(value, dict) and all(map(form.fits, value.values()))

    return Form(f"an object, each value {form.description}", fits)


def _either(first: Form, second: Form) -> Form:
    description = f"{first.description}, or {second.description}"
    return Form(description, lambda value: first.fits(value) or second.fits(value))


SCHEMA = Form("a schema", lambda value: isinstance(value, dict | bool))
_TEXT = Form("a string", lambda value: isinstance(value, str))
_FLAG = Form("true or false", lambda value: isinstance(value, bool))
_NUMBER = Form("a number", lambda value: type(value) in (int, float))
_STEP = Form("a number above 0", lambda value: _NUMBER.fits(value) and value > 0)
_COUNT = Form("a count", lambda value: _NUMBER.fits(value) and value >= 0 and not value % 1)
_TYPE = Form(f"one of integer, {', '.join(KINDS)}", lambda value: value in ("integer", *KINDS))
_VALUE = Form("a value", lambda value: True)

KEYWORDS = {
    "$schema": Keyword(_TEXT),
    "$ref": Keyword(_TEXT),
    "type": Keyword(_either(_TYPE, Form("a list of those", _list_of(_TYPE).fits))),
    "enum": Keyword(_list_of(_VALUE)),
    "const": Keyword(_VALUE, 6),
    **dict.fromkeys(("allOf", "anyOf", "oneOf"), Keyword(_list_of(SCHEMA))),
    "not": Keyword(SCHEMA),
    **dict.fromkeys(("if", "then", "else"), Keyword(SCHEMA, 7)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), Keyword(_COUNT)),
    **dict.fromkeys(("minProperties", "maxProperties"), Keyword(_COUNT)),
    **dict.fromkeys(("pattern", "format"), Keyword(_TEXT)),
    **dict.fromkeys(("minimum", "maximum"), Keyword(_NUMBER)),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), Keyword(_either(_NUMBER, _FLAG))),
    "multipleOf": Keyword(_STEP),
    **dict.fromkeys(("properties", "patternProperties"), Keyword(_map_of(SCHEMA))),
    "additionalProperties": Keyword(SCHEMA),
    "required": Keyword(_list_of(_TEXT)),
    "propertyNames": Keyword(SCHEMA, 6),
    "dependencies": Keyword(_map_of(_either(SCHEMA, _list_of(_TEXT))), last_draft=7),
    "dependentRequired": Keyword(_map_of(_list_of(_TEXT)), 2019),
    "dependentSchemas": Keyword(_map_of(SCHEMA), 2019),
    "items": Keyword(_either(SCHEMA, _list_of(SCHEMA))),
    "prefixItems": Keyword(_list_of(SCHEMA), 2020),
    "additionalItems": Keyword(SCHEMA),
    "uniqueItems": Keyword(_FLAG),
}

UNENFORCEABLE: dict[str, Kind | None] = {
    "contains": "array",
    "unevaluatedItems": "array",
    "unevaluatedProperties": "object",
    "$dynamicRef": None,
    "$recursiveRef": None,
}
"""These are refused where a value can be of their kind."""

_STEPS_A_COMPARISON = 15
_NEAR = 0.85
_NO_MISTAKES = ("$id", "id", "$defs", "definitions", "minContains", "maxContains")


def draft_of(uri: str, default: int) -> int:
    """Returns the draft that a `$schema` names, by its number or its year."""
    names = {f"draft-0{draft}": draft for draft in (3, 4, 6, 7)}
    names |= {"draft-05": 4, "2019-09": 2019, "2020-12": 2020}
    return next((draft for name, draft in names.items() if name in uri), default)


def meant_keyword(key: str) -> str | None:
    """Returns the keyword that an unknown key looks like a misspelling of, if there is one."""
    if key in _NO_MISTAKES or key.startswith(("x-", "_")):
        return None
    return meant(key, [name for name in (*KEYWORDS, *UNENFORCEABLE) if name != "$schema"])


def meant(word: str, known: Iterable[str]) -> str | None:
    """Returns the known word that differs only in case, in `-` and `_`, or in a letter or two."""
    by_letters = {_letters(name): name for name in known}
    spend(_STEPS_A_COMPARISON * len(by_letters))
    near = get_close_matches(_letters(word[:40]), by_letters, 1, _NEAR)
    return by_letters[near[0]] if near else None


def _letters(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")
