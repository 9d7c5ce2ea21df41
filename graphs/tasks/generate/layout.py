"""A chat template for whole conversations, reduced to a table that a graph can read.

A prompt is the messages in order, with fixed text before each and after the last. That text, and
how the message is trimmed, depend only on the message's `Place`. This file adds no nodes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

ROLES = ("system", "user", "assistant")
"""The names of the values of the input `role`."""

SYSTEM, USER, ASSISTANT, OPENING, EDGE = range(5)
"""The kinds of neighbours in a prompt. The first three are the roles.

`OPENING` is a system message in the first row. All other messages are called turns. `EDGE` stands
before the first message and after the last.
"""


class Place(NamedTuple):
    """All that the text before a message may depend on."""

    previous: int
    kind: int
    has_opening: bool
    follows_first_turn: bool
    is_last: bool


PLACES = (EDGE + 1, EDGE + 1, 2, 2, 2)
"""How many values each field of a `Place` has."""


class Trim(IntEnum):
    """What a template removes from one end of a message."""

    NOTHING = 0
    NEWLINES = 1
    SPACES = 2

    @property
    def characters(self) -> str | None:
        """The argument of `str.strip` that removes this."""
        return ("", "\n", None)[self]


class Slot(NamedTuple):
    """How a message is written in one place."""

    before: str
    trims_start: Trim = Trim.NOTHING
    trims_end: Trim = Trim.NOTHING


class Reasoning(NamedTuple):
    """An assistant's message is dropped up to its last `end`, and the rest is then trimmed."""

    end: str
    trims_start: Trim
    trims_end: Trim
    spares_last: bool
    """Whether the assistant's last message keeps its reasoning, as with LFM2.5."""


Test: TypeAlias = Literal["holds", "starts with", "ends with", "is blank"]


class Guard(NamedTuple):
    """Messages that the template treats in a way of their own, and that the graph refuses."""

    role: int
    test: Test
    text: str = ""


@dataclass(frozen=True)
class Layout:
    """A compiled template. It takes the conversations whose places all have a slot."""

    slots: Mapping[Place, Slot]
    moves_opening: bool
    """Whether the opening system message is written just before the last turn, as by Mistral."""

    reasoning: Reasoning | None = None
    guards: Sequence[Guard] = ()

    def order(self, roles: Sequence[int]) -> list[int]:
        """The rows in the order in which they are written."""
        rows = list(range(len(roles)))
        return [*rows[1:-1], 0, rows[-1]] if self.moves_opening and roles[0] == SYSTEM else rows

    def places(self, roles: Sequence[int]) -> list[Place]:
        """The place of each message in the written order, and then that of the prompt's end."""
        has_opening, rows = roles[0] == SYSTEM, self.order(roles)
        kinds = [OPENING if has_opening and row == 0 else roles[row] for row in rows]
        neighbours = zip([EDGE, *kinds], [*kinds, EDGE], [None, *rows], [*rows, None], strict=True)
        first_turn, last_turn = int(has_opening), len(roles) - 1
        return [
            Place(previous, kind, has_opening, previous_row == first_turn, row == last_turn)
            for previous, kind, previous_row, row in neighbours
        ]

    def takes(self, roles: Sequence[int]) -> bool:
        return all(place in self.slots for place in self.places(roles))

    def render(self, roles: Sequence[int], texts: Sequence[str]) -> str:
        """Return the prompt in Python, for a bake to compare with the real template."""
        *slots, end = (self.slots[place] for place in self.places(roles))
        shortened = [row for row, role in enumerate(roles) if role == ASSISTANT]
        if self.reasoning and self.reasoning.spares_last:
            shortened = shortened[:-1]
        parts = []
        for row, slot in zip(self.order(roles), slots, strict=True):
            text = texts[row]
            rule: Slot | Reasoning = slot
            if self.reasoning and row in shortened and self.reasoning.end in text:
                text, rule = text.split(self.reasoning.end)[-1], self.reasoning
            text = text.lstrip(rule.trims_start.characters).rstrip(rule.trims_end.characters)
            parts += [slot.before, text]
        return "".join(parts) + end.before
