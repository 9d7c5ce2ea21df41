"""`Nfa`, the nondeterministic automaton that a `Language` adds its states to, and its counters.

A counter bounds the length of a string or a list, which would otherwise need a copy of its states
for each character or item. A text that is being read has one number, its count. Counters that are
inside each other are the digits of that number, and the innermost is the highest.
"""

from collections.abc import Collection
from typing import NamedTuple

from onnxbake.grammar.characters import Characters
from onnxbake.grammar.size import MAX_COUNT, MAX_NFA_STATES, TooLargeError, spend

_MAX_INT32 = 2**31 - 1
_STEPS_A_STATE = 5


class Rule(NamedTuple):
    """What happens to the count when a character leads to a state of the finished automaton.

    With no `limit`, the count is taken modulo `unit`, which drops the counters that have ended.
    Otherwise it rises by `step * unit`, and the text fails unless it stays below `limit * unit`.
    """

    unit: int = 1
    step: int = 0
    limit: int = 0

    @property
    def size(self) -> int:
        """The count is below this in the state."""
        return self.unit * max(self.limit, 1)


UNCOUNTED = Rule()


class Counter(NamedTuple):
    language: object
    """The language that asked for it."""

    unit: int
    limit: int
    counts_characters: bool
    """If so, no other counter is inside it."""

    outer: "Counter | None"

    def rule(self, *, step: bool) -> Rule:
        """Returns the rule after a character inside it, which is counted if `step` is true."""
        if step or self.counts_characters:
            return Rule(self.unit, int(step), self.limit)
        return Rule(self.unit * self.limit)

    def nest(self) -> list["Counter"]:
        """Returns the counters around it from the outermost on, and itself."""
        return [*(self.outer.nest() if self.outer else ()), self]


class Nfa:
    """A nondeterministic automaton, whose states are numbered from 0.

    It has counters only if `unrolled` is given, and then not for the languages in that.
    """

    def __init__(self, unrolled: Collection[object] | None = None) -> None:
        self.links: list[list[int]] = []
        """For each state, the states that it leads to without reading anything."""

        self.reads: dict[int, tuple[Characters, int]] = {}
        """For each state that reads a character: those that it takes, and the state after."""

        self.at_start: dict[int, int] = {}
        self.at_end: dict[int, int] = {}
        """Links that hold only at the start of the text, and only at its end."""

        self.counter: Counter | None = None
        """The innermost counter around the states that are being added."""

        self.counters: dict[int, Counter] = {}
        """The innermost counter around each state that reads, if it has one."""

        self.ticks: set[int] = set()
        """A character that leads to one of these states is counted."""

        self._unrolled = unrolled

    def add_state(self, *links: int | None) -> int:
        """Returns a new state, which leads to those of `links` that are not None."""
        if len(self.links) >= MAX_NFA_STATES:
            raise TooLargeError
        spend(_STEPS_A_STATE + len(links))
        self.links.append([link for link in links if link is not None] if links else [])
        return len(self.links) - 1

    def add_reader(self, characters: Characters, then: int) -> int:
        """Returns a new state, from which each of the characters leads to `then`."""
        state = self.add_state()
        self.reads[state] = characters, then
        if self.counter:
            self.counters[state] = self.counter
        return state

    def new_counter(self, language: object, limit: int, counts_characters: bool) -> Counter | None:
        """Returns a counter inside the present one, or None if the language must do without."""
        unit = self.counter.unit * self.counter.limit if self.counter else 1
        most = MAX_COUNT if counts_characters else _MAX_INT32
        if self._unrolled is None or language in self._unrolled or unit * limit > most:
            return None
        return Counter(language, unit, limit, counts_characters, self.counter)

    def rule_after(self, reader: int) -> Rule:
        counter = self.counters.get(reader)
        return counter.rule(step=self.reads[reader][1] in self.ticks) if counter else UNCOUNTED
