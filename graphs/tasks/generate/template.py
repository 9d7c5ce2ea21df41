"""Adds what `apply_template` puts around the caller's text: a prefix, and a chat template."""

from dataclasses import dataclass

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, full, where
from onnxbake.graphs.core.ragged import compact, last_true, next_true
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.tables.lookup import member

_LAST_SPACE = 0x3000
"""The highest code point that `str.isspace` accepts."""


@dataclass(frozen=True)
class Chat:
    """A chat template for one user message, reduced to the text before it and the text after it.

    A template may also trim the message, as `str.strip` does.
    """

    before: str
    after: str
    trims_start: bool = False
    trims_end: bool = False
    lead: str = ""
    """Spaces before the message that are trimmed with it, as after a system message in Llama 2."""

    def render(self, message: str) -> str:
        """Return the conversation in Python, for a bake to compare with the real template."""
        message = self.lead + (message.lstrip() if self.trims_start else message)
        return self.before + (message.rstrip() if self.trims_end else message) + self.after

    def wrap(self, messages: Array, templated: Array) -> tuple[Array, Array]:
        """Do what `render` does in the graph, on padded UTF-8 rows, if `templated` is true.

        Also returns a mask of each message's code points, in which special tokens stay plain text.
        """
        messages = prefixed(messages, self.lead, templated)
        if self.trims_start or self.trims_end:
            messages = cond(templated, lambda: self._trim(messages), lambda: messages)
        data = messages.astype(INT64)
        count = messages.size(0)
        # Only trailing padding is dropped. Any inside a message stays, for the tokenizer to refuse.
        used = op.CumSum((data != utf8.PADDING).astype(INT64), 1, reverse=1) > 0
        before, after = (_as_rows(text, count, templated) for text in (self.before, self.after))
        keep = [full([count, before.size(1)], True), used, full([count, after.size(1)], True)]
        rows = compact(
            concat([before, messages, after], axis=1), concat(keep, axis=1), utf8.PADDING
        )
        starts_character = data // 64 != 2  # UTF-8 continuation bytes are 10xxxxxx.
        lengths = (used & starts_character).sum(1)
        position = arange(rows.size(1)) - len(self.before)
        return rows, (position >= 0) & (position < lengths[:, None]) & templated

    def _trim(self, rows: Array) -> Array:
        codes = utf8.decode(rows, "text")
        not_space = ~is_space(codes)
        # `ROW` separates the rows. A space is leading or trailing if the nearest non-space is one.
        leading = (codes[last_true(not_space)] == utf8.ROW) & self.trims_start
        trailing = (codes[next_true(not_space)] == utf8.ROW) & self.trims_end
        return utf8.encode(codes[not_space | ~(leading | trailing)])


def is_space(codes: Array) -> Array:
    """A mask of the code points that `str.strip` removes."""
    spaces = np.zeros(utf8.ROW, bool)
    spaces[: _LAST_SPACE + 1] = [chr(code).isspace() for code in range(_LAST_SPACE + 1)]
    return member(spaces, codes)


def prefixed(rows: Array, prefix: str, templated: Array) -> Array:
    """Return padded UTF-8 `rows` with the `prefix` before each, if `templated` is true."""
    return concat([_as_rows(prefix, rows.size(0), templated), rows], axis=1)


def _as_rows(text: str, count: Array, templated: Array) -> Array:
    """Return `count` UTF-8 rows that hold `text` if `templated` is true, or else are empty."""
    row = constant(utf8.as_rows([text]))
    row = row[:, : where(templated, row.size(1), 0)]
    return row.expand(count, row.size(1))
