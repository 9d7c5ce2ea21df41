"""Reads the rows of `text` as the messages of a conversation, and finds what to write of each.

The messages are one vector of code points, with `ROW` before each and after the last. All that a
template does to a message is to shorten it, so the results are positions in that vector.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT32, INT64, UINT8, Array, constant
from onnxbake.graphs.core.checks import after, require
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
from onnxbake.graphs.tasks.generate.layout import ASSISTANT, ROLES, USER, Guard, Layout, Trim
from onnxbake.graphs.tasks.generate.template import is_space
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Texts
from onnxbake.graphs.tokenizer.stream import Spans

SPECIAL_CASE = "the chat template has a special case for any"
"""How the error starts with which a guard refuses a message."""

_GROUP_BYTES = 2**13
"""Rows are padded to the longest of their group, so small groups keep one long message cheap."""


class Messages(NamedTuple):
    """A conversation, with the part of each message that is written under each `Trim`."""

    codes: Array
    roles: Array
    starts: Array
    ends: Array
    """Both are [trims * rows]. The end of a blank message may lie before its start."""

    after_prefix: Array
    """Where the caller's own text starts in the last message."""


def read_messages(texts: Texts, roles: Array, prefix: str, layout: Layout) -> Messages:
    """Read all rows, with the `prefix` before each of the user's, and check the layout's guards."""
    codes = _read_codes(texts, roles == USER, prefix)
    bounds = nonzero(codes == utf8.ROW)
    whole = Spans(bounds[:-1] + 1, bounds[1:])
    starts = [_skip_forward(codes, whole.starts, trim) for trim in Trim]
    ends = [_skip_back(codes, whole.ends, trim) for trim in Trim]
    trimmed = Spans(starts[Trim.SPACES], ends[Trim.SPACES])

    if reasoning := layout.reasoning:
        last_found = last_true(_occurs(codes, reasoning.end))[whole.ends]
        is_answer = roles == ASSISTANT
        has_reasoning = is_answer & (last_found >= whole.starts)
        if reasoning.spares_last:
            has_reasoning = has_reasoning & (is_answer.cumsum() < is_answer.sum())
        answers = where(has_reasoning, last_found + len(reasoning.end), whole.starts)
        answers = _skip_forward(codes, answers, reasoning.trims_start)
        starts = [where(has_reasoning, answers, start) for start in starts]
        ends = [where(has_reasoning, ends[reasoning.trims_end], end) for end in ends]

    checked = roles
    for guard in layout.guards:
        if guard.test == "is blank":
            is_met = starts[Trim.SPACES] >= trimmed.ends
        elif guard.test == "holds":
            is_met = next_true(_occurs(codes, guard.text))[whole.starts] < whole.ends
        elif guard.test == "starts with":
            is_met = _occurs(codes, guard.text)[trimmed.starts]
        else:
            is_met = _occurs(codes, guard.text)[maximum(trimmed.ends - len(guard.text), 0)]
        checked = require(checked, ~(is_met & (roles == guard.role)).any(), _refusal(guard))
    after_prefix = whole.starts[-1] + len(prefix)
    return Messages(after(codes, checked), roles, concat(starts), concat(ends), after_prefix)


def _read_codes(texts: Texts, is_prefixed: Array, prefix: str) -> Array:
    """All rows as code points. They are joined as bytes, with `PADDING` in place of `ROW`."""
    count = is_prefixed.size()
    group_size = maximum(_GROUP_BYTES // (texts.width + 1), 1)
    opening = constant(np.frombuffer(bytes([utf8.PADDING]) + prefix.encode(), np.uint8)[None])
    is_separator = arange(opening.size(1)) == 0

    def read_group(start: Array, size: Array, data: Array) -> list[Array]:
        stop = minimum(start + group_size, count)
        rows = texts.read(slice(start, stop))  # [rows, width]
        is_text = rows.astype(INT32) != utf8.PADDING
        size = size + is_text.astype(INT32).sum().astype(INT64)
        message = "a conversation must be at most 1 MiB: leave out its oldest messages"
        rows = require(rows, size <= limits.TEXT_BYTES, message)
        rows = require(rows, (is_text | ~following(is_text, False)).all(), utf8.invalid("text"))
        keep = concat([is_prefixed[start:stop, None] | is_separator, is_text], axis=1)
        rows = concat([opening.expand(stop - start, 1), rows], axis=1)
        return [stop, size, concat([data, rows.reshape(-1)[keep.reshape(-1)]])]

    nothing = [scalar(0), scalar(0), constant([], UINT8)]
    *_, data = while_loop(lambda start, *_: start < count, read_group, nothing)
    data = pad(data.astype(INT64), 0, 1, utf8.PADDING)
    return utf8.decode_bytes(where(data == utf8.PADDING, utf8.ROW, data), "text")


def _is_kept(codes: Array, trim: Trim) -> Array:
    return ~is_space(codes) if trim == Trim.SPACES else codes != ord("\n")


def _skip_forward(codes: Array, starts: Array, trim: Trim) -> Array:
    """Move each start past the characters that `trim` removes."""
    return starts if trim == Trim.NOTHING else next_true(_is_kept(codes, trim))[starts]


def _skip_back(codes: Array, ends: Array, trim: Trim) -> Array:
    """Move each end back over the characters that `trim` removes."""
    return ends if trim == Trim.NOTHING else last_true(_is_kept(codes, trim))[ends - 1] + 1


def _occurs(codes: Array, text: str) -> Array:
    """A mask of the positions at which `text` starts."""
    padded, found = pad(codes, 0, len(text), utf8.ROW), codes == ord(text[0])
    for offset, character in enumerate(text[1:], 1):
        found = found & (padded[offset : offset - len(text)] == ord(character))
    return found


def _refusal(guard: Guard) -> str:
    # A wrapper reads a check's message up to the first closing bracket.
    shown = repr(guard.text).replace("]", r"\x5d") if guard.text else ""
    which = f"{ROLES[guard.role]} message that {guard.test} {shown}".rstrip()
    return (
        f"{SPECIAL_CASE} {which}, and a bundle does not: change"
        " the message, or render the conversation yourself and give apply_template=0"
    )
