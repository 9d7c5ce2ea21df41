"""JSON schemas with Python's grammars, for which Java's compiler must allow the very same texts."""

import json
import random

from onnxbake import Grammar
from onnxbake.grammar.formats import FORMATS
from tests.support.inputs.grammars import random_schema

_RANDOM_SCHEMAS = 60


def _of(kind, **keywords):
    return {"type": kind, **keywords}


def _record(*required, **properties):
    return _of("object", properties=properties, required=list(required))


def _ref(name):
    return {"$ref": f"#/$defs/{name}"}


_FLAG, _TEXT, _SHORT = _of("boolean"), _of("string"), _of("string", maxLength=3)

SCHEMAS = {
    **{kind: _of(kind) for kind in ("string", "integer", "number", "boolean", "null", "object")},
    **{name: _of("string", format=name) for name in FORMATS},
    **{name: _of("integer", format=name) for name in ("int32", "int64")},
    "anything": True,
    "nullable": _of(["string", "null"], enum=["a", None, 1]),
    "constant": {"const": {"a": [1, 2.5, None], ",": 'é"\n\x01😀'}},
    "filtered": _of("string", enum=["a", "abc"], maxLength=2),
    "range": _of(["integer", "null"], minimum=-3.5, maximum=12, format="int32"),
    "mixed": {"enum": ["a", "abcd", 1, None], "maxLength": 3},
    "count": _of("integer", minimum=0, format="int32"),
    "positive": _of("integer", minimum=1),
    "share": _of("number", minimum=0.0, maximum=1),
    "only-format": {"format": "int32"},
    "optional": _record("b", a=_FLAG, ab=_TEXT, b=_of("integer"), c=False, d=_FLAG),
    "map": _of("object", additionalProperties=_of("array", items=_FLAG)),
    "unlisted": _record("z", **{"a": _FLAG, "ab": _FLAG, 'é"': _FLAG}, e=_FLAG)
    | {"additionalProperties": _of("null")},
    "untyped": {"items": _FLAG, "minLength": 2},
    "counted": _of("array", items=_of("array", items=_SHORT, maxItems=3), minItems=2, maxItems=4),
    "exact": _of("array", items=_of("string", minLength=2, maxLength=2), minItems=2, maxItems=2),
    "empty": _record(a=_of("array", maxItems=0), b=_of("string", maxLength=0)),
    "subtypes": {"anyOf": [_record("a", "z", a=_SHORT, z={"const": it}) for it in "xy"]},
    "beside": _of("string", anyOf=[{"format": "uuid"}, {"enum": ["none", 1]}]),
    "all": {"allOf": [_TEXT, {"maxLength": 2}], "minLength": 1},
    "escaped": _record(a=_ref("a~1b%20c")) | {"$defs": {"a/b c": _FLAG}},
    "tree": _record("kids", kids=_of("array", items={"$ref": "#"})),
    "mutual": _ref("choice")
    | {
        "$defs": {
            "choice": {"anyOf": [_of("null"), _ref("list"), _ref("box")]},
            "list": _of("array", items=_ref("box")),
            "box": _record("in", **{"in": _ref("choice")}),
        }
    },
    "annotated": _of("boolean", title="a", description="b", default=True, **{"x-own": 1}),
}


def write(folder):
    """Writes NAME.json and NAME.grammar. Java may refuse a schema whose name starts with random."""
    rng = random.Random(0)
    drawn = {f"random-{number}": random_schema(rng)[0] for number in range(_RANDOM_SCHEMAS)}
    folder.mkdir(exist_ok=True)
    for name, schema in (SCHEMAS | drawn).items():
        (folder / f"{name}.json").write_text(json.dumps(schema))
        Grammar.from_json_schema(schema).write(folder / f"{name}.grammar")
