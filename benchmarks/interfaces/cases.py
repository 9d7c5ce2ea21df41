"""What is timed: a tiny and a large call of each method, and the opening of a bundle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.data.prompts import ARTICLES, QUESTIONS, SENTENCES


@dataclass(frozen=True)
class Case:
    """Java and JavaScript get this as JSON."""

    name: str
    method: str
    """A method of `Bundle`, or "open"."""

    bundle: str
    texts: dict[str, list[str]] = field(default_factory=dict)
    """The rows of each text input, in the order of the method's arguments."""

    parameters: dict[str, int] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    """The outputs that a raw caller fetches."""

    @property
    def rows(self) -> int:
        return max(map(len, self.texts.values()), default=0)


class Pair(NamedTuple):
    """The milliseconds of calls that took turns: raw ones, and those through `interface`."""

    interface: str
    case: Case
    raw: list[float]
    wrapped: list[float]


class Method(NamedTuple):
    texts: Mapping[str, list[str]]
    """Where the rows of each text input come from."""

    many: int
    """The rows of a large call."""

    outputs: list[str]


METHODS = {
    "generate": Method({"text": QUESTIONS}, 16, ["output_utf8"]),
    "stream": Method({"text": QUESTIONS}, 1, ["output_utf8", "finish_reason"]),
    "embed": Method({"text": SENTENCES}, 128, ["embedding"]),
    "rerank": Method({"query": QUESTIONS[:1], "text": SENTENCES}, 128, ["scores"]),
    "classify": Method({"text": SENTENCES}, 128, ["label_utf8", "scores"]),
    "entities": Method(
        {"text": SENTENCES}, 128, ["row", "label_utf8", "entity_utf8", "scores", "start", "end"]
    ),
    "answer": Method(
        {"question": QUESTIONS[:1], "context": ARTICLES},
        16,
        ["answer_utf8", "scores", "start", "end"],
    ),
    "tokenize": Method({"text": SENTENCES}, 1024, ["input_ids"]),
}

_MANY_TOKENS = 32
_MANY_FOR_MINILM = 16
_BATCHES_IN_BULK = 16


def calls(bundles: Mapping[str, Path]) -> list[Case]:
    cases = []
    for name, method in METHODS.items():
        cases += [
            _call(name, bundles[name], *size) for size in ((1, 1), (method.many, _MANY_TOKENS))
        ]
    return cases + [_call("embed", bundles["MiniLM"], rows, 0) for rows in (1, _MANY_FOR_MINILM)]


def opening(paths: Iterable[Path]) -> list[Case]:
    return [Case(f"open {path.name}", "open", str(path.resolve())) for path in paths]


def in_bulk(case: Case) -> Case:
    """Returns a large case with the rows of a file or a DataFrame, and a tiny one as it is."""
    rows = case.rows * _BATCHES_IN_BULK if case.rows > 1 else 1
    name = case.name.replace(_counted(case.rows, "text"), _counted(rows, "text"))
    return replace(case, name=name, texts=repeated(case.texts, rows))


def repeated(texts: Mapping[str, list[str]], rows: int) -> dict[str, list[str]]:
    return {name: [*islice(cycle(column), rows)] for name, column in texts.items()}


def _call(method: str, bundle: Path, rows: int, tokens: int) -> Case:
    name = f"{bundle.stem}, {_counted(rows, 'text')}"
    parameters = {}
    if method in ("generate", "stream"):
        name += f", {_counted(tokens, 'token')}"
        parameters = {"min_new_tokens": tokens, "max_new_tokens": tokens}
    if method == "stream":
        parameters["chunk_tokens"] = 1  # With a piece for each token, pieces cost the most.
    texts = repeated(METHODS[method].texts, rows)
    return Case(name, method, str(bundle), texts, parameters, METHODS[method].outputs)


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
