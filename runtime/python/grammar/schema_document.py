"""What a JSON schema means, apart from how its values are written: references and combinations.

The library `jsonschema` checks the schema, resolves `$ref`, and says which listed values are valid.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from onnxbake.errors import InputError, one_line
from onnxbake.grammar.formats import format_pattern
from onnxbake.grammar.size import spend

try:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012
except ImportError:
    raise InputError("compiling a JSON schema needs the extra: install onnxbake[grammar]") from None

Schema: TypeAlias = Mapping[str, Any] | bool

_ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
    | {"$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "discriminator"}
)
"""These keywords allow every value. So does any that starts with `x-`."""

_INTERDEPENDENT = ({"properties", "additionalProperties"}, {"prefixItems", "items"})
"""The second of each means "all but the first", so they cannot come from different schemas."""

_STEPS_A_PAIR = _STEPS_A_SUBSCHEMA = 20
_TYPE_NAMES = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}


class Document:
    """A whole schema, which has been checked. A `$ref` never leads out of it."""

    def __init__(self, schema: Schema) -> None:
        try:
            _check(schema)
        except SchemaError as error:
            place = "/".join(["#", *map(str, error.absolute_path)])
            problem = f"the JSON schema is not valid at {place}, in draft 2020-12"
            raise InputError(f"{problem}: {error.message:.200}") from None
        self.is_latest_draft = isinstance(schema, bool) or "2020-12" in schema.get(
            "$schema", "2020-12"
        )
        resource = DRAFT202012.create_resource(schema)
        _refuse_inner_ids(resource)
        registry: Registry[Any] = Registry()  # It is empty, so that nothing is fetched.
        self._validator = Draft202012Validator(schema, registry=registry)
        self._resolver = registry.resolver_with_root(resource)
        self._resolved_references: dict[str, Schema] = {"#": schema}
        self._is_level: dict[str, bool] = {}

    def resolve(self, reference: str) -> Schema:
        if reference not in self._resolved_references:
            try:
                target = self._resolver.lookup(reference).contents
                # It may lead to a place that the check of the whole did not take for a schema.
                _check(target)
            except (Unresolvable, SchemaError, ValueError, TypeError):
                cure = "put its schema under $defs, and refer to it as #/$defs/NAME"
                problem = f"$ref {reference:.80} is no schema in this document"
                raise InputError(f"{problem}: {cure}") from None
            self._resolved_references[reference] = target
        return self._resolved_references[reference]

    def is_level_of_recursion(self, reference: str) -> bool:
        """Whether its schema can hold itself, and is more than a choice among other schemas."""
        if reference not in self._is_level:
            target = self.resolve(reference)
            reached, pending = set(), list(_references_in(target))
            while pending:
                if (each := pending.pop()) not in reached:
                    reached.add(each)
                    pending += _references_in(self.resolve(each))
            is_choice = constraints(target).keys() <= {"$ref", "anyOf", "oneOf"}
            self._is_level[reference] = reference in reached and not is_choice
        return self._is_level[reference]

    def listed_values(self, schema: Mapping[str, Any]) -> list[Any]:
        """Returns the values of `const` or `enum` that the keywords beside it allow too."""
        keyword = "const" if "const" in schema else "enum"
        values = [schema["const"]] if keyword == "const" else schema["enum"]
        others = {name: value for name, value in schema.items() if name != keyword}
        try:
            values = list(filter(self._validator.evolve(schema=others).is_valid, values))
        except Unresolvable as error:
            raise InputError(f"a $ref is no schema in this document: {one_line(error)}") from None
        if "format" in schema and any(isinstance(value, str) for value in values):
            fits = re.compile(format_pattern(schema["format"])).fullmatch
            values = [value for value in values if not isinstance(value, str) or fits(value)]
        return values

    def are_disjoint(self, branches: Sequence[Schema]) -> bool:
        """Whether each two differ in their type, their listed values or those of a required key."""
        spend(_STEPS_A_PAIR * len(branches) ** 2 // 2)
        resolved = [self._resolved(branch) for branch in branches]
        return all(self._differ(*pair) for pair in combinations(resolved, 2))

    def _differ(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
        types = [_types(first), _types(second)]
        if (all(types) and not types[0] & types[1]) or _list_other_values(first, second):
            return True
        tags = set(first.get("required", ())) & set(second.get("required", ()))
        return types == [{"object"}] * 2 and any(
            _list_other_values(
                *(self._resolved(it.get("properties", {}).get(tag, True)) for it in (first, second))
            )
            for tag in tags
        )

    def _resolved(self, schema: Schema) -> Mapping[str, Any]:
        found = constraints(schema)
        return constraints(self.resolve(found["$ref"])) if "$ref" in found else found


def constraints(schema: Schema) -> dict[str, Any]:
    """Returns the keywords that limit the values."""
    keywords = {} if isinstance(schema, bool) else schema
    return {
        name: value
        for name, value in keywords.items()
        if name not in _ANNOTATIONS and not name.startswith("x-")
    }


def merged(*schemas: Schema) -> Schema:
    """Returns one schema for the values that fit all of these, which must not share a keyword."""
    if any(schema is False for schema in schemas):
        return False
    whole: dict[str, Any] = {}
    for schema in map(constraints, schemas):
        clashes = [
            name for name in schema if repr(whole.get(name, schema[name])) != repr(schema[name])
        ]
        for group in _INTERDEPENDENT:
            clashes += group & schema.keys() if group & whole.keys() else ()
        if clashes:
            problem = f"{clashes[0]} cannot be enforced across allOf, anyOf, oneOf or $ref"
            raise InputError(f"{problem}: write it out in one place")
        whole |= schema
    return whole


def _check(schema: Any) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except (OverflowError, ValueError) as error:  # It compiles each pattern.
        raise InputError(f"a pattern of the JSON schema is not valid in Python: {error}") from None


def _references_in(schema: Any) -> Iterator[str]:
    """Yields each `$ref` that takes part in the schema, which those of its `$defs` do not."""
    spend(_STEPS_A_SUBSCHEMA)
    keywords = constraints(schema)
    if "$ref" in keywords:
        yield keywords["$ref"]
    for inner in DRAFT202012.subresources_of(keywords):
        yield from _references_in(inner)


def _refuse_inner_ids(resource: Any) -> None:
    for inner in resource.subresources():
        if isinstance(inner.contents, dict):
            if inner.id():
                problem = "$id inside a JSON schema changes what $ref means, which is not supported"
                raise InputError(f"{problem}: remove {inner.id():.80}")
            _refuse_inner_ids(inner)


def _types(schema: Mapping[str, Any]) -> set[str]:
    listed = [schema["const"]] if "const" in schema else schema.get("enum", [])
    names = schema.get("type") or [_TYPE_NAMES.get(type(value), "number") for value in listed]
    names = [names] if isinstance(names, str) else names
    return {"number" if name == "integer" else name for name in names}


def _list_other_values(*schemas: Mapping[str, Any]) -> bool:
    first, second = ([it["const"]] if "const" in it else it.get("enum") for it in schemas)
    if first is None or second is None:
        return False
    spend(len(first) * len(second) // 20)
    return not any(it in second for it in first)
