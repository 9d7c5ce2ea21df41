"""A chat template, compiled to a table that a graph can read. This file adds no nodes.

A prompt is its messages in order, with the template's own text before each and after the last. The
table gives that text, and how each message is trimmed, for each `Place` in a conversation.

For example, a ChatML template writes a user's message and the assistant's answer with these places:

    previous kind   kind        text before the message
    EDGE            USER        <|im_start|>user\\n
    USER            ASSISTANT   <|im_end|>\\n<|im_start|>assistant\\n

A system message in the first row is called the *preamble*, and every other message a *turn*.
With tools, the table also has places for the parts of a definition, a call and a result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.tasks.generate.chat.tool_rules import ToolRules

ROLES = ("system", "user", "assistant", "tool", "call")
"""The names of the values of the input `role`. The last two need `--with tools`."""

KINDS = range(14)
SYSTEM, USER, ASSISTANT, RESULT, CALL, PREAMBLE, EDGE = KINDS[:7]
"""The kinds of message. A turn's kind is its role, and `EDGE` stands for either end of a prompt."""

DEFINITION, THOUGHT, REMARK, NAME, ARGUMENTS, CALL_ID, RESULT_ID = KINDS[7:]
"""The kinds of part. A remark is the assistant's text before its calls, after any thought."""

Integer = TypeVar("Integer", int, Array)
Rows = TypeVar("Rows", list[int], Array)


class Place(NamedTuple, Generic[Integer]):
    """All that a template may know of a message when it writes the text before it.

    That text closes the previous message and opens this one. The end of a prompt has a place too,
    of the kind `EDGE`. The last four fields are 0 or 1.
    """

    previous_kind: Integer
    kind: Integer
    has_preamble: Integer
    follows_first_turn: Integer
    is_last_turn: Integer
    has_tools: Integer

    def number(self: "Place[Any]") -> Any:
        """Return a number below `PLACE_COUNT` that no other place has."""
        number = self.previous_kind * len(KINDS) + self.kind
        for flag in self[2:]:
            number = number * 2 + flag
        return number


PLACE_COUNT = len(KINDS) ** 2 * 2 ** len(Place._fields[2:])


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
    """The table, and the rules that do not depend on a place.

    Where a method takes `roles`, those may be the kinds of parts. They are then in the order that
    `split_into_parts` gives: any preamble, the definitions, and the turns.
    """

    markup: Mapping[Place[int], Markup]
    moves_preamble: bool = False
    """Whether the preamble is written just before the last turn, as by Mistral."""

    reasoning: Reasoning | None = None
    guards: Sequence[Guard] = ()
    tools: ToolRules | None = None

    @property
    def roles(self) -> range:
        """The values that the input `role` may have."""
        return range(len(ROLES) if self.tools else RESULT)

    @property
    def last_roles(self) -> tuple[int, ...]:
        """The roles of the messages that the model can answer."""
        return (USER, RESULT) if self.tools else (USER,)

    def in_order(
        self, preamble: Rows, definitions: Rows, turns: Rows, last_user: Any
    ) -> list[Rows]:
        """Return the runs of rows in the order of writing. `turns[last_user]` is the user's last.

        `last_user` is negative, so it holds when old turns are dropped. The rows are lists at bake
        time, and arrays in a graph.
        """
        heads = [(preamble, self.moves_preamble)]
        if self.tools:
            at = 0 if self.tools.definitions_first else 1
            heads.insert(at, (definitions, self.tools.moves_definitions))
        runs = [rows for rows, moves in heads if not moves]
        if any(moves for _, moves in heads):
            runs.append(turns[:last_user])
            runs += [rows for rows, moves in heads if moves]
            turns = turns[last_user:]
        runs.append(turns)
        return runs

    def order(self, roles: Sequence[int]) -> list[int]:
        """Return the rows of a conversation in the order in which they are written."""
        rows, has_preamble, first_turn = (
            list(range(len(roles))),
            roles[0] == SYSTEM,
            _first_turn(roles),
        )
        is_lost = self.tools and self.tools.loses_preamble and roles[-1] != USER
        preamble = [] if is_lost else rows[:has_preamble]
        last_user = -1 - roles[::-1].index(USER)
        runs = self.in_order(preamble, rows[has_preamble:first_turn], rows[first_turn:], last_user)
        return [row for run in runs for row in run]

    def places(self, roles: Sequence[int]) -> list[Place[int]]:
        """Return the place of each message in that order, and then the place of the end."""
        has_preamble, has_tools, rows = roles[0] == SYSTEM, DEFINITION in roles, self.order(roles)
        kinds = [PREAMBLE if has_preamble and row == 0 else roles[row] for row in rows]
        neighbours = zip([EDGE, *kinds], [*kinds, EDGE], [None, *rows], [*rows, None], strict=True)
        first, last = _first_turn(roles), len(roles) - 1
        return [
            Place(previous_kind, kind, has_preamble, previous_row == first, row == last, has_tools)
            for previous_kind, kind, previous_row, row in neighbours
        ]

    def least_trim(self, kind: int) -> Trim:
        """Return what every place trims from at least one end of a part of this kind."""
        markups = [markup for place, markup in self.markup.items() if place.kind == kind]
        return min((max(it.trims_start, it.trims_end) for it in markups), default=Trim.NOTHING)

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


def _first_turn(roles: Sequence[int]) -> int:
    """Return the row of the first turn, which follows any preamble and the definitions."""
    return (roles[0] == SYSTEM) + roles.count(DEFINITION)
