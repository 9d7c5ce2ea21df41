"""Joins automata into one at run time, so that a search pays for only one at each step.

An `Automaton` has room for the states of four grammars of the largest size.
"""

from collections.abc import Sequence

from onnxbake.graphs.core.array import INT64, Array, call
from onnxbake.graphs.core.functions import arange, concat, scalar, table, where
from onnxbake.graphs.grammar.automaton import DEAD, Transitions

_COUNTS_NOTHING = [[1], [0], [0]]
"""The unit, the step and the limit of a state that has no counter."""


def new_numbers(parts: Sequence[Transitions]) -> list[Array]:
    """Return the number that each state of each part has once they are `stacked`.

    The first part keeps its numbers, and its dead state serves them all.
    """
    numbers, total = [], scalar(0)
    for part in parts:
        own = arange(part.table.size(0))
        numbers.append(where(own == DEAD, DEAD, own + total))
        total = total + part.table.size(0)
    return numbers


def aligned(parts: Sequence[Transitions], targets: Sequence[Array]) -> list[Transitions]:
    """Return the parts with the same classes, and with each edge into a state `n` renumbered.

    It leads to entry `n` of that part's `targets`. Those are its `new_numbers`, but for the states
    at which it goes on in another part.
    """
    keys = parts[0].classes
    for part in parts[1:]:
        keys = keys * part.table.size(1) + part.classes
    _, examples, classes = (x.declare(INT64, 1) for x in call("Unique", keys, outputs=3))

    def align(part: Transitions, target: Array) -> Transitions:
        renumbered = target[part.table.reshape(-1)].reshape(part.table.size(0), -1)
        return part._replace(classes=classes, table=renumbered[:, part.classes[examples]])

    return list(map(align, parts, targets))


def stacked(parts: Sequence[Transitions]) -> Transitions:
    """Return one automaton with the states of all the `aligned` parts."""

    def rule_for_each_state(part: Transitions) -> Array:
        count = part.table.size(0)
        return concat([part.rules, table(_COUNTS_NOTHING).expand(1, count)], axis=1)[:, :count]

    rules = concat(list(map(rule_for_each_state, parts)), axis=1)
    has_counters = concat([part.rules for part in parts], axis=1).size(1) > 0
    return Transitions(
        parts[0].classes,
        concat([part.accepting for part in parts]),
        concat([part.table for part in parts]),
        rules[:, : where(has_counters, rules.size(1), 0)],
    )
