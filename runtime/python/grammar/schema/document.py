"""Reads a JSON schema of draft 4 to 2020-12 as a `Condition`. `referencing` resolves `$ref`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

from onnxbake.errors import InputError
from onnxbake.grammar.formats import FORMATS, INTEGER_FORMATS
from onnxbake.grammar.regex import pattern_language
from onnxbake.grammar.schema import keywords
from onnxbake.grammar.schema.containers import (
    Items,
    KeyNames,
    Members,
    Presence,
    Required,
    Unique,
    WithKey,
    equal_to_any,
)
from onnxbake.grammar.schema.keywords import KEYWORDS, UNENFORCEABLE
from onnxbake.grammar.schema.logic import ALWAYS, NEVER, AllOf, AnyOf, Disputed, Not, OneOf, Refused
from onnxbake.grammar.schema.scalars import (
    Bound,
    Format,
    IntegerRange,
    Listed,
    MultipleOf,
    Pattern,
    Size,
    Types,
)
from onnxbake.grammar.schema.values import Condition, Kind, Shape
from onnxbake.grammar.size import spend

try:
    from referencing import Registry, Specification, jsonschema
    from referencing.exceptions import Unresolvable
except ImportError:
    raise InputError("compiling a JSON schema needs the extra: install onnxbake[grammar]") from None

_SPECIFICATIONS: dict[int, Specification[Any]] = {
    4: jsonschema.DRAFT4,
    6: jsonschema.DRAFT6,
    7: jsonschema.DRAFT7,
    2019: jsonschema.DRAFT201909,
    2020: jsonschema.DRAFT202012,
}
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What `referencing` raises where it takes a value for a schema that is none."""

_COUNTED: dict[str, Kind] = {"Length": "string", "Items": "array", "Properties": "object"}
_MEMBERS = ("properties", "patternProperties", "additionalProperties")
_STEPS_A_SUBSCHEMA, _STEPS_A_KEY, _STEPS_A_LOOKUP = 60, 15, 100


class Document:
    """A whole schema. Only the parts that its root leads to are read, and nothing is fetched."""

    def __init__(self, schema: Any) -> None:
        self.doubts: dict[str, str] = {}
        """What was passed over and may be a mistake, with the first place of each."""

        self.subschemas: dict[int, _Subschema] = {}
        self.unknown_keys: set[str] = set()
        draft = _draft(schema, keywords.LATEST_DRAFT)
        resource, base = _SPECIFICATIONS[draft].create_resource(schema), ""
        with suppress(*_MALFORMED):
            base = resource.id() or ""
        registry: Registry[Any] = Registry().with_resource(base, resource)
        try:
            registry = registry.crawl()
        except _MALFORMED:  # JSON pointers still work without the ids of the subschemas.
            registry = Registry({base: resource})  # type: ignore[call-arg]  # mypy misreads attrs.
        self.root = _Reference(self.at(schema, "#", draft, registry.resolver(base)))

    def at(self, contents: Any, pointer: str, draft: int, resolver: Any) -> Condition:
        if isinstance(contents, bool):
            return ALWAYS if contents else NEVER
        if id(contents) not in self.subschemas:
            self.subschemas[id(contents)] = _Subschema(self, contents, pointer, draft, resolver)
        return self.subschemas[id(contents)]


