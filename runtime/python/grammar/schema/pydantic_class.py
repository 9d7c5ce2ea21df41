"""The JSON schema of a Pydantic class, without the values that the class would then reject."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from onnxbake.errors import InputError

_UNENFORCEABLE_FORMATS = re.compile(
    "ipv(4|6|any)(network|interface)|(file|directory)-path"
    "|fraction|multi-host-uri|name-email|zoneinfo"
)
"""Pydantic checks these, so they cannot be passed over as other unknown formats are."""

_LIMITS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
"""On a union, Pydantic writes a limit under its own name, which is no keyword."""

_INTEGER_KEY = {"type": "string", "pattern": "^(0|-?[1-9][0-9]{0,17})$"}


def schema_of(model_class: Any) -> Any:
    return model_class.model_json_schema(schema_generator=_StrictSchema)


class _StrictSchema(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        _refuse_what_no_keyword_says(schema)
        generated = super().generate_inner(schema)
        generated = {_LIMITS.get(key, key): value for key, value in generated.items()}
        if "keys_schema" in schema:
            generated["propertyNames"] = self._keys(schema["keys_schema"])
        for option in generated.get("anyOf", [generated]):
            if _UNENFORCEABLE_FORMATS.fullmatch(name := str(option.get("format"))):
                raise InputError(f"the format {name} cannot be enforced: use a str with a pattern")
        return generated

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        """Pydantic counts bytes and `maxLength` counts characters, which is the same in ASCII."""
        in_ascii = {"pattern": r"^[\x00-\x7f]*$"} if "max_length" in schema else {}
        return super().bytes_schema(schema) | in_ascii

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """Pydantic's own schema allows a number with any digits, or a string."""
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if places is None:
            if digits is not None:
                raise InputError("max_digits of a Decimal needs decimal_places too: add that")
            return number
        limits: dict[str, float] = {"multipleOf": float(f"1e-{places}")}
        if digits is not None:
            beyond = 10 ** (digits - places)
            limits |= {"exclusiveMinimum": -beyond, "exclusiveMaximum": beyond}
        return {"allOf": [number, limits]}

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        return _with_zone_as_asked("time", schema)

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        return _with_zone_as_asked("date-time", schema)

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        """Pydantic's own schema allows any scheme, even for an `HttpUrl`."""
        url = super().url_schema(schema) | {"format": "url"}
        if schemes := schema.get("allowed_schemes"):
            url["pattern"] = f"^(?:{'|'.join(map(re.escape, schemes))})://"
        return url

    def set_schema(self, schema: Any) -> JsonSchemaValue:
        """Pydantic drops repeated items, so they matter only if two or more must be left."""
        return super().set_schema(schema) | {"uniqueItems": schema.get("min_length", 0) > 1}

    frozenset_schema = set_schema

    def _keys(self, schema: Any) -> JsonSchemaValue:
        """Pydantic's own schema of a mapping allows any key, unless the keys are strings."""
        keys = self.resolve_ref_schema(self.generate_inner(schema))
        if keys == {"type": "integer"}:
            return _INTEGER_KEY
        if any(option and option.get("type") != "string" for option in keys.get("anyOf", [keys])):
            cure = "use str, an enum of strings, or an int without limits"
            raise InputError(f"the keys of a dict cannot be held to their type: {cure}")
        return keys


def _refuse_what_no_keyword_says(schema: Mapping[str, Any]) -> None:
    kind = schema.get("type")
    if kind in ("json", "complex"):
        raise InputError(f"the type {kind} cannot be enforced: use a str, and parse that")
    if kind in ("date", "time", "datetime", "timedelta") and schema.keys() & {*_LIMITS, "now_op"}:
        cure = "drop it from the class that you compile, and check the result"
        raise InputError(f"a bound on a {kind} cannot be enforced: {cure}")


def _with_zone_as_asked(name: str, schema: Mapping[str, Any]) -> JsonSchemaValue:
    """The formats `time` and `date-time` need a zone, but a Python value has one only if aware."""
    aware, naive = ({"type": "string", "format": it} for it in (name, f"{name}-local"))
    if (zone := schema.get("tz_constraint")) is None:
        return {"anyOf": [aware, naive]}
    return naive if zone == "naive" else aware
