"""The prompts that a call of `embed` or `rerank` picks from by name, and where a prompt goes.

A call's prompt is known by its number: 0 for none, and then those of the names in their order. A
`Framing` puts it together with the texts. This file has the usual one, and `templates.py` and
`bags.py` have one each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import minimum, pad, scalar
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.graphs.models.encoder.packs import Sequences
from onnxbake.graphs.tasks.encode.reader import CallInputs
from onnxbake.graphs.text import utf8


class Framing(Protocol):
    """How the texts of a call, with its query if it has one, become what the model reads."""

    def sequences(self, call: CallInputs, prompt: Array) -> Sequences:
        """`prompt` is the scalar number of the call's prompt."""


@dataclass(frozen=True)
class Prefixes:
    """The prompt goes before the text, or before the query, and the tokenizer adds its tokens."""

    texts: Sequence[str]
    """The text of each prompt, by its number."""

    def sequences(self, call: CallInputs, prompt: Array) -> Sequences:
        prefix = text_of(prompt, self.texts)
        if "query" in call.others:
            return call.pairs("query", comes_first=True, is_optional=False, prefix=prefix)
        return call.singles(prefix)


def prompted(call: CallInputs, names: Sequence[str], framing: Framing) -> tuple[Sequences, Array]:
    """Return what the model reads in this call, and the number of the call's prompt."""
    with scope("prompt"):
        given = call.arguments.strings("prompt")
        number = cond(given.size() > 0, lambda: _number(given, names), lambda: scalar(0))
    sequences = framing.sequences(call, number)
    # Most checkpoints have only empty prompts. Then the name is checked, and changes nothing.
    return sequences._replace(lengths=sequences.lengths + minimum(number, 0)), number


@scope("prompt")
def text_of(prompt: Array, texts: Sequence[str]) -> Array | None:
    """Return `texts[prompt]` as padded UTF-8 [1, width], or None if all of them are empty."""
    return constant(utf8.as_rows(list(texts)))[prompt][None] if any(texts) else None


def _number(given: Array, names: Sequence[str]) -> Array:
    """Return which of `names`, counted from 1, is the one row of `given`."""

    def widened(rows: Array) -> Array:
        return pad(rows.astype(INT64), 0, STOP_BYTES - rows.size(1), utf8.PADDING)

    name = widened(given)[0]
    matches = (widened(constant(utf8.as_rows(["", *names]))) == name).all(1)
    # Wrappers read the message up to a closing bracket.
    listed = ", ".join(names).replace("]", ")")
    message = f"prompt must be the name of one of this bundle's prompts: {listed}"
    return require(matches.astype(INT64).argmax(0), matches.any(), message)
