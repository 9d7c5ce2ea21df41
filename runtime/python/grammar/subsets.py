"""The subset construction: each set of states that an `Nfa` can be in becomes one state."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, zip_longest
from typing import NamedTuple, TypeAlias

from onnxbake.grammar.characters import Characters
from onnxbake.grammar.language import Language
from onnxbake.grammar.nfa import UNCOUNTED, Counter, Nfa, Rule
from onnxbake.grammar.size import MAX_STATES, TooLargeError, spend

_Subset: TypeAlias = frozenset[int]
"""The states that the nondeterministic automaton may be in."""

_Parts: TypeAlias = list[tuple[list[int], list[tuple[int, int]]]]
"""Each part has the indices of some sets of characters, and the ranges that only those hold."""

_STEPS_A_SUBSET = 20


class Edge(NamedTuple):
    """The code points `[start, stop)` lead to the state `target`."""

    start: int
    stop: int
    target: int


class Subsets:
    """Finds the automaton of the texts that are in all `languages`, and not in `without`."""

    def __init__(self, nfa: Nfa, languages: Sequence[Language], without: Language) -> None:
        self.edges: list[list[Edge]] = []
        self.accepting: list[bool] = []
        self.rules: list[Rule] = [UNCOUNTED]

        self.disputed: set[object] = set()
        """The languages whose counters cannot be kept. If there are any, the result is of no use.

        A text has one count, so the ways to read it must agree on the rule after each character.
        """

        self._nfa = nfa
        self._ends: list[int] = []
        """The state in which each language ends. Its other states have the numbers after that."""

        starts = []
        for language in [*languages, without]:
            self._ends.append(nfa.add_state())
            starts.append(language(nfa, self._ends[-1]))
        self._subsets = [self._closure(starts, nfa.at_start)]
        self._numbers = {(self._subsets[0], UNCOUNTED): 0}
        self._number_after: dict[tuple[int, ...], int | None] = {}
        self._parts: dict[tuple[Characters, ...], _Parts] = {}
        self._shared: dict[Counter, set[int]] = defaultdict(set)
        """For a counter of characters, the states in which an uncounted way to read goes on too."""

        self._explore()
        self._check_shared()

    def _explore(self) -> None:
        nfa, (*ends, excluded_end) = self._nfa, self._ends
        for subset in self._subsets:  # The list grows as new subsets are found.
            edges = []
            for readers, ranges in self._split(subset):
                if readers not in self._number_after:
                    self._number_after[readers] = self._follow(readers)
                if (target := self._number_after[readers]) is not None:
                    edges += [Edge(start, stop, target) for start, stop in ranges]
            spend(_STEPS_A_SUBSET + 4 * len(edges))
            edges.sort()
            self.edges.append(edges)
            at_end = self._closure(subset, nfa.at_end) if nfa.at_end else subset
            self.accepting.append(at_end.issuperset(ends) and excluded_end not in at_end)

    def _split(self, subset: _Subset) -> list[tuple[tuple[int, ...], Iterable[tuple[int, int]]]]:
        """Returns each group of states that read the same characters, with those."""
        reads = self._nfa.reads
        readers = [state for state in subset if state in reads]
        if len(readers) == 1:
            characters = reads[readers[0]][0]
            return [((readers[0],), characters)] if characters else []
        readers.sort()
        sets = tuple([reads[state][0] for state in readers])
        spend((len(sets) + sum(map(len, sets))) // 4)
        if (parts := self._parts.get(sets)) is None:
            parts = self._parts[sets] = _parts(sets)
        spend(sum(3 + len(indices) // 8 for indices, _ in parts))
        return [(tuple([readers[it] for it in indices]), ranges) for indices, ranges in parts]

    def _follow(self, readers: tuple[int, ...]) -> int | None:
        """Returns the state after the `readers` have read, or None if a language has failed."""
        nfa, ends = self._nfa, self._ends
        if len(ends) > 2:
            languages = {bisect_right(ends, state) for state in readers} - {len(ends)}
            if len(languages) < len(ends) - 1:
                return None
        subset = self._closure([nfa.reads[state][1] for state in readers], {})
        rule, shared = self._rule_after(readers) if nfa.counters else (UNCOUNTED, None)
        number = self._numbers.setdefault((subset, rule), len(self._subsets))
        if number == len(self._subsets):
            if number >= MAX_STATES:
                raise TooLargeError
            self._subsets.append(subset)
            self.rules.append(rule)
        if shared:
            self._shared[shared].add(number)
        return number

    def _closure(self, states: Iterable[int], more_links: Mapping[int, int]) -> _Subset:
        """Follows all links. A state that only links on is left out, so that fewer sets differ."""
        links, pending = self._nfa.links, list(states)
        seen, steps = set(pending), 5
        for state in pending:
            steps += 1 + len(links[state]) // 4
            for linked in [more_links[state]] if state in more_links else links[state]:
                if linked not in seen:
                    seen.add(linked)
                    pending.append(linked)
        spend(steps)
        return frozenset([state for state in pending if not links[state]])

    def _rule_after(self, readers: tuple[int, ...]) -> tuple[Rule, Counter | None]:
        """Returns the rule after the `readers`, and its counter if some of them are outside it."""
        spend(4 * len(readers))
        counters = {self._nfa.rule_after(it): self._nfa.counters.get(it) for it in readers}
        if len(counters) == 1:
            return next(iter(counters)), None
        rule = max(counters, key=lambda it: it.limit)
        counter = counters[rule]
        if counter and counter.counts_characters and counters.keys() == {rule, Rule(rule.unit)}:
            return rule, counter
        self.disputed.add(_first_to_give_up(counters.values()).language)
        return rule, None

    def _check_shared(self) -> None:
        """A counter may run beside an uncounted way to read only if that ends within its limit."""
        for counter, states in self._shared.items():
            spend(sum(len(self.edges[state]) for state in states))
            numbers = {state: number for number, state in enumerate(states)}
            steps = [
                {numbers[to]: self.rules[to].step for _, _, to in self.edges[it] if to in states}
                for it in states
            ]
            if 1 + longest_path(steps) >= counter.limit:  # One step may lead into those states.
                self.disputed.add(counter.language)


def longest_path(moves: Sequence[Mapping[int, int]]) -> float:
    """`moves` has, for each state, the length of the way to each state after it."""
    spend(10 * len(moves))
    longest: dict[int, int] = {}
    try:
        for state in TopologicalSorter(dict(enumerate(moves))).static_order():
            longest[state] = max((it + longest[to] for to, it in moves[state].items()), default=0)
    except CycleError:
        return math.inf
    return max(longest.values())


def _first_to_give_up(counters: Iterable[Counter | None]) -> Counter:
    """Returns the smallest of the outermost counters that the ways to read a text disagree on."""
    levels = list(zip_longest(*(counter.nest() if counter else [] for counter in counters)))
    differing = (it for it in levels if len({each and each.limit for each in it}) > 1)
    counter: Counter = min(filter(None, next(differing, levels[-1])), key=lambda it: it.limit)
    return counter


def _parts(sets: Sequence[Characters]) -> _Parts:
    toggled: dict[int, set[int]] = defaultdict(set)
    for index, characters in enumerate(sets):
        spend(2 * len(characters))
        for start, stop in characters:
            toggled[start] ^= {index}
            toggled[stop] ^= {index}
    ranges = defaultdict(list)
    indices: frozenset[int] = frozenset()
    for start, stop in pairwise(sorted(toggled)):
        indices ^= toggled[start]
        spend(3 + len(indices) // 4)
        if indices:
            ranges[indices].append((start, stop))
    return [(sorted(indices), own) for indices, own in ranges.items()]
