"""Compiling a chat template for conversations of any length, as `--with messages` needs.

The template is rendered on every short order of roles, with placeholders for the messages. Each
rendering fills in the slots of a `Layout`, or must agree with those that are filled in already. An
order that the template rejects, or that does not agree, loses its slots, so the graph refuses it.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from jinja2 import TemplateError

from onnxbake.builders.tokenizers.chat.searches import (
    SearchingBranches,
    any_message,
    find_messages,
)
from onnxbake.builders.tokenizers.chat.source import Messages, SourceChat
from onnxbake.builders.tokenizers.chat.unknowns import NEWLINES, MessageUseError, any_spaces
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.tasks.generate.layout import (
    ASSISTANT,
    ROLES,
    SYSTEM,
    USER,
    Guard,
    Layout,
    Place,
    Reasoning,
    Slot,
)

NO_MESSAGES = "bake without --with messages, and render conversations yourself"
"""The cure that every refusal of a template for conversations offers."""

_MAX_TURNS = 4
"""Orders of up to this many turns have every `Place` that there is."""

_EXCHANGE = (USER, ASSISTANT, USER)
_TWO_EXCHANGES = (USER, ASSISTANT, *_EXCHANGE)
_BLANKS = ("", "\n", NEWLINES + any_spaces() + NEWLINES)


class _NotHeld(Exception):
    """A layout cannot write some conversation as the template does. The text says why."""


def read_layout(chat: SourceChat) -> Layout:
    """The template's layout. It takes at least the conversations that alternate, from the user."""
    try:
        for end in _reasoning_ends(chat):
            with suppress(_NotHeld):
                return _Compiler(chat, end).compile()
        return _Compiler(chat).compile()
    except _NotHeld as error:
        raise BakeError(f"in a conversation, the chat template {error}: {NO_MESSAGES}") from error


def as_messages(roles: Sequence[int], texts: Sequence[str]) -> Messages:
    return [{"role": ROLES[role], "content": text} for role, text in zip(roles, texts, strict=True)]


def alternating(exchanges: int) -> tuple[int, ...]:
    """The roles of this many questions with their answers, and of one more question."""
    return (*(USER, ASSISTANT) * exchanges, USER)


def _reasoning_ends(chat: SourceChat) -> list[str]:
    """The texts that the template looks for in an answer, of which one may end its reasoning."""
    compiler = _Compiler(chat)
    compiler.render(_TWO_EXCHANGES)
    guards = [guard for guard in compiler.guards if guard[:2] == (ASSISTANT, "holds")]
    # The graph takes the last occurrence, which is also `str.split`'s if no two can overlap.
    return [guard.text for guard in guards if guard.text[0] not in guard.text[1:]]


