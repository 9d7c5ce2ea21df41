"""Turns a conversation into the ids that the model reads: template, tokenize, drop old turns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    pad,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import histogram, repeat
from onnxbake.graphs.tasks.generate.layout import (
    ASSISTANT,
    EDGE,
    OPENING,
    PLACES,
    SYSTEM,
    USER,
    Layout,
)
from onnxbake.graphs.tasks.generate.messages import Messages, read_messages
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Texts
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.stream import Spans, code_points

_DONE = -1


class _Prompt(NamedTuple):
    """A conversation as the template writes it."""

    codes: Array
    is_message: Array
    """A mask of the `codes` that came from a message, and not from the template."""

    starts: Array
    """For each row, where it starts in `codes`. That is 0 for a row that was dropped."""

    last_text: Spans
    """The range of `codes` that has the caller's own text of the last message, as scalars."""


@dataclass(frozen=True)
class ConversationPrompter:
    """Builds the one prompt of a call that gives `role`."""

    tokenizer: GraphTokenizer
    layout: Layout
    prefix: str
    """The text to put before each of the user's messages."""

    truncates_left: bool
    """Whether the tokenizer's `truncation_side` is "left"."""

    def __call__(self, texts: Texts, roles: Array, max_length: Array) -> tuple[Array, Array]:
        """Return the ids [1, length], and whether anything was dropped or cut [1].

        `roles` has a value for each of the texts, of which there is at least one.
        """
        roles = self._checked(after(roles, max_length))
        messages = read_messages(texts, roles, self.prefix, self.layout)
        first_turn = (roles[0] == SYSTEM).astype(INT64)

        def attempt(first_kept: Array, *_: Array) -> list[Array]:
            prompt = self._write(messages, first_kept)
            row = utf8.encode(pad(prompt.codes, 1, 1, utf8.ROW))
            encoding = self.tokenizer.encode_with_offsets(row, "text", prompt.is_message[None])
            ids, starts, ends = encoding.ids[0], encoding.starts[0], encoding.ends[0]
            may_cut = (starts >= prompt.last_text.starts) & (ends <= prompt.last_text.ends)
            tokens_before = histogram(starts, prompt.codes.size() + 1).cumsum(exclusive=True)
            excess = ids.size() - max_length
            next_first = _next_attempt(roles, first_kept, tokens_before[prompt.starts], excess)
            return [next_first, first_kept, ids, may_cut]

        # The first attempt has all the turns, and is the only one if they fit.
        state = [first_turn, first_turn, full([0], 0), full([0], False)]
        _, first_kept, ids, may_cut = while_loop(lambda first, *_: first != _DONE, attempt, state)
        truncated = (first_kept > first_turn) | (ids.size() > max_length)
        return self._cut(ids, may_cut, max_length)[None], truncated[None]

    def _checked(self, roles: Array) -> Array:
        in_range = ((roles >= SYSTEM) & (roles <= ASSISTANT)).all()
        roles = require(roles, in_range, "role must be 0 (system), 1 (user) or 2 (assistant)")
        message = "the last role must be 1 (user), as the model writes the answer to that message"
        roles = require(roles, roles[-1] == USER, message)
        if self.layout.takes([SYSTEM, USER]):
            return roles
        message = "this bundle's chat template takes no system message: put it in the user's first"
        return require(roles, roles[0] != SYSTEM, message)

    def _write(self, messages: Messages, first_kept: Array) -> _Prompt:
        """Do what `Layout.render` does, without the turns before the row `first_kept`."""
        count = messages.roles.size()
        rows, slots = self._arrange(messages.roles, first_kept)
        texts, trims_start, trims_end = zip(*self.layout.slots.values(), strict=True)
        starts = messages.starts[table(trims_start)[slots[:-1]] * count + rows]
        ends = messages.ends[table(trims_end)[slots[:-1]] * count + rows]
        lengths = maximum(ends - starts, 0)

        # The prompt is gathered piece by piece from the messages and the template's texts.
        pool = concat([messages.codes, table(code_points("".join(texts)))])
        text_lengths = np.array([len(text) for text in texts])
        text_starts = table(text_lengths.cumsum() - text_lengths)[slots] + messages.codes.size()
        piece_starts = _interleave(text_starts, starts)
        piece_lengths = _interleave(table(text_lengths)[slots], lengths)
        piece, offset = repeat(piece_lengths)
        written_at = piece_lengths.cumsum(exclusive=True)[1::2]

        prefix_length = maximum(messages.after_prefix - starts[-1], 0)
        return _Prompt(
            codes=pool[piece_starts[piece] + offset],
            is_message=piece % 2 == 1,
            starts=scatter(full([count], 0), rows, written_at),
            last_text=Spans(written_at[-1] + prefix_length, written_at[-1] + lengths[-1]),
        )

    def _arrange(self, roles: Array, first_kept: Array) -> tuple[Array, Array]:
        """Do what `Layout.order` and `Layout.places` do. Returns the rows, and indices of slots."""
        has_opening = (roles[0] == SYSTEM).astype(INT64)
        opening, turns = arange(has_opening), arange(roles.size())[first_kept:]
        moved = [turns[:-1], opening, turns[-1:]]
        rows = concat(moved if self.layout.moves_opening else [opening, turns])
        kinds = pad(where(rows < has_opening, OPENING, roles[rows]), 0, 1, EDGE)
        follows_first_turn = pad((rows == first_kept).astype(INT64), 1, 0, 0)
        is_last = pad((rows == turns[-1]).astype(INT64), 0, 1, 0)

        places, *fields = previous(kinds, EDGE), kinds, has_opening, follows_first_turn, is_last
        for size, field in zip(PLACES[1:], fields, strict=True):
            places = places * size + field
        slot_at = np.full(PLACES, -1)
        for index, place in enumerate(self.layout.slots):
            slot_at[tuple(map(int, place))] = index
        slots = table(slot_at.reshape(-1))[places]
        message = (
            "this bundle's chat template does not take this order of roles: after any system"
            " message, start with the user and alternate with the assistant"
        )
        return rows, require(slots, (slots >= 0).all(), message)

    def _cut(self, ids: Array, may_cut: Array, max_length: Array) -> Array:
        """Shorten the ids to `max_length`, by removing tokens where `may_cut` is true."""
        room = max_length - (~may_cut).sum()
        message = "max_input_length must leave room for the template and the system message"
        room = require(room, room >= 0, message)
        position = may_cut.cumsum(exclusive=True)
        fits = position >= may_cut.sum() - room if self.truncates_left else position < room
        return ids[fits | ~may_cut]


def _next_attempt(roles: Array, first_kept: Array, tokens_before: Array, excess: Array) -> Array:
    """The row of the user's message to start at, in order to lose `excess` tokens, or `_DONE`.

    `tokens_before` [rows] counts the prompt's tokens before each message. What dropping turns saves
    can differ a little from that count, since a template may write the first turn differently. So
    this keeps one turn more than seems to fit, and the next attempt drops that if it must.
    """
    rows = arange(roles.size())
    candidates = rows[(roles == USER) & (rows > first_kept)]
    saved = tokens_before[candidates] - tokens_before[first_kept]
    choice = pad(candidates, 0, 1, _DONE)[maximum((saved < excess).sum() - 1, 0)]
    return where(excess > 0, choice, _DONE)


def _interleave(outer: Array, inner: Array) -> Array:
    """The vector `outer[0], inner[0], outer[1], ...`. `outer` is longer than `inner` by one."""
    return concat([outer[:, None], pad(inner, 0, 1, 0)[:, None]], axis=1).reshape(-1)[:-1]
