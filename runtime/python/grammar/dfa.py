"""Makes a `Language` a deterministic automaton over characters, by the subset construction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from onnxbake.grammar.language import NOTHING, Characters, Language, Nfa, one_of
from onnxbake.grammar.size import MAX_STATES, TooLargeError, spend

_Subset: TypeAlias = frozenset[int]
"""The states that the nondeterministic automaton may be in."""


class Edge(NamedTuple):
    """The code points `[start, stop)` lead to the state `target`."""

    start: int
    stop: int
    target: int


@dataclass(frozen=True)
class Dfa:
    """An automaton that starts in state 0, and in which every state can reach an accepting one.

    So whatever it has read can be completed. If no text fits, it has no states.
    """

    edges: list[list[Edge]]
    accepting: list[bool]

    @staticmethod
    def of(*languages: Language, without: Language = NOTHING) -> "Dfa":
        """Returns the automaton of the texts that are in all `languages`, and not in `without`."""
        nfa = Nfa()
        *ends, excluded_end = finals = [nfa.add_state() for _ in range(len(languages) + 1)]
        starts = [add(nfa, end) for add, end in zip([*languages, without], finals, strict=True)]
        spend(2 * len(nfa.links))
        edges, accepting = [], []
        for own_edges, at_end in _Subsets(nfa).explore(starts):
            edges.append(own_edges)
            accepting.append(at_end.issuperset(ends) and excluded_end not in at_end)
        return _without_dead_ends(edges, accepting)

    def language(self, spell: Callable[[Characters], Language] = one_of) -> Language:
        """Returns its language, in which `spell` says how a character of a set is written."""

        def add(nfa: Nfa, then: int) -> int:
            states = [nfa.add_state(then if accepts else None) for accepts in self.accepting]
            for state, edges in zip(states, self.edges, strict=True):
                by_target = defaultdict(list)
                for start, stop, target in edges:
                    by_target[target].append((start, stop))
                for target, ranges in by_target.items():
                    nfa.links[state].append(spell(tuple(ranges))(nfa, states[target]))
            return nfa.add_state(*states[:1])

        return add


class _Subsets:
    """Finds the subsets that an `Nfa` can be in, and gives up when that takes too many steps."""

    def __init__(self, nfa: Nfa) -> None:
        self._nfa = nfa

    def explore(self, starts: Iterable[int]) -> Iterator[tuple[list[Edge], _Subset]]:
        """Yields each subset's edges, and the states that it is in if the text ends there."""
        nfa = self._nfa
        subsets = [self._closure(starts, nfa.at_start)]
        numbers = {subsets[0]: 0}
        number_after: dict[_Subset, int] = {}
        for subset in subsets:  # The list grows as new subsets are found.
            edges = []
            for start, stop, readers in self._split(subset):
                if readers not in number_after:
                    following = self._closure((nfa.reads[state][1] for state in readers), {})
                    number_after[readers] = numbers.setdefault(following, len(numbers))
                    if len(numbers) > len(subsets):
                        subsets.append(following)
                edges.append(Edge(start, stop, number_after[readers]))
            if len(subsets) > MAX_STATES:
                raise TooLargeError
            yield edges, self._closure(subset, nfa.at_end) if nfa.at_end else subset

    def _closure(self, states: Iterable[int], more_links: Mapping[int, int]) -> _Subset:
        """Follows all links. A state that only links on is left out, so that fewer sets differ."""
        links, pending = self._nfa.links, list(states)
        seen = set(pending)
        for state in pending:
            for linked in [more_links[state]] if state in more_links else links[state]:
                if linked not in seen:
                    seen.add(linked)
                    pending.append(linked)
        spend(len(pending))
        return frozenset(state for state in pending if not links[state])

    def _split(self, subset: _Subset) -> Iterator[tuple[int, int, _Subset]]:
        """Yields the ranges of code points that the same states of the subset read, with those."""
        reads = self._nfa.reads
        toggled: dict[int, set[int]] = defaultdict(set)
        for state in filter(reads.__contains__, subset):
            for start, stop in reads[state][0]:
                toggled[start] ^= {state}
                toggled[stop] ^= {state}
        readers: _Subset = frozenset()
        for start, stop in pairwise(sorted(toggled)):
            readers ^= toggled[start]
            spend(1 + len(readers))
            if readers:
                yield start, stop, readers


def _without_dead_ends(edges: Sequence[list[Edge]], accepting: Sequence[bool]) -> Dfa:
    sources = defaultdict(set)
    for state, own_edges in enumerate(edges):
        for edge in own_edges:
            sources[edge.target].add(state)
    pending = [state for state, accepts in enumerate(accepting) if accepts]
    alive = set(pending)
    for state in pending:
        pending += sources[state] - alive
        alive |= sources[state]
    numbers = {state: number for number, state in enumerate(sorted(alive))}
    kept = [
        [Edge(start, stop, numbers[to]) for start, stop, to in edges[state] if to in alive]
        for state in numbers
    ]
    return Dfa(kept, [accepting[state] for state in numbers])
