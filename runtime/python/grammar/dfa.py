"""`Dfa`, the deterministic automaton over characters that a `Language` is compiled to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from onnxbake.grammar.characters import ANY_CHARACTER, Characters, joined
from onnxbake.grammar.language import (
    NO_BOUND,
    NOTHING,
    Language,
    counted,
    one_of,
    repeat,
    sequence,
    tick,
)
from onnxbake.grammar.nfa import UNCOUNTED, Nfa, Rule
from onnxbake.grammar.size import spend
from onnxbake.grammar.subsets import Edge, Subsets, longest_path

Spelling = Callable[[Characters], Language]
"""Says how a character of a set is written."""


@dataclass(frozen=True, eq=False)
class Dfa:
    """An automaton that starts in state 0, and in which every state can reach an accepting one.

    So whatever it has read can be completed. If no text fits, it has no states.
    """

    edges: list[list[Edge]]
    accepting: list[bool]
    rules: Sequence[Rule] = ()
    """The rule of each state, if the automaton has counters."""

    @staticmethod
    def of(*languages: Language, without: Language = NOTHING) -> "Dfa":
        """Returns the automaton of the texts that are in all `languages`, and not in `without`.

        It has no counters.
        """
        found = Subsets(Nfa(), languages, without)
        return Dfa(found.edges, found.accepting).without_dead_ends()

    @staticmethod
    def with_counters(language: Language) -> "Dfa":
        """Returns an automaton that counts, wherever the ways to read a text agree on the count."""
        unrolled: set[object] = set()
        while (found := Subsets(Nfa(unrolled), [language], NOTHING)).disputed:
            unrolled |= found.disputed
        rules = found.rules if set(found.rules) != {UNCOUNTED} else ()
        return Dfa(found.edges, found.accepting, rules).without_dead_ends()

    def without_dead_ends(self) -> "Dfa":
        sources = defaultdict(set)
        for state, edges in enumerate(self.edges):
            for _, _, target in edges:
                sources[target].add(state)
        pending = [state for state, accepts in enumerate(self.accepting) if accepts]
        alive = set(pending)
        for state in pending:
            pending += sources[state] - alive
            alive |= sources[state]
        if len(alive) == len(self.edges):
            return self
        numbers = {state: number for number, state in enumerate(sorted(alive))}
        kept = [
            [Edge(start, stop, numbers[to]) for start, stop, to in self.edges[state] if to in alive]
            for state in numbers
        ]
        rules = self.rules and [self.rules[state] for state in numbers]
        return Dfa(kept, [self.accepting[state] for state in numbers], rules)

    def language(self, spell: Spelling = one_of) -> Language:
        """Returns its language, in which `spell` says how a character of a set is written."""
        spelled = {characters: spell(characters) for characters in self._character_sets}

        def add(nfa: Nfa, then: int) -> int:
            states = [nfa.add_state(then if accepts else None) for accepts in self.accepting]
            for state, moves in zip(states, self._moves, strict=True):
                for target, characters in moves.items():
                    nfa.links[state].append(spelled[characters](nfa, states[target]))
            return nfa.add_state(*states[:1])

        return add

    def at_most(self, most: int | None, spell: Spelling = one_of) -> Language:
        """Returns its texts of at most so many characters, which are counted if that is needed.

        A character that is not counted, such as a closing quote, or the end must follow.
        """
        if most is None or most >= NO_BOUND or not self.edges:
            return self.language(spell)
        if longest_path([dict.fromkeys(moves, 1) for moves in self._moves]) <= most:
            return self.language(spell)
        if self._shortest() > most:
            return NOTHING

        def unrolled(nfa: Nfa, then: int) -> int:
            short = Dfa.of(self.language(), repeat(one_of(ANY_CHARACTER), 0, most))
            return short.language(spell)(nfa, then)

        endless = self.language(lambda characters: sequence(spell(characters), tick))
        return counted(endless, most + 1, unrolled, counts_characters=True) if most else unrolled

    @cached_property
    def _moves(self) -> list[dict[int, Characters]]:
        """For each state, the characters that lead to each of the states after it."""
        moves = []
        for edges in self.edges:
            spend(5 + 3 * len(edges))
            by_target = defaultdict(list)
            for start, stop, target in edges:
                by_target[target].append((start, stop))
            moves.append({target: joined(ranges) for target, ranges in by_target.items()})
        return moves

    @cached_property
    def _character_sets(self) -> set[Characters]:
        return {characters for moves in self._moves for characters in moves.values()}

    def _shortest(self) -> int:
        """Returns the length of the shortest text."""
        pending, lengths = [0], {0: 0}
        for state in pending:
            for target in self._moves[state]:
                if target not in lengths:
                    lengths[target] = lengths[state] + 1
                    pending.append(target)
        return min(length for state, length in lengths.items() if self.accepting[state])
