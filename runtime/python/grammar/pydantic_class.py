"""The JSON schema of a Pydantic class, without the values that the class would then reject."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from onnxbake.errors import InputError
from onnxbake.grammar.formats import LOCAL_DATE_TIME


def schema_of(model_class: Any) -> Any:
    return model_class.model_json_schema(schema_generator=_StrictSchema)


class _StrictSchema(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """Pydantic's own schema allows a number, or any string."""
        for name in ("max_digits", "decimal_places"):
            if schema.get(name) is not None:
                cure = "remove it and round afterwards, or use a str with a pattern"
                raise InputError(f"{name} of a Decimal cannot be enforced: {cure}")
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        return number

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        """The format `date-time` has a time zone, which a `NaiveDatetime` must not have."""
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": f"^{LOCAL_DATE_TIME}$"}
        return super().datetime_schema(schema)

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        """Pydantic's own schema allows any scheme, even for an `HttpUrl`."""
        url = super().url_schema(schema)
        if schemes := schema.get("allowed_schemes"):
            url["pattern"] = f"^(?:{'|'.join(map(re.escape, schemes))})://"
        return url

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """Pydantic's own schema allows any key, whatever the type of the keys."""
        if (kind := schema.get("keys_schema", {"type": "any"})["type"]) not in ("any", "str"):
            raise InputError(f"the keys of a dict cannot be held to the type {kind}: use str")
        return super().dict_schema(schema)
