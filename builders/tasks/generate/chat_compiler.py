"""Compiles a chat template to a table, by rendering it with placeholders for the messages.

The text between the placeholders of a rendering is the markup of each `Place` in that sequence of
roles. Every bake compiles the sequence that is one message of the user. `--with messages` extends
that table with every short sequence, and checks that they agree wherever they share a place. The
graph refuses a conversation that has a place with no markup. So if the template rejects a sequence,
or writes it in a way that contradicts the table, one of its places is left out.

A template may also search a message for a fixed text, or treat a blank one differently. The table
then holds what it writes for other messages, and a `Guard` has the graph refuse those.
`builders/tokenizers/chat/` has the placeholders, and the sandbox that notices such searches.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from jinja2 import TemplateError

from onnxbake.builders.tokenizers.chat.placeholders import (
    NEWLINES,
    any_spaces,
    any_text,
    find_messages,
)
from onnxbake.builders.tokenizers.chat.searches import SearchingBranches
from onnxbake.builders.tokenizers.chat.source import Messages, SourceChat
from onnxbake.builders.tokenizers.chat.tools import as_messages
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError
from onnxbake.errors import BakeError, one_line, warn
from onnxbake.graphs.tasks.generate.chat.template import (
    ASSISTANT,
    RESULT,
    SYSTEM,
    USER,
    CompiledTemplate,
    Guard,
    Place,
    Reasoning,
    Trim,
)

NO_MESSAGES = "bake without --with messages, and render conversations yourself"
"""The cure that every refusal of a template for conversations offers."""

_MAX_TURNS = 4
"""The sequences of up to this many turns have every `Place` that there is."""

_LONG = 511
"""The exchanges of the one long conversation that is tried."""

_BLANKS = ("", "\n", any_spaces())
"""The three kinds of blank message, which a template may tell apart by how it trims."""


Sequences: TypeAlias = Sequence[Sequence[int]]
"""Sequences of roles."""


class Mismatch(Exception):
    """The table cannot write some conversation as the template does. The text says why."""


def compile_one_turn(chat: SourceChat) -> CompiledTemplate:
    """Return the table for a lone prompt. The template must not depend on what the message says."""
    table = _with_markup(CompiledTemplate({}), [USER], chat.render(any_text(0)))
    place, _ = table.places([USER])
    markup = table.markup[place]
    if markup.trims_start == Trim.NOTHING and chat.render("") != table.render([USER], [""]):
        # An empty message also loses the white space before it, so that is the markup's `gap`.
        # Llama 2 writes "<</SYS>>\n\nHello [/INST]", but "<</SYS>> [/INST]" for no text.
        before = markup.before.rstrip()
        markup = markup._replace(before=before, gap=markup.before.removeprefix(before))
    return replace(table, markup={**table.markup, place: markup})


def compile_conversations(chat: SourceChat, one_turn: CompiledTemplate) -> CompiledTemplate:
    """Extend the table to conversations. It takes at least those that alternate, from the user."""
    try:
        table = _extend(chat, one_turn)
    except Mismatch as error:
        raise BakeError(f"in a conversation, the chat template {error}: {NO_MESSAGES}") from error
    # Short sequences would not show that a template keeps only the last ten turns, for example.
    for roles in filter(table.takes, (alternating(_LONG), alternating(_LONG, has_preamble=True))):
        texts = [f"Message {row}" for row in range(len(roles))]
        if render_conversation(chat, roles, texts) != table.render(roles, texts):
            problem = "the chat template writes a long conversation differently from a short one"
            raise BakeError(f"{problem}, which a bundle cannot: {NO_MESSAGES}")
    warn_of_guarded_answers(table.guards)
    return table


def warn_of_guarded_answers(guards: Iterable[Guard]) -> None:
    """Warn of each guard on answers, since the model writes those and the caller does not."""
    for guard in guards:
        if guard.role == ASSISTANT:
            answer = f"an answer that {guard.test} {guard.text and repr(guard.text)}".rstrip()
            problem = f"the chat template has a special case for {answer}, which a bundle refuses"
            warn(f"{problem}: edit such an answer before the next turn")


def render_conversation(
    chat: SourceChat, roles: Sequence[int], texts: Sequence[str], cure: str = NO_MESSAGES
) -> str:
    """Return what the real template writes. A failure becomes a `BakeError`."""
    try:
        return chat.render(as_messages(roles, texts))
    except Exception as error:  # A template may raise anything.
        problem = f"the chat template fails on {len(roles)} messages ({one_line(error)})"
        raise BakeError(f"{problem}: {cure}") from error


def alternating(exchanges: int, has_preamble: bool = False) -> tuple[int, ...]:
    """Return the roles of this many questions with their answers, and of one more question."""
    return (*[SYSTEM] * has_preamble, *(USER, ASSISTANT) * exchanges, USER)


def _with_markup(table: CompiledTemplate, roles: Sequence[int], rendering: str) -> CompiledTemplate:
    """Add the markup that a rendering of placeholders shows, for the places that have none yet."""
    rows, markups = find_messages(rendering)
    if rows != table.order(roles):
        raise Mismatch("does not write each message once and in order")
    found = dict(zip(table.places(roles), markups, strict=True))
    return replace(table, markup={**found, **table.markup})


def _extend(chat: SourceChat, one_turn: CompiledTemplate) -> CompiledTemplate:
    """Extend the table, and find out whether the template drops the reasoning of answers.

    A template that does so searches each answer for the end of its reasoning, such as `</think>`.
    So each text that it searches an answer for is tried as that end.
    """
    survey = Compiler(chat)
    survey.render(alternating(2))  # Rendering is what finds the guards.
    for role, test, end in survey.guards:
        # Where two occurrences overlap, as "==" in "===", the graph and `str.split` would differ.
        cannot_overlap = end[:1] not in end[1:]
        if (role, test) == (ASSISTANT, "holds") and cannot_overlap:
            with suppress(Mismatch):
                return Compiler(chat, end).extend(one_turn)
    return Compiler(chat).extend(one_turn)


class Compiler:
    """Compiles a template that drops each answer up to `reasoning_end`, if that is given."""

    def __init__(self, chat: SourceChat, reasoning_end: str | None = None) -> None:
        self._chat = chat
        self._reasoning_end = reasoning_end
        self._branches = SearchingBranches(chat.tokenizer, [reasoning_end] if reasoning_end else [])
        self._rejections: list[str] = []

    @property
    def guards(self) -> list[Guard]:
        """The special cases that the renderings so far have met."""
        return sorted(self._branches.guards)

    def extend(self, table: CompiledTemplate) -> CompiledTemplate:
        """Add the sequences that alternate, which must fit, and then any others that do."""
        table = replace(table, moves_preamble=self._moves_preamble(), reasoning=self._reasoning())
        usual = [alternating(exchanges) for exchanges in range(_MAX_TURNS)]
        return self.add_all(table, usual, all_sequences())

    def add_all(
        self, table: CompiledTemplate, usual: Sequences, others: Sequences
    ) -> CompiledTemplate:
        """Add the `usual` sequences, which must fit, and those of the `others` that do.

        Each is also tried after a preamble, unless the usual ones do not fit there.
        """
        for roles in usual:
            table = self._add(table, roles)
        with_preamble = [(SYSTEM, *roles) for roles in usual]
        table = self._add_those_that_fit(table, with_preamble)
        without = [roles for roles in others if roles[0] != SYSTEM]
        takes_preamble = all(map(table.takes, with_preamble))
        after_preamble = [(SYSTEM, *roles) for roles in others if takes_preamble]
        table = self._add_those_that_fit(table, [*without, *after_preamble])
        if self._rejections:
            problem = f"the chat template rejects some conversations ({self._rejections[0]:.300})"
            warn(f"{problem}, and the bundle will answer them")
        return replace(table, guards=self.guards)

    def render(self, roles: Sequence[int], texts: Sequence[str] | None = None) -> str:
        """Return what the template writes for these messages, which are placeholders by default."""
        return self._render(self._chat, as_messages(roles, texts or placeholders(roles)))

    def _render(self, chat: SourceChat, messages: Messages) -> str:
        messages = chat.conversation(messages)
        try:
            rendering = self._branches.render(messages, **chat.template_variables())
        except MessageUseError as error:
            raise Mismatch(f"{error}, which a bundle cannot") from error
        except Exception as error:  # A template may raise anything.
            raise Mismatch(f"fails ({one_line(error)})") from error
        self._rejections += rendering.rejections
        return rendering.text

    def _moves_preamble(self) -> bool:
        roles = alternating(1, has_preamble=True)
        with suppress(Mismatch):
            rows, _ = find_messages(self.render(roles))
            return rows == CompiledTemplate({}, moves_preamble=True).order(roles)
        return False

    def _reasoning(self) -> Reasoning | None:
        """Render two answers that have reasoning, and see what is left of them."""
        if (end := self._reasoning_end) is None:
            return None
        roles = (USER, ASSISTANT, USER, ASSISTANT, USER)
        first_answer, last_answer = 1, 3
        first_thought, last_thought = len(roles), len(roles) + 1  # No row has these numbers.
        texts = placeholders(roles)
        texts[first_answer] = any_text(first_thought) + end + texts[first_answer]
        texts[last_answer] = any_text(last_thought) + end + texts[last_answer]
        numbers, markups = find_messages(self.render(roles, texts))

        expected = list(range(len(roles)))
        if spares_last := last_thought in numbers:
            expected.insert(last_answer, last_thought)
        if numbers != expected:
            raise Mismatch(f"does not drop an answer up to {end}")
        rest = markups[first_answer]
        return Reasoning(end, rest.trims_start, rest.trims_end, spares_last)

    def _add_those_that_fit(
        self, table: CompiledTemplate, sequences: Sequences
    ) -> CompiledTemplate:
        """Add each sequence of roles that the table can represent, and have it refuse the others.

        The graph refuses a sequence only if one of its places has no markup. So each one that does
        not fit must lose a place, though never one that the table had before this call.
        """
        kept = set(table.markup)
        removed: set[Place[int]] = set()

        def new_places(roles: Sequence[int]) -> set[Place[int]]:
            return set(table.places(roles)) - kept

        # Sequences with few new places come first, so that a failure removes as few as it can.
        for roles in sorted(sequences, key=lambda roles: len(new_places(roles))):
            places = new_places(roles)
            if places and places.isdisjoint(removed):
                try:
                    table = self._add(table, roles)
                except Mismatch as error:
                    unused = places - set(table.markup)  # Losing these harms no other sequence.
                    removed |= unused or places
                    _warn_if_preamble_is_lost(roles, error)
        markup = {place: it for place, it in table.markup.items() if place not in removed}
        return replace(table, markup=markup)

    def _add(self, table: CompiledTemplate, roles: Sequence[int]) -> CompiledTemplate:
        """Add one sequence of roles, and check the table on it, also with answers that reason.

        If the table is wrong only for blank messages of some role, those get a guard.
        """
        rendering = self.render(roles)
        table = _with_markup(table, roles, rendering)
        if not _writes(table, roles, placeholders(roles), rendering):
            raise Mismatch("writes a turn in a way that depends on more than the turn before it")
        for role in {SYSTEM, USER, ASSISTANT, RESULT}.intersection(roles):
            guard = Guard(role, "is blank")
            if guard not in self.guards and not self._agrees(table, roles, role, _BLANKS):
                self._branches.guards.add(guard)
        answers = list(self._answers_with_reasoning()) if ASSISTANT in roles else []
        if not self._agrees(table, roles, ASSISTANT, answers):
            raise Mismatch("keeps the reasoning of some answers")
        return table

    def _answers_with_reasoning(self) -> Iterator[str]:
        """Yield each form that an answer with reasoning can have, made of placeholders."""
        if (end := self._reasoning_end) is not None:
            thought, answer = any_text(100), any_text(101)  # No row has these numbers.
            yield from (thought + end + answer, end + answer, end + thought + end + answer)
            if Guard(ASSISTANT, "is blank") not in self.guards:
                yield from (thought + end + blank for blank in _BLANKS)

    def _agrees(
        self, table: CompiledTemplate, roles: Sequence[int], role: int, contents: Sequence[str]
    ) -> bool:
        """Return whether the table is right when the messages of `role` are each of `contents`."""
        for content in contents:
            texts = [content if r == role else any_text(row) for row, r in enumerate(roles)]
            try:
                if not _writes(table, roles, texts, self.render(roles, texts)):
                    return False
            except Mismatch:
                return False
        return True


def all_sequences() -> Sequences:
    """Return every sequence of up to `_MAX_TURNS` turns that ends with the user's."""
    return [
        (*roles, USER)
        for count in range(_MAX_TURNS)
        for roles in itertools.product((SYSTEM, USER, ASSISTANT), repeat=count)
    ]


def placeholders(roles: Sequence[int]) -> list[str]:
    return [any_text(row) for row in range(len(roles))]


def _writes(
    table: CompiledTemplate, roles: Sequence[int], texts: Sequence[str], rendering: str
) -> bool:
    """Return whether the table gives this rendering.

    The table trims real line breaks, so those replace the placeholders' `NEWLINES` on both sides.
    """
    real_texts = [text.replace(NEWLINES, "\n") for text in texts]
    return table.render(roles, real_texts) == rendering.replace(NEWLINES, "\n")


def _warn_if_preamble_is_lost(roles: Sequence[int], error: Mismatch) -> None:
    """Warn of a usual conversation with a system message, unless the template itself rejects it."""
    is_usual = tuple(roles) == alternating(len(roles) // 2 - 1, has_preamble=True)
    if is_usual and type(error.__cause__) is not TemplateError:
        problem = f"with a system message, the chat template {error}"
        warn(f"{problem}, so the bundle will refuse such conversations")
