"""What `apply_template` puts around the caller's text: a prefix, and a chat template."""

from dataclasses import dataclass

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, full, where
from onnxbake.graphs.core.ragged import compact, last_true, next_true
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.stream import Spans
from onnxbake.graphs.tokenizer.tables.lookup import member

_LAST_SPACE = 0x3000


@dataclass(frozen=True)
class Chat:
    """A chat template, rendered around one message. It may trim that, as `str.strip` does."""

    before: str
    after: str
    trims_start: bool = False
    trims_end: bool = False
    lead: str = ""
    """Spaces before the message that are trimmed with it, as after a system message in Llama 2."""

    def render(self, message: str) -> str:
        message = self.lead + (message.lstrip() if self.trims_start else message)
        return self.before + (message.rstrip() if self.trims_end else message) + self.after

    def wrap(self, messages: Array, templated: Array) -> tuple[Array, Spans]:
        """`render` for padded UTF-8 rows. Also returns where each message is, in code points."""
        messages = prefixed(messages, self.lead, templated)
        if self.trims_start or self.trims_end:
            messages = cond(templated, lambda: self._trim(messages), lambda: messages)
        data, count = messages.astype(INT64), messages.size(0)
        # Padding inside a message stays, for the tokenizer to refuse.
        used = op.CumSum((data != utf8.PADDING).astype(INT64), 1, reverse=1) > 0
        before, after = (_as_rows(text, count, templated) for text in (self.before, self.after))
        keep = [full([count, before.size(1)], True), used, full([count, after.size(1)], True)]
        rows = compact(
            concat([before, messages, after], axis=1), concat(keep, axis=1), utf8.PADDING
        )
        starts = full([count], len(self.before))
        lengths = (used & (data // 64 != 2)).sum(1)
        return rows, Spans(starts, starts + where(templated, lengths, 0))

    def _trim(self, rows: Array) -> Array:
        spaces = np.zeros(utf8.ROW, bool)
        spaces[: _LAST_SPACE + 1] = [chr(code).isspace() for code in range(_LAST_SPACE + 1)]
        codes = utf8.decode(rows, "text")
        solid = ~member(spaces, codes)
        leading = (codes[last_true(solid)] == utf8.ROW) & self.trims_start
        trailing = (codes[next_true(solid)] == utf8.ROW) & self.trims_end
        return utf8.encode(codes[solid | ~(leading | trailing)])


def prefixed(rows: Array, prefix: str, templated: Array) -> Array:
    return concat([_as_rows(prefix, rows.size(0), templated), rows], axis=1)


def _as_rows(text: str, count: Array, templated: Array) -> Array:
    """`count` copies of a text, or of the empty one."""
    row = constant(utf8.as_rows([text]))
    row = row[:, : where(templated, row.size(1), 0)]
    return row.expand(count, row.size(1))
