"""Each post-processor as a template: a list of slots, for one text or for a `pair`."""

from typing import NamedTuple

from onnxbake.graphs.tokenizer.description import Step


class Slot(NamedTuple):
    """One place in a template: a special token, or the first (0) or second (1) text."""

    type_id: int
    token: int | None = None
    text: int | None = None


def template_processing(step: Step, pair: bool) -> list[Slot]:
    """`TemplateProcessing`, whose description lists its slots. It calls the texts "A" and "B"."""
    slots = []
    for item in step["pair" if pair else "single"]:
        ((kind, part),) = item.items()
        if kind == "Sequence":
            slots.append(Slot(part["type_id"], text="AB".index(part["id"])))
        else:
            slots += [Slot(part["type_id"], id) for id in step["special_tokens"][part["id"]]["ids"]]
    return slots


def bert(step: Step, pair: bool) -> list[Slot]:
    """`BertProcessing`: [CLS] A [SEP], and for a pair B [SEP] with type id 1."""
    cls, sep = step["cls"][1], step["sep"][1]
    return [Slot(0, cls), Slot(0, text=0), Slot(0, sep), *[Slot(1, text=1), Slot(1, sep)] * pair]


def roberta(step: Step, pair: bool) -> list[Slot]:
    """`RobertaProcessing`: <s> A </s>, and for a pair </s> B </s>. All type ids are 0."""
    sep = Slot(0, step["sep"][1])
    return [Slot(0, step["cls"][1]), Slot(0, text=0), sep, *[sep, Slot(0, text=1), sep] * pair]


def texts_alone(_step: Step, pair: bool) -> list[Slot]:
    """The template without special tokens, for `ByteLevel` or no post-processor."""
    return [Slot(0, text=0), *[Slot(1, text=1)] * pair]
