"""Puts a text, or a query and a text, into a chat template, as sentence-transformers does.

The rendered text is tokenized whole, and gets no special tokens beside those that it holds. If it
is too long, it is cut, and the template's closing tokens are written over its end. A decoder's
score or vector comes from the last of those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, UINT8, Array
from onnxbake.graphs.core.checks import after
from onnxbake.graphs.core.functions import arange, clip, concat, maximum, nonzero, table, where
from onnxbake.graphs.core.ragged import compact, last_true, next_true
from onnxbake.graphs.models.encoder.packs import Sequences
from onnxbake.graphs.tasks.encode.prompts import text_of
from onnxbake.graphs.tasks.encode.reader import CallInputs, token_counts
from onnxbake.graphs.tasks.generate.chat.template import Trim
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN
from onnxbake.graphs.tokenizer.tables.lookup import member


class Slot(NamedTuple):
    """A place at which a template writes the input `name`, trimmed at either end."""

    name: str
    trims_start: Trim
    trims_end: Trim


@dataclass(frozen=True)
class Templates:
    """A chat template, rendered once for each prompt, which is its system message."""

    slots: Sequence[Slot]
    markup: Sequence[Sequence[str]]
    """For each prompt, the text before each slot, and that after the last."""

    closing_ids: Sequence[Sequence[int]]
    """For each prompt, the tokens with which every rendering ends."""

    def render(self, prompt: int, inputs: Mapping[str, str]) -> str:
        """Return the text that the graph makes of these inputs."""
        texts = (
            inputs[name].lstrip(start.characters).rstrip(end.characters)
            for name, start, end in self.slots
        )
        return "".join(map("".join, zip(self.markup[prompt], [*texts, ""], strict=True)))

    def sequences(self, call: CallInputs, prompt: Array) -> Sequences:
        def tokenize(inputs: Mapping[str, Array], limit: Array) -> tuple[Array, Array]:
            ids = call.reader.tokenizer.encode(self._rendered(inputs, prompt), "text")
            lengths = token_counts(ids)
            closed = self._closed(call.cut(ids, limit).ids, lengths >= limit, limit, prompt)
            return lengths > limit, closed

        return call.unwrapped(tokenize, shortest=int(all(map(any, self.markup))))

    def _rendered(self, inputs: Mapping[str, Array], prompt: Array) -> Array:
        count = inputs["text"].size(0)
        texts = [_trimmed(inputs[slot.name], slot) for slot in self.slots]
        parts: list[Array] = []
        for choices, text in zip(zip(*self.markup, strict=True), [*texts, None], strict=True):
            if (markup := text_of(prompt, choices)) is not None:
                parts.append(markup.expand(count, 1))
            if text is not None:
                parts.append(text)
        joined = concat(parts, axis=1).astype(INT64)
        return compact(joined, joined != utf8.PADDING, utf8.PADDING).astype(UINT8)

    def _closed(self, ids: Array, is_full: Array, limit: Array, prompt: Array) -> Array:
        """Write the closing tokens over the end of each row that has `limit` tokens."""
        width = max(map(len, self.closing_ids)) + 1
        by_prompt = [[NO_TOKEN] * (width - len(it)) + list(it) for it in self.closing_ids]
        closing = table(by_prompt)[prompt][clip(arange(ids.size(1)) - limit + width, 0, width - 1)]
        return where(is_full[:, None] & (closing > NO_TOKEN), closing, ids)


def _trimmed(rows: Array, slot: Slot) -> Array:
    """Return the padded UTF-8 `rows` as the template writes them. This also checks them."""
    codes = utf8.decode(rows, slot.name)
    if slot.trims_start == slot.trims_end == Trim.NOTHING:
        return after(rows, codes)

    def is_kept(trim: Trim) -> Array:
        is_removed = [not chr(code).strip(trim.characters) for code in range(utf8.ROW)]
        return ~member(np.array(is_removed), codes)

    bounds = nonzero(codes == utf8.ROW)
    starts, ends = bounds[:-1] + 1, bounds[1:]
    if slot.trims_start != Trim.NOTHING:
        starts = next_true(is_kept(slot.trims_start))[starts]
    if slot.trims_end != Trim.NOTHING:
        ends = last_true(is_kept(slot.trims_end))[ends - 1] + 1
    return utf8.slices(codes, starts, maximum(ends - starts, 0))
