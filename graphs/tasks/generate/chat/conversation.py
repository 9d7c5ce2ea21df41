"""The input `role`: its checks, the places that it gives, and the dropping of old turns."""

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import partial

import numpy as np

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    isin,
    maximum,
    pad,
    previous,
    scalar,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import histogram, last_true, next_true
from onnxbake.graphs.tasks.generate.chat.messages import Messages
from onnxbake.graphs.tasks.generate.chat.parts import split_into_parts
from onnxbake.graphs.tasks.generate.chat.template import (
    EDGE,
    PLACE_COUNT,
    PREAMBLE,
    ROLES,
    SYSTEM,
    USER,
    CompiledTemplate,
    Guard,
    Place,
    Reasoning,
    Trim,
)
from onnxbake.graphs.tasks.generate.chat.writing import Written, write
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.protocol import Encoding

SPECIAL_CASE = "the chat template has a special case for any"
"""How the error starts with which a guard refuses a message."""

UNKNOWN_ORDER = "this bundle's chat template does not take this order of roles"
"""How the error starts for a conversation that has a place with no markup."""

_DONE = -1
"""Stands for the first turn of the next attempt, when no further attempt is to be made."""


class Conversation:
    """The `roles` of a call's prompts: those of the input `role`, or else the user's alone.

    `row_count` is the number of rows in `text`, and `templated` the caller's `apply_template`.
    `tools` is that input, if the bundle has it.
    """

    def __init__(
        self,
        template: CompiledTemplate,
        role: Array,
        tools: Array | None,
        row_count: Array,
        templated: Array,
    ) -> None:
        self._template, self._tools, self._templated = template, tools, templated
        self.is_given = role.size() > 0
        lone_roles = table([USER])
        self.roles = cond(self.is_given, lambda: self._checked(role, row_count), lambda: lone_roles)
        self._has_preamble = (self.roles[:1] == SYSTEM).astype(INT64)  # [1]

    def encode(
        self, tokenizer: GraphTokenizer, messages: Messages, max_length: Array, cuts_left: bool
    ) -> tuple[Array, Array]:
        """Return the ids [prompts, length], and whether a conversation had to be shortened.

        One that is over `max_length` loses its oldest turns, and then a part of its last message.
        """
        data = cond(self.is_given, lambda: self._checked_data(messages), lambda: messages.data)
        messages = replace(messages, data=data)
        first_turn = self._has_preamble[0]
        if self._tools is not None:
            messages = self._as_parts(messages, self._tools)
            first_turn = first_turn + self._tools.size(0)
        roles = messages.roles  # With tools, these are the kinds of the parts.

        def attempt(first_turn: Array, was_too_long: Array, _: Array) -> list[Array]:
            """Tokenize the turns from the row `first_turn` on, and choose the next attempt's."""
            rows, indices = self._arrange(roles, first_turn)
            written = write(self._template, messages.take(rows), indices, self._templated)
            tokens = tokenizer.encode_with_offsets(written.rows, "text", written.is_message)
            excess = tokens.ids.size(1) - max_length

            def shorten() -> tuple[Array, Array]:
                tokens_before = scatter(roles * 0, rows, _tokens_before(written, tokens))
                later_turn = _later_turn(roles, first_turn, tokens_before, excess)
                cut = partial(_cut_last_text, written, tokens, excess, cuts_left, self._tools)
                return later_turn, cond(later_turn == _DONE, cut, lambda: tokens.ids)

            is_too_long = self.is_given & (excess > 0)
            next_turn, ids = cond(is_too_long, shorten, lambda: (scalar(_DONE), tokens.ids))
            return [next_turn, was_too_long | is_too_long, ids]

        # The first attempt has all the turns, and is the only one if they fit.
        state = [first_turn, scalar(False), full([0, 0], 0)]
        _, was_too_long, ids = while_loop(lambda turn, *_: turn != _DONE, attempt, state)
        return ids, was_too_long

    def _checked(self, roles: Array, row_count: Array) -> Array:
        message = "role must have one value for each row of text, or none"
        roles = require(roles, roles.size() == row_count, message)
        message = f"a conversation must have at most {limits.MESSAGES} messages"
        roles = require(roles, roles.size() <= limits.MESSAGES, f"{message}: leave out its oldest")
        message = "role needs the chat template: give apply_template=1, or leave role empty"
        roles = require(roles, self._templated, message)
        known, last_roles = self._template.roles, self._template.last_roles
        in_range = ((roles >= 0) & (roles < len(known))).all()
        cure = "" if self._template.tools else ", or for 3 and 4, bake --with tools"
        roles = require(roles, in_range, f"role must be {_listed(known)}{cure}")
        reason = "as the model writes the answer to that message"
        message = f"the last role must be {_listed(last_roles)}, {reason}"
        roles = require(roles, isin(roles[-1], table(last_roles)), message)
        if self._template.takes([SYSTEM, USER]):
            return roles
        message = "this bundle's chat template takes no system message: put it in the user's first"
        return require(roles, roles[0] != SYSTEM, message)

    def _checked_data(self, messages: Messages) -> Array:
        """Return `messages.data`, if every message is valid UTF-8 and passes the guards."""
        data = after(messages.data, messages.is_space)
        for guard in self._template.guards:
            is_refused = _meets(guard, messages, self._template.reasoning) & (
                self.roles == guard.role
            )
            data = require(data, ~is_refused.any(), _refusal(guard))
        return data

    def _as_parts(self, messages: Messages, tools: Array) -> Messages:
        """Split a conversation into its parts. Separate prompts stay as they are."""
        message = "tools needs a conversation: give messages, or in a raw call give role too"
        is_given = require(self.is_given, self.is_given | (tools.size(0) == 0), message)

        def arrays(parts: Messages) -> list[Array]:
            return [getattr(parts, field.name) for field in fields(parts)]

        split = partial(split_into_parts, self._template, messages, tools)
        return Messages(*cond(is_given, lambda: arrays(split()), lambda: arrays(messages)))

    def _arrange(self, roles: Array, first_turn: Array) -> tuple[Array, Array]:
        """Do what `CompiledTemplate.order` and `indices` do, without the turns before `first_turn`.

        Returns the rows in the order in which they are written, and the indices of their places.
        """
        template, has_preamble = self._template, self._has_preamble
        preamble, turns = arange(has_preamble[0]), arange(roles.size())[first_turn:]
        definitions, has_tools, last_user = table([]), scalar(0), scalar(-1)
        if template.tools and self._tools is not None:
            definitions = arange(self._tools.size(0)) + has_preamble
            has_tools = (definitions.size() > 0).astype(INT64)
            last_user = last_true(roles == USER)[-1] - roles.size()
            if template.tools.loses_preamble:
                preamble = preamble[: (last_user == -1).astype(INT64)]
        rows = concat(template.in_order(preamble, definitions, turns, last_user))
        kinds = pad(where(rows < has_preamble, PREAMBLE, roles[rows]), 0, 1, EDGE)
        place = Place(
            previous_kind=previous(kinds, EDGE),
            kind=kinds,
            has_preamble=has_preamble,
            follows_first_turn=pad((rows == first_turn).astype(INT64), 1, 0, 0),
            is_last_turn=pad((rows == turns[-1]).astype(INT64), 0, 1, 0),
            has_tools=has_tools,
        )
        missing = len(template.markup)
        index_by_number = np.full(PLACE_COUNT, missing)
        index_by_number[[known.number() for known in template.markup]] = range(missing)
        indices = table(index_by_number)[place.number()]
        cure = "after any system message, start with the user and alternate with the assistant"
        return rows, require(indices, indices.max() < missing, f"{UNKNOWN_ORDER}: {cure}")


