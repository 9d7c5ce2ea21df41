"""Prints the automata of JSON's strings, numbers and formats, which Java's compiler joins.

    python -m onnxbake.scripts.java_automata > runtime/java/src/main/resources/onnxbake/automata.txt

A line has a name, a tab, and a JSON list of states, of which the first is the start. A state is 1
if the text may end there and else 0, followed by `first byte, last byte, next state` for each edge.
"""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.grammar.formats import FORMATS, INTEGER_FORMATS, LOCAL_DATE_TIME, LOCAL_TIME
from onnxbake.grammar.grammar import Grammar

_QUOTE = ord('"')

_OFFSET = "(?:Z|[+-](?:0[0-9]|1[0-7]):[0-5][0-9])"
_COUNT = "[0-9]{1,6}"
_SECONDS = rf"{_COUNT}(?:\.[0-9]{{1,9}})?S"
_HOURS = f"T(?:{_COUNT}H(?:{_COUNT}M)?(?:{_SECONDS})?|{_COUNT}M(?:{_SECONDS})?|{_SECONDS})"

_JAVA_FORMATS = {
    "LocalTime": LOCAL_TIME,
    "OffsetTime": LOCAL_TIME + _OFFSET,
    "LocalDateTime": LOCAL_DATE_TIME,
    "OffsetDateTime": LOCAL_DATE_TIME + _OFFSET,
    "Duration": f"P(?:{_COUNT}D(?:{_HOURS})?|{_HOURS})",
    "Period": f"P(?:{_COUNT}Y(?:{_COUNT}M)?(?:{_COUNT}D)?|{_COUNT}M(?:{_COUNT}D)?|{_COUNT}[WD])",
    "Byte": "0|-?(?:[1-9][0-9]?|1[01][0-9]|12[0-7])|-128",
    "Character": r'[^"\\\x00-\x1f\U00010000-\U0010ffff]',
}
"""The strings that the Java class of each name can read, where no standard format says that."""


_COMMON_RANGES = {
    "number": [{"minimum": 0}, *({"minimum": 0, "maximum": most} for most in (1, 5, 10, 100))],
    **{
        kind: [{"minimum": 0}, {"minimum": 1}]
        for kind in ("integer", "integer int32", "integer int64")
    },
}
"""Java lists the integers of a short range. These are the other ranges that fields often have."""


class _Automaton(NamedTuple):
    table: npt.NDArray[np.int32]
    """The next state, [states, 256]. State 0 is dead."""

    accepting: npt.NDArray[np.int32]
    start: int


def java_automata() -> str:
    """Returns the resource. It changes only when the texts that an automaton accepts change."""
    return "".join(
        f"{name}\t{json.dumps(_states(_minimal(automaton)), separators=(',', ':'))}\n"
        for name, automaton in _automata()
    )


def _automata() -> Iterator[tuple[str, _Automaton]]:
    """The automata of strings leave out the quotes."""
    yield "character", _of_string(minLength=1, maxLength=1)
    yield "string", _of_string()
    numbers = {name: {"type": name} for name in ("integer", "number")}
    numbers |= {f"integer {it}": {"type": "integer", "format": it} for it in INTEGER_FORMATS}
    for name, schema in numbers.items():
        for bounds in ({}, *_COMMON_RANGES.get(name, [])):
            words = "".join(f" {keyword} {bound:.1f}" for keyword, bound in bounds.items())
            yield name + words, _of(Grammar.from_json_schema(schema | bounds))
    for name, pattern in _JAVA_FORMATS.items():
        yield f"string {name}", _of(Grammar.from_regex(pattern))
    for name in sorted(FORMATS):
        yield f"string {name}", _of_string(format=name)


def _of(grammar: Grammar) -> _Automaton:
    states, width = grammar.tensor[2:4]
    classes, accepting, table = np.split(grammar.tensor[4:], [256, 256 + states])
    return _Automaton(table.reshape(states, width)[:, classes], accepting, start=1)


def _of_string(**keywords: Any) -> _Automaton:
    table, is_closed, start = _of(Grammar.from_json_schema({"type": "string", **keywords}))
    inside = np.where(is_closed[table], 0, table)
    return _Automaton(inside, is_closed[table[:, _QUOTE]], int(table[start, _QUOTE]))


def _minimal(automaton: _Automaton) -> _Automaton:
    """Merges the states that no text tells apart, by Moore's algorithm."""
    table, accepting, start = automaton
    columns = table[:, list({column.tobytes(): at for at, column in enumerate(table.T)}.values())]
    groups, count = accepting, 0
    while count < (count := len(set(groups))):
        numbers: dict[bytes, int] = {}  # The dead state comes first, and so keeps the number 0.
        rows = np.column_stack([groups, groups[columns]])
        groups = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
    _, members = np.unique(groups, return_index=True)
    return _Automaton(groups[table[members]], accepting[members], int(groups[start]))


def _states(automaton: _Automaton) -> list[list[int]]:
    """Numbers the states in the order in which a breadth-first search finds them."""
    found, states = [automaton.start], []
    for state in found:  # The list grows as new states are found.
        values, first = [int(automaton.accepting[state])], 0
        for target, run in groupby(automaton.table[state].tolist()):
            stop = first + len(list(run))
            if target:
                found += [target] * (target not in found)
                values += [first, stop - 1, found.index(target)]
            first = stop
        states.append(values)
    return states


if __name__ == "__main__":
    print(java_automata(), end="")
