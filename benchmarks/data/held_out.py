"""Ordinary texts on which logits are compared. No bake may measure its inputs on them."""

from importlib.resources import files
from typing import NamedTuple

from benchmarks.data.prompts import ARTICLES


class Text(NamedTuple):
    kind: str
    text: str
    question: str | None = None
    """If set, the text is the assistant's answer to it. Only the answer's tokens are scored."""


def _parts(name: str) -> list[str]:
    return (files("benchmarks.data") / f"{name}.txt").read_text("utf-8").split("\n=====\n")


_CHATS = [part.split("\n", 1) for part in _parts("answers")]

HELD_OUT = [
    *(Text("chat", answer, question) for question, answer in _CHATS),
    *(Text("prose", article) for article in ARTICLES[-10:]),
    *(Text("code", program) for program in _parts("programs")),
]
