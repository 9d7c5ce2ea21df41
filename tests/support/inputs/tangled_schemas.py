"""Random schemas whose keywords overlap and contradict each other, over a few small values."""

_KEYS = ["a", "b", "ab", "x1"]
_SCALARS = [None, True, False, 0, 1, 2, 3, 6, -4, 1.5, 2.0, "", "a", "b", "ab", "x1", "abc"]
_TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
_PATTERNS = ["^a", "b$", r"\d", "^[ab]+$"]
DRAFTS = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
]


def small_value(rng, depth=2):
    kind = rng.choice(["scalar", "array", "object", "object"]) if depth else "scalar"
    if kind == "array":
        return [small_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == "object":
        return {key: small_value(rng, depth - 1) for key in _KEYS if rng.random() < 0.4}
    return rng.choice(_SCALARS)


def tangled_schema(rng, draft, depth=3):
    """Most of its parts are about one type, so that they do limit each other."""
    topic = rng.choice(["number", "string", "array", "object", "object", "object"])
    schema = {"$schema": draft, "type": topic} | _part(rng, draft, topic, depth)
    return schema | {"definitions": {"shared": _part(rng, draft, topic, 0)}}


def _part(rng, draft, topic, depth):
    def same():
        is_shared = depth > 1 and rng.random() < 0.1
        return (
            {"$ref": "#/definitions/shared"} if is_shared else _part(rng, draft, topic, depth - 1)
        )

    def inner():
        inner_topic = rng.choice(["number", "string", *["array", "object"] * (depth > 1)])
        return _part(rng, draft, inner_topic, depth - 1) if depth > 0 else {"type": inner_topic}

    def keys():
        return rng.sample(_KEYS, rng.randint(1, 2))

    def count(name):
        return {rng.choice(["min", "max"]) + name: rng.randint(0, 2)}

    def bound():
        side, value = rng.choice(["minimum", "maximum"]), rng.choice([0, 1.5, 2, 3])
        exclusive = f"exclusive{side.title()}"
        strict = {side: value, exclusive: True} if draft == DRAFTS[0] else {exclusive: value}
        return rng.choice([{side: value}, strict])

    prefix, rest = ("prefixItems", "items") if draft == DRAFTS[2] else ("items", "additionalItems")
    makers = {
        "number": [bound, lambda: {"multipleOf": rng.choice([2, 3, 0.5, 10])}],
        "string": [lambda: count("Length"), lambda: {"pattern": rng.choice(_PATTERNS)}],
        "array": [
            lambda: count("Items"),
            lambda: {"items": inner()},
            lambda: {prefix: [inner()], rest: rng.choice([inner(), {"not": {}}])},
            lambda: {"items": {"enum": [1, True, "a"]}, "uniqueItems": True},
        ],
        "object": [
            *[lambda: {"properties": {key: inner() for key in keys()}}] * 2,
            lambda: count("Properties"),
            lambda: {"required": keys()},
            lambda: {"additionalProperties": rng.choice([False, inner()])},
            lambda: {"patternProperties": {rng.choice(_PATTERNS): inner()}},
            lambda: {"propertyNames": _part(rng, draft, "string", 0)},
            lambda: {
                "dependencies": {rng.choice(_KEYS): same() if depth > 0 else keys()},
                "dependentRequired": {rng.choice(_KEYS): keys()},
            },
        ],
    }[topic] * 2
    makers += [
        lambda: {"type": rng.choice([topic, rng.sample(_TYPES, 2)])},
        lambda: rng.choice([{"const": small_value(rng, 1)}, {"enum": rng.sample(_SCALARS, 6)}]),
    ]
    combinations = [
        lambda: {rng.choice(["allOf", "anyOf", "oneOf", "oneOf"]): [same(), same()]},
        lambda: {"oneOf": [same(), same(), same()]},
        lambda: {"not": same()},
        lambda: {"if": same(), "then": same(), "else": rng.choice([{}, same()])},
    ]
    schema = rng.choice(makers)() | rng.choice([dict, *makers])()
    return schema | rng.choice(combinations)() if rng.random() < 0.3 * depth else schema
