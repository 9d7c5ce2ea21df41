"""Times the calls of one case in several libraries, which gives a row of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, Protocol

from benchmarks.data.cases import Case
from benchmarks.data.workloads import fixed_length
from benchmarks.harness.timing import measure
from benchmarks.peers.backend import Output
from benchmarks.speed.columns import BAKES, FLASH_ON_AND_OFF, PEERS

PAUSE_SECONDS = 0.1
_WARM_UP_CHARACTERS = 200
_WARM_UP_TOKENS = 4
_NGRAM = 4


class Generator(Protocol):
    def generate(self, texts: list[str], **parameters: Any) -> list[Output]: ...


@dataclass(frozen=True)
class Row:
    """The measurements of one case at one precision. The dicts are by column."""

    precision: str
    case: Case
    times: dict[str, list[float]]
    """The milliseconds of each call: the median of its repeats."""

    outputs: dict[str, list[Output]]

    def milliseconds(self, column: str) -> float:
        """Returns the time of a call. Records differ in length, so for them it is of a token."""
        tokens = sum(len(output.ids) for output in self.outputs[column])
        return sum(self.times[column]) / (
            tokens if self.case.has_schema else len(self.times[column])
        )

    def speedups(self) -> dict[str, float]:
        """Returns how many times as fast as the fastest peer each bake is, if any peer has run."""
        peers = [self.milliseconds(column) for column in PEERS if column in self.times]
        bakes = (column for column in BAKES if peers and column in self.times)
        return {column: min(peers) / self.milliseconds(column) for column in bakes}

    def doubts(self) -> list[str]:
        """Returns what makes this row an unfair comparison: unequal lengths, or loops."""
        found, length = [], self.case.parameters.get("min_new_tokens")
        for column, outputs in self.outputs.items():
            if length and (others := {len(output.ids) for output in outputs} - {length}):
                found.append(f"{column} generated {sorted(others)} tokens, and not {length}")
            if loops := sum(is_loop(output.ids) for output in outputs):
                found.append(f"{column} repeated itself in {loops} of {len(outputs)} answers")
        return found


def is_loop(ids: Sequence[int]) -> bool:
    """Returns whether over a third of the text repeats an earlier part."""
    ngrams = [tuple(ids[start : start + _NGRAM]) for start in range(len(ids) - _NGRAM + 1)]
    return len(set(ngrams)) < len(ngrams) * 2 / 3


def warm_up(backend: Generator, texts: list[str], parameters: Mapping[str, Any]) -> None:
    """Makes a short call of the same kind, which also compiles a schema."""
    short = fixed_length(_WARM_UP_TOKENS, parameters.get("num_beams", 1))
    if "json_schema" in parameters:
        short = {"max_new_tokens": _WARM_UP_TOKENS}
    backend.generate([text[:_WARM_UP_CHARACTERS] for text in texts], **{**parameters, **short})


def time_calls(
    backends: Mapping[str, Generator], case: Case, call_count: int, repeats: int
) -> tuple[dict[str, list[float]], dict[str, list[Output]]]:
    """Returns the times and the outputs, by backend. The backends take turns at every call."""
    times: dict[str, list[float]] = {name: [] for name in backends}
    outputs: dict[str, list[Output]] = {name: [] for name in backends}
    latest: dict[str, list[Output]] = {}

    def call(name: str, texts: list[str]) -> None:
        latest[name] = backends[name].generate(texts, **case.parameters)

    for backend in backends.values():
        warm_up(backend, case.calls[-1], case.parameters)
    for texts in case.calls[:call_count]:
        calls = {name: partial(call, name, texts) for name in times}
        for name, each in measure(calls, repeats, PAUSE_SECONDS).items():
            times[name].append(median(each))
            outputs[name] += latest[name]
        if all(name in times for name in FLASH_ON_AND_OFF):
            slower = max(FLASH_ON_AND_OFF, key=lambda it: times[it][0] / len(latest[it][0].ids))
            del times[slower], outputs[slower]
    return times, outputs
