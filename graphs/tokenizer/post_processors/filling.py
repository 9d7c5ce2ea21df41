"""Fills a post-processor's template with the tokens of one text or a pair."""

from collections.abc import Sequence
from typing import NamedTuple

from onnxbake.graphs.core.array import Array, Operand
from onnxbake.graphs.core.functions import concat, pad, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.tokenizer.post_processors.template import Slot
from onnxbake.graphs.tokenizer.protocol import Encoding


class PostProcessed(NamedTuple):
    """One text or a pair after post-processing. All are [rows, length], padded with -1."""

    ids: Array
    type_ids: Array
    texts: Array
    """The library's `sequence_ids`: 0 in the first text, 1 in the second, and otherwise -1."""

    starts: Array
    ends: Array
    words: Array


def fill(slots: Sequence[Slot], texts: Sequence[Encoding]) -> PostProcessed:
    """Start from the template's first text, and add the slots after it and then those before it."""
    first = next(place for place, slot in enumerate(slots) if slot.text is not None)
    filled = _of_text(slots[first], texts)
    for slot in slots[first + 1 :]:
        if slot.text is None:
            filled = _with_last_token(filled, slot)
        else:
            filled = _joined(filled, _of_text(slot, texts))
    for slot in reversed(slots[:first]):
        columns = zip(filled, _of_token(slot), strict=True)
        filled = PostProcessed(*(pad(column, 1, 0, value) for column, value in columns))
    return filled


def _of_text(slot: Slot, texts: Sequence[Encoding]) -> PostProcessed:
    assert slot.text is not None
    ids, *offsets_and_words = texts[slot.text]
    others: list[Operand] = [slot.type_id, slot.text, *offsets_and_words]
    return PostProcessed(ids, *(where(ids >= 0, other, -1) for other in others))


def _of_token(slot: Slot) -> list[int]:
    """A special token's value in each column. It has empty offsets, and no text and no word."""
    return [slot.token or 0, slot.type_id, -1, 0, 0, -1]


def _with_last_token(filled: PostProcessed, slot: Slot) -> PostProcessed:
    """Widen the rows by one, and put the token in the first place of each row's padding."""
    is_token = filled.ids >= 0
    is_end = pad(is_token, 1, 0, True) ^ pad(is_token, 0, 1, False)
    columns = zip(filled, _of_token(slot), strict=True)
    return PostProcessed(*(where(is_end, value, pad(x, 0, 1, -1)) for x, value in columns))


def _joined(first: PostProcessed, second: PostProcessed) -> PostProcessed:
    """Put both side by side, and move the padding to the end of each row."""
    columns = [concat([*two], axis=1) for two in zip(first, second, strict=True)]
    return PostProcessed(*(compact(column, columns[0] >= 0, -1) for column in columns))