class _Subschema(Condition):
    """A schema that is an object. Its keywords are read when they are first needed."""

    def __init__(
        self, document: Document, contents: dict[str, Any], pointer: str, draft: int, resolver: Any
    ) -> None:
        spend(_STEPS_A_SUBSCHEMA + _STEPS_A_KEY * len(contents))
        self._document, self._pointer, self._resolver = document, pointer, resolver
        self._draft = _draft(contents, draft)
        self._inner: list[Condition] = []
        self._given = {
            key: value
            for key, value in contents.items()
            if key in UNENFORCEABLE or self._is_keyword(key, value)
        }
        self._given.pop("$schema", None)
        if "$ref" in self._given and self._draft <= 7:
            for key in self._given.keys() - {"$ref", "type"}:
                doubt = f"{key} beside $ref, as draft {self._draft} says: put $ref in an allOf"
                document.doubts.setdefault(doubt, pointer)
            self._given = {"$ref": self._given["$ref"]}

    def holding(self, shape: Shape) -> list[Shape]:
        return self._all.holding(shape)

    def failing(self, shape: Shape) -> list[Shape]:
        return self._quickest_first.failing(shape)

    @cached_property
    def is_level_of_recursion(self) -> bool:
        """Whether it can hold itself, other than as a choice among references that count anyway."""
        if self._given.keys() <= {"$ref", "anyOf", "oneOf"}:
            branches = [it for name in ("anyOf", "oneOf") for it in self._each(name)]
            return any(isinstance(it, _Subschema) and it.is_level_of_recursion for it in branches)
        pending, reached = [self], set()
        for schema in pending:
            spend(1 + len(schema._all.parts) + len(schema._inner))
            for inner in schema._inner:
                if isinstance(inner, _Subschema) and inner not in reached:
                    reached.add(inner)
                    pending.append(inner)
        return self in reached

    @cached_property
    def _all(self) -> AllOf:
        """The keywords keep their order, as that of an object's keys follows from it.

        Only `type` goes first, so that the others meet just the kinds that it allows.
        """
        conditions = []
        for name in sorted(self._given, key=lambda name: name != "type"):
            for condition in self._conditions(name, self._given[name]):
                is_foreign = name in KEYWORDS and not KEYWORDS[name].is_in(self._draft)
                conditions.append(Disputed(condition) if is_foreign else condition)
        return AllOf(conditions)

    @cached_property
    def _quickest_first(self) -> AllOf:
        """One keyword that a whole shape fails is enough, and the others need not be tried."""
        quick = Types | Listed | Required
        return AllOf(sorted(self._all.parts, key=lambda part: not isinstance(part, quick)))

    def _is_keyword(self, key: str, value: Any) -> bool:
        if key in KEYWORDS and not (form := KEYWORDS[key].form).fits(value):
            problem = f"the JSON schema is not valid at {self._pointer}/{key}"
            raise InputError(f"{problem}: it must be {form.description}, not {value!r:.80}")
        if key not in KEYWORDS and key not in self._document.unknown_keys:
            self._document.unknown_keys.add(key)
            if meant := keywords.meant_keyword(key):
                doubt = f"{key:.80}, which is no keyword: did you mean {meant}?"
                self._document.doubts[doubt] = self._pointer
        return key in KEYWORDS

    def _conditions(self, name: str, value: Any) -> Iterator[Condition]:
        """Yields what a keyword asks for. Of keywords that go together, one yields for all."""
        match name:
            case "$ref":
                yield _Reference(self._resolved(value))
            case "type":
                yield Types(frozenset([value] if isinstance(value, str) else value))
            case "enum" | "const":
                yield equal_to_any(value if name == "enum" else [value])
            case "allOf":
                yield AllOf(self._each(name))
            case "anyOf":
                yield AnyOf(self._each(name))
            case "oneOf":
                yield OneOf(self._each(name))
            case "not":
                yield Not(self._at(name))
            case "if" if self._given.keys() & {"then", "else"}:
                test, then, otherwise = map(self._at, ("if", "then", "else"))
                yield AnyOf([AllOf([test, then]), AllOf([Not(test), otherwise])])
            case "minLength" | "minItems" | "minProperties":
                yield Size(_COUNTED[name[3:]], fewest=int(value))
            case "maxLength" | "maxItems" | "maxProperties":
                yield Size(_COUNTED[name[3:]], most=int(value))
            case "minimum" | "maximum":  # In draft 4, a flag beside it makes it exclusive.
                flag = self._given.get(f"exclusive{name.title()}")
                yield Bound(value, name == "maximum", is_exclusive=flag is True)
            case "exclusiveMinimum" | "exclusiveMaximum" if not isinstance(value, bool):
                yield Bound(value, name == "exclusiveMaximum", is_exclusive=True)
            case "multipleOf":
                yield MultipleOf(Fraction(repr(value)))
            case "pattern":
                yield self._pattern_refusal(value, "string") or Pattern(value)
            case "format":
                yield from self._format(value)
            case "required":
                yield Required(value)
            case "propertyNames":
                yield KeyNames(self._at(name))
            case "dependencies" | "dependentRequired" | "dependentSchemas":
                yield from self._dependencies(name)
            case "uniqueItems" if value:
                yield Unique(self._refusal(name, " unless the items are from an enum"))
            case _ if name == next((it for it in _MEMBERS if it in self._given), None):
                yield from self._members()
            case "items" | "prefixItems" if name == "items" or "items" not in self._given:
                yield self._items()
            case _ if name in UNENFORCEABLE:
                yield Refused(self._refusal(name), UNENFORCEABLE[name])

    def _members(self) -> Iterator[Condition]:
        named, patterns = (
            {key: self._at(name, key) for key in self._given.get(name, ())} for name in _MEMBERS[:2]
        )
        yield from filter(None, (self._pattern_refusal(regex, "object") for regex in patterns))
        others = self._at("additionalProperties") if "additionalProperties" in self._given else None
        yield Members(named, patterns, others)

    def _items(self) -> Condition:
        """Before draft 2020-12, a list as `items` is the prefix."""
        is_list = isinstance(self._given.get("items"), list)
        if "prefixItems" in self._given and (is_list or self._draft < 2020):
            cure = "name that draft in $schema, and give items one schema"
            return Refused(self._placed(f"prefixItems is from draft 2020-12: {cure}"), "array")
        prefix, rest = ("items", "additionalItems") if is_list else ("prefixItems", "items")
        return Items(self._each(prefix), self._at(rest))

    def _dependencies(self, name: str) -> Iterator[Condition]:
        for key, needed in self._given[name].items():
            if isinstance(needed, list):
                yield from (Presence({key: False, it: True}) for it in needed if it != key)
            else:
                yield WithKey(key, self._at(name, key))

    def _format(self, name: str) -> Iterator[Condition]:
        """A format is an annotation unless the validator knows it, so none surely fails."""
        if name in FORMATS:
            yield Disputed(Format(name))
        elif name in INTEGER_FORMATS:
            yield Disputed(IntegerRange(*INTEGER_FORMATS[name]))
        elif meant := keywords.meant(name, FORMATS):
            doubt = f"the format {name:.80}, which is unknown: did you mean {meant}?"
            self._document.doubts.setdefault(doubt, self._pointer)

    def _pattern_refusal(self, regex: str, kind: Kind) -> Refused | None:
        try:
            pattern_language(regex)
        except InputError as error:
            return Refused(self._placed(str(error)), kind)
        return None

    def _each(self, name: str) -> list[Condition]:
        return [self._at(name, index) for index in range(len(self._given.get(name, ())))]

    def _at(self, name: str, *keys: str | int) -> Condition:
        contents, resolver = self._given.get(name, True), self._resolver
        for key in keys:
            contents = contents[key]
        if isinstance(contents, dict) and contents.keys() & {"id", "$id"}:
            spend(_STEPS_A_LOOKUP)
            with suppress(*_MALFORMED):
                resource = _SPECIFICATIONS[self._draft].create_resource(contents)
                resolver = resolver.in_subresource(resource)
        pointer = "/".join([self._pointer, name, *map(str, keys)])
        self._inner.append(self._document.at(contents, pointer, self._draft, resolver))
        return self._inner[-1]

    def _resolved(self, reference: str) -> Condition:
        spend(_STEPS_A_LOOKUP)
        try:
            found = self._resolver.lookup(reference)
        except (Unresolvable, *_MALFORMED):
            found = None
        if found is None or not keywords.SCHEMA.fits(found.contents):
            cure = "put its schema under $defs, and refer to it as #/$defs/NAME"
            problem = f"$ref {reference:.80} is no schema in this document"
            return Refused(self._placed(f"{problem}: {cure}"), None)
        target = self._document.at(found.contents, reference, self._draft, found.resolver)
        self._inner.append(target)
        return self._inner[-1]

    def _refusal(self, name: str, unless: str = "") -> str:
        cure = "remove it, and check that in your own code"
        return self._placed(f"{name} cannot be enforced{unless}: {cure}")

    def _placed(self, problem: str) -> str:
        return f"in the JSON schema at {self._pointer}, {problem}"


class _Reference(Condition):
    """It marks the shapes of a recursive schema, so that their depth can be limited."""

    def __init__(self, target: Condition) -> None:
        self._target = target

    def holding(self, shape: Shape) -> Iterable[Shape]:
        if shape.kind in ("object", "array") and isinstance(self._target, _Subschema):
            shape = shape.but(is_recursive=shape.is_recursive or self._target.is_level_of_recursion)
        return self._target.holding(shape)

    def failing(self, shape: Shape) -> Iterable[Shape]:
        return self._target.failing(shape)


def _draft(schema: Any, default: int) -> int:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    draft = keywords.draft_of(uri, default) if isinstance(uri, str) else default
    if draft not in _SPECIFICATIONS:
        raise InputError(f"a JSON schema of draft {draft} cannot be read: use a later draft")
    return draft