class _Compiler:
    """Compiles a template that drops answers up to `reasoning_end`, if that is given."""

    def __init__(self, chat: SourceChat, reasoning_end: str | None = None) -> None:
        self._chat = chat
        self._reasoning_end = reasoning_end
        self._branches = SearchingBranches(chat.tokenizer, reasoning_end)
        self._rejections: list[str] = []

    @property
    def guards(self) -> list[Guard]:
        return sorted(self._branches.guards)

    def compile(self) -> Layout:
        layout = Layout({}, self._moves_opening(), self._reasoning())
        for exchanges in range(_MAX_TURNS):
            layout = self._extended(layout, alternating(exchanges))
        with_opening = [(SYSTEM, *alternating(exchanges)) for exchanges in range(_MAX_TURNS)]
        layout = self._with_orders(layout, with_opening)
        takes_opening = all(map(layout.takes, with_opening))
        layout = self._with_orders(layout, _all_orders(takes_opening))
        if self._rejections:
            problem = f"the chat template rejects some conversations ({self._rejections[0]:.300})"
            warnings.warn(f"{problem}, and the bundle will answer them", stacklevel=2)
        return replace(layout, guards=self.guards)

    def render(self, roles: Sequence[int], texts: Sequence[str] | None = None) -> str:
        """What the template writes for these messages, which are placeholders by default."""
        messages = self._chat.conversation(as_messages(roles, texts or _placeholders(roles)))
        try:
            rendering = self._branches.render(messages, **self._chat.variables)
        except MessageUseError as error:
            raise _NotHeld(f"{error}, which a bundle cannot") from error
        except Exception as error:  # A template may raise anything.
            raise _NotHeld(f"fails ({one_line(error)})") from error
        self._rejections += rendering.rejections
        return rendering.text

    def _moves_opening(self) -> bool:
        with suppress(_NotHeld):
            written, _ = find_messages(self.render((SYSTEM, *_EXCHANGE)))
            return [each.number for each in written] == [1, 2, 0, 3]
        return False

    def _reasoning(self) -> Reasoning | None:
        if (end := self._reasoning_end) is None:
            return None
        # The placeholders 5 and 6 are the reasoning of the first and the last answer.
        texts = _placeholders(_TWO_EXCHANGES)
        texts[1], texts[3] = any_message(5) + end + texts[1], any_message(6) + end + texts[3]
        written, _ = find_messages(self.render(_TWO_EXCHANGES, texts))
        numbers = [each.number for each in written]
        if numbers not in ([0, 1, 2, 3, 4], [0, 1, 2, 6, 3, 4]):
            raise _NotHeld(f"does not drop an answer up to {end}")
        return Reasoning(end, written[1].trims_start, written[1].trims_end, 6 in numbers)

    def _with_orders(self, layout: Layout, orders: Sequence[Sequence[int]]) -> Layout:
        """Add the orders that can be held. The others lose their places that `layout` lacks."""
        settled = set(layout.slots)
        refused: set[Place] = set()

        def new_places(roles: Sequence[int]) -> set[Place]:
            return set(layout.places(roles)) - settled

        # The orders with the fewest new places come first, so that few places share the blame.
        for roles in sorted(orders, key=lambda roles: len(new_places(roles))):
            if new_places(roles) and not new_places(roles) & refused:
                try:
                    layout = self._extended(layout, roles)
                except _NotHeld as error:
                    # A place that worked in another order is blamed only if all of them did.
                    refused |= new_places(roles) - set(layout.slots) or new_places(roles)
                    _warn_of_refusal(roles, error)
        slots = {place: slot for place, slot in layout.slots.items() if place not in refused}
        return replace(layout, slots=slots)

    def _extended(self, layout: Layout, roles: Sequence[int]) -> Layout:
        """The layout with the slots of one more order of roles."""
        texts, rendering = _placeholders(roles), self.render(roles)
        written, end = find_messages(rendering)
        if [each.number for each in written] != layout.order(roles):
            raise _NotHeld("does not write each message once and in order")
        slots = [Slot(each.before, each.trims_start, each.trims_end) for each in written]
        found = dict(zip(layout.places(roles), [*slots, Slot(end)], strict=True))
        layout = replace(layout, slots=found | dict(layout.slots))
        if not _agrees(layout, roles, texts, rendering):
            raise _NotHeld("writes a turn in a way that depends on more than the turn before it")

        for role in set(roles):
            guard = Guard(role, "is blank")
            if guard not in self.guards and not self._holds(layout, roles, role, _BLANKS):
                self._branches.guards.add(guard)
        answers = list(self._answers_with_reasoning()) if ASSISTANT in roles else []
        if not self._holds(layout, roles, ASSISTANT, answers):
            raise _NotHeld("keeps the reasoning of some answers")
        return layout

    def _answers_with_reasoning(self) -> Iterator[str]:
        """Each form that an answer with reasoning can have, made of placeholders."""
        if (end := self._reasoning_end) is not None:
            thought, answer = any_message(100), any_message(101)
            yield from (thought + end + answer, end + answer, end + thought + end + answer)
            if Guard(ASSISTANT, "is blank") not in self.guards:
                yield from (thought + end + blank for blank in _BLANKS)

    def _holds(
        self, layout: Layout, roles: Sequence[int], role: int, contents: Sequence[str]
    ) -> bool:
        """Whether the layout is also right if all messages of `role` are any of the `contents`."""
        for content in contents:
            texts = [content if r == role else any_message(row) for row, r in enumerate(roles)]
            try:
                if not _agrees(layout, roles, texts, self.render(roles, texts)):
                    return False
            except _NotHeld:
                return False
        return True


def _all_orders(with_opening: bool) -> list[Sequence[int]]:
    """Every order of up to `_MAX_TURNS` turns that ends with the user."""
    starts = (itertools.product(range(len(ROLES)), repeat=n) for n in range(_MAX_TURNS))
    turns = [(*start, USER) for start in itertools.chain(*starts)]
    opened: list[Sequence[int]] = [(SYSTEM, *roles) for roles in turns if with_opening]
    return [*(roles for roles in turns if roles[0] != SYSTEM), *opened]


def _placeholders(roles: Sequence[int]) -> list[str]:
    return [any_message(row) for row in range(len(roles))]


def _agrees(layout: Layout, roles: Sequence[int], texts: Sequence[str], rendering: str) -> bool:
    real_texts = [text.replace(NEWLINES, "\n") for text in texts]
    return layout.render(roles, real_texts) == rendering.replace(NEWLINES, "\n")


def _warn_of_refusal(roles: Sequence[int], error: _NotHeld) -> None:
    """Warn if system messages are lost, unless the template itself rejects them."""
    is_usual = tuple(roles) == (SYSTEM, *alternating(len(roles) // 2 - 1))
    if is_usual and type(error.__cause__) is not TemplateError:
        problem = f"with a system message, the chat template {error}"
        warnings.warn(f"{problem}, so the bundle will refuse such conversations", stacklevel=2)
