"""Random regexes and JSON schemas, each with values that fit, and walks through a grammar."""

import json
import re

import numpy as np

_ATOMS = {
    "a": "a",
    "b": "b",
    "é": "é",
    " ": " ",
    r"\.": ".",
    "[a-c]": "abc",
    "[^a]": 'b"\n明😀',
    r"\d": "07",
    r"\s": " \n",
    r"[\W]": "-😀",
    ".": 'a\\"é',
    "(?i:k)": "kKK",
}
_COUNTS = {"?": (0, 1), "*": (0, 3), "+?": (1, 3), "{2}": (2, 2), "{1,3}": (1, 3), "{2,}": (2, 4)}
_TEXTS = ["", "a", 'say "hi"', "tab\tline\n\\", "é明😀", "\x00\x1f\x7f", "some longer text"]
_FORMATTED = {
    "date": ["2024-02-29", "1999-12-31"],
    "date-time": ["2024-02-29T23:59:59.5+01:00", "2000-01-01T00:00:00Z"],
    "email": ["first.last@example.org"],
    "ipv4": ["10.0.255.1"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
}


def random_regex(rng, depth=3):
    """Returns a pattern, and a function that draws a text which it matches."""
    kind = rng.choice(["atom", "sequence", "sequence", "either", "repeat"]) if depth else "atom"
    if kind == "atom":
        atom = rng.choice(list(_ATOMS))
        return atom, lambda: rng.choice(_ATOMS[atom])
    if kind == "repeat":
        (pattern, draw), count = random_regex(rng, depth - 1), rng.choice(list(_COUNTS))
        return f"(?:{pattern}){count}", lambda: "".join(
            draw() for _ in range(rng.randint(*_COUNTS[count]))
        )
    patterns, draws = zip(*(random_regex(rng, depth - 1) for _ in range(2)), strict=True)
    if kind == "either":
        return f"({'|'.join(patterns)})", lambda: rng.choice(draws)()
    return "".join(patterns), lambda: "".join(draw() for draw in draws)


def random_schema(rng, depth=2):
    """Returns a schema, and a function that draws a value which fits it."""
    containers = [_object, _object, _array, _any_of] * (depth > 0)
    return rng.choice([_string, _number, _listed, *containers])(rng, depth - 1)


def _string(rng, _depth):
    kind = rng.choice(["any", "length", "pattern", "format"])
    keywords, texts = {}, _TEXTS
    if kind == "length":
        keywords = {"minLength": rng.randint(0, 1), "maxLength": rng.randint(1, 12)}
        texts = [it for it in texts if keywords["minLength"] <= len(it) <= keywords["maxLength"]]
    elif kind == "pattern":
        keywords = {"pattern": rng.choice(["^[a-z ]+$", "a", '"|\\\\$', r"^\S{1,4}$"])}
        texts = [it for it in texts if re.search(keywords["pattern"], it)]
    elif kind == "format":
        keywords = {"format": rng.choice(list(_FORMATTED))}
        texts = _FORMATTED[keywords["format"]]
    return {"type": "string", **keywords}, lambda: rng.choice(texts)


def _number(rng, _depth):
    digits = rng.choice([None, 1, 3])
    low, inner, high = (round(rng.uniform(-150, 150), digits) for _ in range(3))
    low, inner, high = sorted([low - 2, inner, high + 2, inner - 1, inner + 1])[::2]
    low, inner, high = (round(it, digits) for it in (low, inner, high))
    keywords = {rng.choice(["minimum", "exclusiveMinimum", "title"]): low}
    keywords |= {rng.choice(["maximum", "exclusiveMaximum", "title"]): high}
    values = [inner, *(keywords[name] for name in ("minimum", "maximum") if name in keywords)]
    keywords.pop("title", None)
    schema = {"type": "integer" if digits is None else "number", **keywords}
    return schema, lambda: round(rng.choice(values), digits) + 0


def _listed(rng, _depth):
    values = rng.sample(["a", "ab", 'é"', 1, 2.5, None, True, [1, "a"], {"a": [], "b": 1}], 3)
    options = [({"enum": values}, values), ({"const": values[0]}, values[:1])]
    options += [({"type": ["boolean", "null"]}, [True, False, None])]
    schema, values = rng.choice(options)
    return schema, lambda: rng.choice(values)


def _object(rng, depth):
    keys = rng.sample(["a", "ab", "name", 'é "x"'], rng.randint(0, 3))
    parts = {key: random_schema(rng, depth) for key in keys}
    required = [key for key in keys if rng.random() < 0.5]
    schema = {"type": "object", "properties": {key: it[0] for key, it in parts.items()}}
    parts["other"] = random_schema(rng, 0)
    schema |= {"required": required, "additionalProperties": parts["other"][0]}
    if rng.random() < 0.6:
        schema["additionalProperties"] = False
        del parts["other"]
    return schema, lambda: {
        key: draw() for key, (_, draw) in parts.items() if key in required or rng.random() < 0.5
    }


def _array(rng, depth):
    *prefix, item = [random_schema(rng, min(depth, 0)) for _ in range(rng.randint(1, 3))]
    fewest = rng.randint(0, 3)
    most = fewest + rng.randint(0, 2)
    schema = {"type": "array", "items": item[0], "minItems": fewest}
    schema |= {"prefixItems": [it for it, _ in prefix]} if prefix else {}
    schema |= {"maxItems": most} if rng.random() < 0.7 else {}
    draws = [draw for _, draw in [*prefix, *[item] * most]]
    return schema, lambda: [draw() for draw in draws[: rng.randint(fewest, most)]]


def _any_of(rng, depth):
    schemas, draws = zip(*(random_schema(rng, depth) for _ in range(2)), strict=True)
    return {"anyOf": list(schemas)}, lambda: rng.choice(draws)()


def spellings(value):
    """The two usual ways to write JSON on one line."""
    return [json.dumps(value, ensure_ascii=False, separators=it) for it in (None, ",:")]


def random_walks(grammar, rng, count):
    """Yields texts that the automaton accepts. This reads the tensor as the docs describe it."""
    _, version, states, width = grammar.tensor[:4]
    ends = np.cumsum([256, states, states * width])
    classes, accepting, table, rules = np.split(grammar.tensor[4:].astype(np.int64), ends)
    table = table.reshape(states, width)
    if version == 1:
        rules = np.repeat([1, 0, 0], states)
    units, steps, limits = rules.reshape(3, states)
    for _ in range(count):
        state, counted, data = 1, 0, bytearray()
        while True:
            targets = table[state, classes]
            unit, limit = units[targets], limits[targets]
            counts = np.where(limit == 0, counted % unit, counted + steps[targets] * unit)
            targets = np.where((limit == 0) | (counts < limit * unit), targets, 0)
            if not targets.any() or (accepting[state] and rng.random() < 0.3):
                break
            # Each next state is as likely as another, or a string would hardly ever end.
            state = rng.choice(sorted(set(targets.tolist()) - {0}))
            data.append(rng.choice(np.flatnonzero(targets == state)))
            counted = counts[data[-1]]
        assert accepting[state], "a state leads nowhere"
        yield data.decode()