def _later_turn(roles: Array, first_turn: Array, tokens_before: Array, excess: Array) -> Array:
    """Return the user's turn to start at to lose `excess` tokens, or `_DONE` if none is left.

    `tokens_before` [rows] counts the prompt's tokens before each message. That only estimates
    what dropping turns saves, since a template may write the first turn differently. So this
    keeps one exchange more than seems to fit, and a further attempt drops that if it must.
    """
    rows = arange(roles.size())
    candidates = rows[(roles == USER) & (rows > first_turn)]
    saved = tokens_before[candidates] - tokens_before[first_turn]
    return pad(candidates, 0, 1, _DONE)[maximum((saved < excess).sum() - 1, 0)]


def _tokens_before(written: Written, tokens: Encoding) -> Array:
    """Return how many tokens of one prompt start before each message, in the written order."""
    tokens_at = histogram(tokens.starts[0], written.is_last_text.size())  # [characters]
    return tokens_at.cumsum(exclusive=True)[written.starts]


def _cut_last_text(
    written: Written, tokens: Encoding, excess: Array, cuts_left: bool, tools: Array | None
) -> Array:
    """Remove `excess` tokens of one prompt, among those that lie wholly in its last text."""
    may_cut = written.is_last_text[tokens.starts[0]] & written.is_last_text[tokens.ends[0] - 1]
    message = "max_input_length must leave room for the template and the system message"
    if tools is not None:
        message += ", the tools, and all from the user's last message up to the last result"
    excess = require(excess, excess <= may_cut.sum(), message)
    position = may_cut.cumsum(exclusive=True)
    is_cut = position < excess if cuts_left else position >= may_cut.sum() - excess
    return tokens.ids[:, ~(may_cut & is_cut)]


def _meets(guard: Guard, messages: Messages, reasoning: Reasoning | None) -> Array:
    """Return which messages meet the guard's test, whatever their role.

    An answer that has nothing after its reasoning is blank too, so the bake does not try those.
    """
    if reasoning and guard.test == "is blank":
        messages, _ = messages.without_reasoning(reasoning)
    trimmed = messages.trimmed(Trim.SPACES)
    if guard.test == "is blank":
        return trimmed.starts >= trimmed.ends
    occurs = messages.occurrences(guard.text)
    if guard.test == "holds":
        return next_true(occurs)[messages.starts] < messages.ends
    if guard.test == "starts with":
        return occurs[trimmed.starts]
    return occurs[maximum(trimmed.ends - len(guard.text.encode()), 0)]


def _refusal(guard: Guard) -> str:
    # A wrapper reads a check's message up to the first closing bracket.
    shown = repr(guard.text).replace("]", r"\x5d") if guard.text else ""
    which = f"{ROLES[guard.role]} message that {guard.test} {shown}".rstrip()
    return (
        f"{SPECIAL_CASE} {which}, and a bundle does not: change"
        " the message, or render the conversation yourself and give apply_template=0"
    )


def _listed(roles: Iterable[int]) -> str:
    """Return a text such as "0 (system), 1 (user) or 2 (assistant)"."""
    return " or ".join(", ".join(f"{role} ({ROLES[role]})" for role in roles).rsplit(", ", 1))
