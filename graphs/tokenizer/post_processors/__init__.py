"""Post-processors, keyed by their `type`: templates for special tokens, and trimmed offsets."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64
from onnxbake.graphs.core.functions import arange, maximum, minimum, table, where
from onnxbake.graphs.tokenizer.byte_level import SPACE
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.protocol import Encoding


class Slot(NamedTuple):
    """One place in a template: a special token, or the first (0) or second (1) text."""

    type_id: int
    token: int | None = None
    text: int | None = None


def template_processing(step: Step, pair: bool) -> list[Slot]:
    slots = []
    for item in step["pair" if pair else "single"]:
        ((kind, part),) = item.items()
        if kind == "Sequence":
            slots.append(Slot(part["type_id"], text="AB".index(part["id"])))
        else:
            slots += [Slot(part["type_id"], id) for id in step["special_tokens"][part["id"]]["ids"]]
    return slots


def bert(step: Step, pair: bool) -> list[Slot]:
    cls, sep = step["cls"][1], step["sep"][1]
    return [Slot(0, cls), Slot(0, text=0), Slot(0, sep), *[Slot(1, text=1), Slot(1, sep)] * pair]


def roberta(step: Step, pair: bool) -> list[Slot]:
    sep = Slot(0, step["sep"][1])
    return [Slot(0, step["cls"][1]), Slot(0, text=0), sep, *[sep, Slot(0, text=1), sep] * pair]


def texts_alone(_step: Step, pair: bool) -> list[Slot]:
    return [Slot(0, text=0), *[Slot(1, text=1)] * pair]


POST_PROCESSORS: dict[str, Callable[[Step, bool], list[Slot]]] = {
    "BertProcessing": bert,
    "ByteLevel": texts_alone,
    "RobertaProcessing": roberta,
    "TemplateProcessing": template_processing,
}


def trim_offsets(encoding: Encoding, step: Step, tokens: Sequence[str]) -> Encoding:
    """Leave the spaces at a token's ends out of its offsets."""

    def spaces(text: str) -> int:
        return len(
            list(takewhile(lambda character: character == SPACE or character.isspace(), text))
        )

    ids, starts, ends, words = encoding
    leading = table([*(spaces(token) for token in tokens), 0])[ids]
    trailing = table([*(spaces(token[::-1]) for token in tokens), 0])[ids]
    if step["add_prefix_space"]:  # That space is not in the text.
        is_first = (arange(ids.size(1)) == 0) | (starts == 0)
        leading = leading - (is_first & (leading == 1)).astype(INT64)
    starts = minimum(starts + leading, ends)
    ends = where(ends >= trailing, maximum(ends - trailing, starts), ends)
    return Encoding(ids, starts, ends, words)
