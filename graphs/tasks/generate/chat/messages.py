"""Reads the rows of `text` as messages, and finds white space and fixed texts in them.

All the messages are one vector of bytes, with `ROW` before each and after the last. A template can
only shorten a message, so its bytes never change: only its start and its end move.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, UINT8, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    following,
    maximum,
    minimum,
    nonzero,
    pad,
    scalar,
    where,
)
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tasks.generate.chat.template import ASSISTANT, USER, Reasoning, Trim
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Texts
from onnxbake.graphs.tokenizer.tables.lookup import member

_GROUP_BYTES = 2**13
"""Rows are padded to the longest of their group, so small groups keep one long message cheap."""

_LAST_SPACE = 0x3000
"""The highest code point that `str.isspace` accepts."""


@dataclass(frozen=True)
class Messages:
    """The messages of some prompts, each of which has the same `roles` [messages].

    After `split_into_parts`, the messages are parts, and `roles` has the kind of each.
    """

    data: Array
    is_space: Array
    """Which bytes of `data` are white space. To read this checks that they are valid UTF-8."""

    roles: Array
    starts: Array
    ends: Array
    """The range of `data` that each message has, as [prompts, messages].

    If trimming leaves nothing of a message, its end may lie before its start.
    """

    last_text_start: Array
    last_text_end: Array
    """The range of the caller's own text in the last message, which is without any prefix."""

    def take(self, rows: Array) -> Self:
        """Return these messages of each prompt, in this order."""
        starts, ends = self.starts[:, rows], self.ends[:, rows]
        return replace(self, roles=self.roles[rows], starts=starts, ends=ends)

    def trimmed(self, trim: Trim) -> Self:
        """Return the messages without the characters that `trim` removes from both ends."""
        is_kept = ~self.is_space if trim == Trim.SPACES else self.data != ord("\n")
        starts, ends = next_true(is_kept)[self.starts], last_true(is_kept)[self.ends - 1] + 1
        return replace(self, starts=starts, ends=ends)

    def without_reasoning(self, reasoning: Reasoning) -> tuple[Self, Array]:
        """Return the messages with their reasoning dropped, and a mask of those that had any."""
        is_answer = self.roles == ASSISTANT
        if reasoning.spares_last:
            is_answer = is_answer & (is_answer.cumsum() < is_answer.sum())
        last_found = last_true(self.occurrences(reasoning.end))[self.ends]
        has_reasoning = is_answer & (last_found >= self.starts)
        starts = where(has_reasoning, last_found + len(reasoning.end.encode()), self.starts)
        return replace(self, starts=starts), has_reasoning

    def occurrences(self, text: str) -> Array:
        """Return a mask of the positions in `data` at which `text` starts."""
        return utf8.occurrences(self.data, text.encode())


def starts_character(data: Array) -> Array:
    """Return a mask that is false for the continuation bytes of UTF-8, which are 10xxxxxx."""
    return data // 64 != 2


def read_messages(
    texts: Texts, prompts: slice, roles: Array, prefix: str, templated: Array
) -> Messages:
    """Read these `prompts`, each of which has as many rows of `texts` as there are `roles`.

    If the scalar `templated` is true, the `prefix` goes before each of the user's messages.
    """
    per_prompt = roles.size()
    first_row, end_row = prompts.start * per_prompt, prompts.stop * per_prompt
    group_size = maximum(_GROUP_BYTES // (texts.width + 1), 1)
    # Each row gets a head: a separator, and the prefix if it is the user's. The rows are joined as
    # uint8, which cannot hold `ROW`, so until then the separator is `PADDING`.
    head = constant(np.frombuffer(bytes([utf8.PADDING]) + prefix.encode(), np.uint8)[None])
    is_separator = constant(np.arange(1 + len(prefix.encode())) == 0)
    keeps_head = is_separator | ((roles == USER) & templated)[:, None]  # [messages, bytes]

    def read_group(start: Array, text_bytes: Array, data: Array) -> list[Array]:
        stop = minimum(start + group_size, end_row)
        rows = texts.read(slice(start, stop))  # [rows, width]
        is_text = rows.astype(INT64) != utf8.PADDING
        text_bytes = text_bytes + is_text.sum()
        message = "a conversation must be at most 1 MiB: leave out its oldest messages"
        rows = require(rows, (text_bytes <= limits.TEXT_BYTES) | (per_prompt == 1), message)
        rows = require(rows, (is_text | ~following(is_text, False)).all(), utf8.invalid("text"))
        keep = concat([keeps_head[(start + arange(stop - start)) % per_prompt], is_text], axis=1)
        rows = concat([head.expand(stop - start, 1), rows], axis=1)
        return [stop, text_bytes, concat([data, rows.reshape(-1)[keep.reshape(-1)]])]

    nothing_read = [first_row, scalar(0), constant([], UINT8)]
    *_, data = while_loop(lambda start, *_: start < end_row, read_group, nothing_read)
    data = pad(data.astype(INT64), 0, 1, utf8.PADDING)
    data = where(data == utf8.PADDING, utf8.ROW, data)
    bounds = nonzero(data == utf8.ROW)
    starts, ends = (it.reshape(-1, per_prompt) for it in (bounds[:-1] + 1, bounds[1:]))
    last_text_start = bounds[-2] + keeps_head[-1].sum()
    return Messages(data, _is_space(data), roles, starts, ends, last_text_start, data.size())


def _is_space(data: Array) -> Array:
    """Return a mask of the bytes of each character that `str.strip` removes."""
    spaces = np.zeros(utf8.ROW, bool)
    spaces[: _LAST_SPACE + 1] = [chr(code).isspace() for code in range(_LAST_SPACE + 1)]
    by_character = member(spaces, utf8.decode_bytes(data, "text"))
    return by_character[starts_character(data).cumsum() - 1]
