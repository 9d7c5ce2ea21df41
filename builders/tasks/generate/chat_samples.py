"""Seeded conversations, on which a bake compares its graph with the chat template."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from onnxbake.builders.tasks.generate.chat_compiler import alternating
from onnxbake.graphs.tasks.generate.chat.template import (
    ASSISTANT,
    CALL,
    RESULT,
    SYSTEM,
    USER,
    CompiledTemplate,
)

_COUNT = 60
"""How many there are without tools, and how many more with them."""

_SPACES = ("", " ", "\n")
_LITERALS = (0, -12, 2.5, 1e-07, 1e21, True, False, None)


class ChatSample(NamedTuple):
    """The inputs `role`, `text` and `tools` of one conversation."""

    roles: Sequence[int]
    texts: Sequence[str]
    tools: Sequence[str] = ()


def samples(
    template: CompiledTemplate, texts: Sequence[str], count: int = _COUNT, seed: int = 0
) -> Iterator[ChatSample]:
    """Yield conversations made of `texts`. The template may refuse the order of some."""
    writer = _Writer(template, texts, random.Random(seed))
    yield from map(writer.plain, range(count))
    if template.tools:
        yield from map(writer.with_tools, range(count))


class _Writer:
    def __init__(self, template: CompiledTemplate, texts: Sequence[str], rng: random.Random):
        self._template, self._texts, self._rng = template, texts, rng
        self._preambles = [[], [SYSTEM]] if template.takes([SYSTEM, USER]) else [[]]

    def plain(self, number: int) -> ChatSample:
        """Return turns that alternate. Every third conversation has one more, of any role."""
        roles = [*self._preambles[number % len(self._preambles)], *alternating(number % 5)]
        if number % 3 == 0:
            at = self._rng.randrange(len(roles))
            roles.insert(at, self._rng.randrange(at == 0, ASSISTANT + 1))
        return ChatSample(roles, list(map(self._text, roles)))

    def with_tools(self, number: int) -> ChatSample:
        """Return questions, each followed by up to two rounds of calls. The first is long."""
        rng, rules = self._rng, self._template.tools
        most_calls = 3 if rules and rules.call_syntax.separator is not None else 1
        roles = list(rng.choice(self._preambles))
        for _ in range(rng.randint(1, 3) if number else 12):
            if rng.random() < 0.1:  # Not every conversation takes turns.
                roles.append(rng.choice([USER, ASSISTANT, *[SYSTEM] * bool(roles)]))
            roles.append(USER)
            for _ in range(rng.randrange(3)):
                calls = rng.randint(1, most_calls)
                roles += [*[ASSISTANT] * rng.randrange(2), *[CALL] * calls, *[RESULT] * calls]
            roles += [ASSISTANT] * (rng.random() < 0.9)
        while roles[-1] == ASSISTANT:
            roles.pop()
        tools = [self._json(self._tool()) for _ in range(rng.randrange(4))]
        return ChatSample(roles, list(map(self._text, roles)), tools)

    def _text(self, role: int) -> str:
        rng, reasoning, rules = self._rng, self._template.reasoning, self._template.tools
        if role == CALL:
            members = [("name", self._name()), ("arguments", self._object(depth=2))]
            return self._json(dict(rng.sample(members, 2)))
        if reasoning and rng.random() < (0.5 if role == ASSISTANT else 0.1):
            start = rng.choice(["", (rules and rules.thought_start) or ""])
            return start + self._padded() + reasoning.end + self._padded()
        return self._padded()

    def _padded(self) -> str:
        """Return a text with white space at either end, or now and then only the white space."""
        core = self._string() if self._rng.random() < 0.85 else ""
        return self._rng.choice(_SPACES) + core + self._rng.choice(_SPACES)

    def _string(self) -> str:
        return self._rng.choice(self._texts)[:40] + self._rng.choice(["", "", "'", '"', "'\"\\"])

    def _name(self) -> str:
        return self._rng.choice(["get_weather", "look-up", "día"])

    def _tool(self) -> dict[str, Any]:
        properties = {"a": {"type": "string", "description": self._string()}, "b": self._object(2)}
        parameters = {"type": "object", "properties": properties, "required": ["a"]}
        function = {"name": self._name(), "description": self._string(), "parameters": parameters}
        members = [*function.items(), ("return", {"type": "string"})][: self._rng.randint(3, 4)]
        self._rng.shuffle(members)
        return {"type": "function", "function": dict(members)}

    def _object(self, depth: int) -> dict[str, Any]:
        return {self._string(): self._value(depth) for _ in range(self._rng.randrange(3))}

    def _value(self, depth: int) -> Any:
        kind = self._rng.choice(["literal", "string", *["array", "object"] * (depth > 0)])
        if kind == "array":
            return [self._value(depth - 1) for _ in range(self._rng.randrange(3))]
        if kind == "object":
            return self._object(depth - 1)
        return self._string() if kind == "string" else self._rng.choice(_LITERALS)

    def _json(self, value: dict[str, Any]) -> str:
        """Return JSON in one of the spellings that callers have."""
        indent, ensure_ascii = self._rng.choice([None, None, 1]), self._rng.random() < 0.5
        separators = self._rng.choice([None, (",", ":")])
        return json.dumps(value, indent=indent, ensure_ascii=ensure_ascii, separators=separators)
