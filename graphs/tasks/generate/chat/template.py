"""A chat template, compiled to a table that a graph can read. This file adds no nodes.

A prompt is its messages in order, with the template's own text before each and after the last. The
table gives that text, and how each message is trimmed, for each `Place` in a conversation.

For example, a ChatML template writes a user's message and the assistant's answer with these places:

    previous kind   kind        text before the message
    EDGE            USER        <|im_start|>user\\n
    USER            ASSISTANT   <|im_end|>\\n<|im_start|>assistant\\n

A system message in the first row is called the *preamble*, and every other message a *turn*.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

ROLES = ("system", "user", "assistant")
"""The names of the values of the input `role`."""

SYSTEM, USER, ASSISTANT, PREAMBLE, EDGE = range(len(ROLES) + 2)
"""The kinds of message. A turn's kind is its role, and `EDGE` stands for either end of a prompt."""

LAST_ROLES = (USER,)
"""The roles of the messages that the model can answer, and that a conversation may end with."""

Integer = TypeVar("Integer")


class Place(NamedTuple, Generic[Integer]):
    """All that a template may know of a message when it writes the text before it.

    That text closes the previous message and opens this one. The end of a prompt has a place too,
    of the kind `EDGE`. The last three fields are 0 or 1.
    """

    previous_kind: Integer
    kind: Integer
    has_preamble: Integer
    follows_first_turn: Integer
    is_last_turn: Integer


class Trim(IntEnum):
    """What a template removes from one end of a message."""

    NOTHING = 0
    NEWLINES = 1
    SPACES = 2

    @property
    def characters(self) -> str | None:
        """The argument of `str.strip` that removes this."""
        return ("", "\n", None)[self]


class Markup(NamedTuple):
    """What a template does in one place: it writes `before`, and then the trimmed message."""

    before: str = ""
    trims_start: Trim = Trim.NOTHING
    trims_end: Trim = Trim.NOTHING
    gap: str = ""
    """White space between the two, which is left out if nothing remains of the message.

    Llama 2 has it, because it joins the system message to the user's and trims them as one.
    """


class Reasoning(NamedTuple):
    """Each answer is dropped up to its last `end`, such as `</think>`, and the rest is trimmed."""

    end: str
    trims_start: Trim
    trims_end: Trim
    spares_last: bool
    """Whether the assistant's last message keeps its reasoning, as with LFM2.5."""


Test: TypeAlias = Literal["holds", "starts with", "ends with", "is blank"]


class Guard(NamedTuple):
    """Messages for which the template has a special case. A conversation with one is refused."""

    role: int
    test: Test
    text: str = ""


@dataclass(frozen=True)
class CompiledTemplate:
    """The table, and the rules that do not depend on a place. Its methods are for the bake."""

    markup: Mapping[Place[int], Markup]
    moves_preamble: bool = False
    """Whether the preamble is written just before the last turn, as by Mistral."""

    reasoning: Reasoning | None = None
    guards: Sequence[Guard] = ()

    def order(self, roles: Sequence[int]) -> list[int]:
        """Return the rows of a conversation in the order in which they are written."""
        rows = list(range(len(roles)))
        return [*rows[1:-1], 0, rows[-1]] if self.moves_preamble and roles[0] == SYSTEM else rows

    def places(self, roles: Sequence[int]) -> list[Place[int]]:
        """Return the place of each message in that order, and then the place of the end."""
        has_preamble, rows = roles[0] == SYSTEM, self.order(roles)
        kinds = [PREAMBLE if has_preamble and row == 0 else roles[row] for row in rows]
        neighbours = zip([EDGE, *kinds], [*kinds, EDGE], [None, *rows], [*rows, None], strict=True)
        first_turn, last_turn = int(has_preamble), len(roles) - 1
        return [
            Place(previous_kind, kind, has_preamble, previous_row == first_turn, row == last_turn)
            for previous_kind, kind, previous_row, row in neighbours
        ]

    def indices(self, roles: Sequence[int]) -> list[int]:
        """Return the index in `markup` of each of those places, by which a graph refers to them."""
        return [list(self.markup).index(place) for place in self.places(roles)]

    def takes(self, roles: Sequence[int]) -> bool:
        """Return whether the table has every place of a conversation with these roles."""
        return all(place in self.markup for place in self.places(roles))

    def render(self, roles: Sequence[int], texts: Sequence[str]) -> str:
        """Return the prompt that the graph would write."""
        *markups, end = (self.markup[place] for place in self.places(roles))
        answers = [row for row, role in enumerate(roles) if role == ASSISTANT]
        if self.reasoning and self.reasoning.spares_last:
            answers = answers[:-1]
        parts = []
        for row, markup in zip(self.order(roles), markups, strict=True):
            text = texts[row]
            rule: Markup | Reasoning = markup
            if self.reasoning and row in answers and self.reasoning.end in text:
                text, rule = text.split(self.reasoning.end)[-1], self.reasoning
            text = text.lstrip(rule.trims_start.characters).rstrip(rule.trims_end.characters)
            parts += [markup.before, text and markup.gap + text]
        return "".join(parts) + end.before
