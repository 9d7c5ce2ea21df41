"""Does in the graph what `CompiledTemplate.render` does: trims the messages and adds the markup."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, UINT8, Array, op
from onnxbake.graphs.core.functions import concat, maximum, pad, table, where
from onnxbake.graphs.core.ragged import repeat, to_rows
from onnxbake.graphs.tasks.generate.chat.messages import Messages, starts_character
from onnxbake.graphs.tasks.generate.chat.template import CompiledTemplate, Markup, Trim
from onnxbake.graphs.text import utf8


class Written(NamedTuple):
    """Prompts as the tokenizer takes them."""

    rows: Array
    """[prompts, width], as padded UTF-8."""

    is_message: Array
    """[prompts, characters]: where a special token must stay text, as the caller has typed it."""

    starts: Array
    """[messages]: the character at which each message starts, if there is only one prompt."""

    is_last_text: Array
    """[characters]: the caller's own text of the last message, if there is only one prompt."""


def write(
    template: CompiledTemplate, messages: Messages, indices: Array, templated: Array
) -> Written:
    """Write the `messages` of each prompt, or leave them as they are if `templated` is false.

    `indices` [messages + 1] picks an entry of `template.markup` for each message, and for the end.
    """
    markups = [*template.markup.values(), Markup()]
    indices = where(templated, indices, len(markups) - 1)
    messages = _shortened(messages, template, markups, indices[:-1])

    # All prompts are gathered from one `source`, which holds the messages and then the markup. Each
    # place gives two pieces: its markup and its message. The end of a prompt has no message, and
    # takes the `ROW` at the start of `source` instead.
    message_starts = pad(messages.starts, 0, 1, 0)  # [prompts, places]
    message_lengths = pad(maximum(messages.ends - messages.starts, 0), 0, 1, 1)
    texts = [(markup.before + markup.gap).encode() for markup in markups]
    lengths = np.array([len(text) for text in texts])
    markup_starts = table(lengths.cumsum() - lengths)[indices] + messages.data.size()
    markup_lengths = table(lengths)[indices]
    if any(gaps := [len(markup.gap.encode()) for markup in markups]):
        markup_lengths = markup_lengths - where(message_lengths == 0, table(gaps)[indices], 0)

    source = concat([messages.data, table(list(b"".join(texts)))])
    piece_lengths = _alternate(markup_lengths, message_lengths)
    piece, offset = repeat(piece_lengths)  # For each byte. The odd pieces are the messages.
    origins = _alternate(markup_starts, message_starts)[piece] + offset
    data = source[origins]

    # The tokenizer counts characters, and not bytes.
    is_character, ends_row = starts_character(data), data == utf8.ROW
    is_message = _to_rows((piece % 2)[is_character], ends_row[is_character], 0) == 1
    message_offsets = piece_lengths.cumsum(exclusive=True)[1:-1:2]
    origins = origins[is_character]
    return Written(
        rows=_to_rows(data, ends_row, utf8.PADDING).astype(UINT8),
        is_message=is_message & templated,
        starts=is_character.cumsum(exclusive=True)[message_offsets],
        is_last_text=(origins >= messages.last_text_start) & (origins < messages.last_text_end),
    )


def _shortened(
    messages: Messages, template: CompiledTemplate, markups: list[Markup], indices: Array
) -> Messages:
    """Drop the reasoning of answers, and trim each message as the markup of its place says."""
    start_trims = table([markup.trims_start for markup in markups])[indices]
    end_trims = table([markup.trims_end for markup in markups])[indices]
    used = {trim for markup in markups for trim in (markup.trims_start, markup.trims_end)}
    if reasoning := template.reasoning:
        messages, has_reasoning = messages.without_reasoning(reasoning)
        start_trims = where(has_reasoning, int(reasoning.trims_start), start_trims)
        end_trims = where(has_reasoning, int(reasoning.trims_end), end_trims)
        used |= {reasoning.trims_start, reasoning.trims_end}

    starts, ends = messages.starts, messages.ends
    for trim in sorted(used - {Trim.NOTHING}):
        trimmed = messages.trimmed(trim)
        starts = where(start_trims == int(trim), trimmed.starts, starts)
        ends = where(end_trims == int(trim), trimmed.ends, ends)
    return replace(messages, starts=starts, ends=ends)


def _alternate(first: Array, second: Array) -> Array:
    """Return a vector that takes its elements from both in turn. `first` is broadcast."""
    first = op.Expand(first, op.Shape(second)).declare(INT64, 2)
    return concat([first[:, :, None], second[:, :, None]], axis=2).reshape(-1)


def _to_rows(values: Array, ends_row: Array, padding: int) -> Array:
    """As `to_rows`, for a vector that has a separator after each row, and none before the first."""
    return to_rows(pad(values, 1, 0, padding), pad(ends_row, 1, 0, True), padding)
