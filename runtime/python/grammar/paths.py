"""The `Language` of the paths through a graph, for rules that must remember something."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from onnxbake.grammar.language import EMPTY_TEXT, Language
from onnxbake.grammar.nfa import Nfa
from onnxbake.grammar.size import spend

_State = TypeVar("_State", bound=Hashable)
_STEPS_A_MOVE = 15


class Move(NamedTuple, Generic[_State]):
    """It writes `lead` and then `text`. Moves with the same text and target share its states."""

    target: _State | None
    """None ends the path."""

    text: Language = EMPTY_TEXT
    lead: Language = EMPTY_TEXT


def paths(start: _State, moves: Callable[[_State], Iterable[Move[_State]]]) -> Language:
    """Returns what is written on the way from `start` to the end."""
    graph: dict[_State, list[Move[_State]]] = {}
    pending = [start]
    for state in pending:
        if state not in graph:
            graph[state] = list(moves(state))
            spend(_STEPS_A_MOVE * (1 + len(graph[state])))
            pending += (move.target for move in graph[state] if move.target is not None)

    def add(nfa: Nfa, then: int) -> int:
        numbers: dict[_State | None, int] = {state: nfa.add_state() for state in graph}
        numbers[None] = then
        entries: dict[tuple[_State | None, Language], int] = {}
        for state, own_moves in graph.items():
            for target, text, lead in own_moves:
                if (target, text) not in entries:
                    entries[target, text] = text(nfa, numbers[target])
                nfa.links[numbers[state]].append(lead(nfa, entries[target, text]))
        return numbers[start]

    return add
