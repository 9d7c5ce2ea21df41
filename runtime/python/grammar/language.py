"""`Language`, a regular set of texts, and the functions that build one from others.

A language is a function that adds its states to a nondeterministic automaton. It is given the state
that follows it, and returns the state at which it begins. So it can be used any number of times.
"""

from collections.abc import Callable
from typing import TypeAlias

from onnxbake.grammar.characters import ANY_CHARACTER, Characters, common
from onnxbake.grammar.nfa import Nfa

Language: TypeAlias = Callable[[Nfa, int], int]

NO_BOUND = 2**30
"""No output is this long, so a bound from here on limits nothing. Some tools write 2**31 - 1."""

_SURROGATES = range(0xD800, 0xE000)


def one_of(characters: Characters) -> Language:
    characters = common(characters, ANY_CHARACTER)
    return lambda nfa, then: nfa.add_reader(characters, then)


def literal(text: str) -> Language:
    def add(nfa: Nfa, then: int) -> int:
        for code in map(ord, reversed(text)):
            then = nfa.add_reader(() if code in _SURROGATES else ((code, code + 1),), then)
        return then

    return add


def sequence(*parts: Language) -> Language:
    def add(nfa: Nfa, then: int) -> int:
        for part in reversed(parts):
            then = part(nfa, then)
        return then

    return add


def either(*options: Language) -> Language:
    return lambda nfa, then: nfa.add_state(*(option(nfa, then) for option in options))


EMPTY_TEXT, NOTHING = sequence(), either()


def optional(language: Language) -> Language:
    return either(language, EMPTY_TEXT)


def repeat(
    item: Language, fewest: int = 0, most: int | None = None, separator: Language = EMPTY_TEXT
) -> Language:
    """Returns `fewest` to `most` items. With no `most`, the last copy of the item loops."""

    def add(nfa: Nfa, then: int) -> int:
        copies = max(fewest, 1) if most is None else most
        next_copy = None
        for number in range(copies, 0, -1):  # They are added from the last to the first.
            after = nfa.add_state(then if number >= fewest else None)
            copy = item(nfa, after)
            if next_copy is not None:
                nfa.links[after].append(separator(nfa, next_copy))
            elif most is None:
                nfa.links[after].append(separator(nfa, copy))
            next_copy = copy
        return nfa.add_state(then if fewest == 0 else None, next_copy)

    return add


ANY_TEXT = repeat(one_of(ANY_CHARACTER))


def counted_repeat(
    item: Language, fewest: int, most: int | None, mark: str, padding: Language = EMPTY_TEXT
) -> Language:
    """Like `repeat`, with `mark` and `padding` as the separator, but `most` costs no states.

    The marks are counted. A character must follow, such as a closing bracket, which ends the count.
    """
    most = None if most is None or most >= NO_BOUND else most
    unrolled = repeat(item, fewest, most, sequence(literal(mark), padding))
    if most is None or most <= max(fewest, 1):
        return unrolled if most is None or fewest <= most else NOTHING
    endless = repeat(item, fewest, None, sequence(literal(mark), tick, padding))
    return counted(endless, most, unrolled, counts_characters=False)


def counted(
    endless: Language, limit: int, unrolled: Language, *, counts_characters: bool
) -> Language:
    """Returns the texts of `endless` that pass fewer than `limit` of its `tick`s.

    `unrolled` has the same texts with no counter, for where the automaton cannot have one.
    """

    def add(nfa: Nfa, then: int) -> int:
        counter = nfa.new_counter(add, limit, counts_characters)
        if counter is None:
            return unrolled(nfa, then)
        nfa.counter = counter
        start = endless(nfa, then)
        nfa.counter = counter.outer
        return start

    return add


def tick(nfa: Nfa, then: int) -> int:
    """The empty text, at which the character just before it is counted."""
    state = nfa.add_state(then)
    nfa.ticks.add(state)
    return state


def text_start(nfa: Nfa, then: int) -> int:
    """The language of a regex's `^`."""
    state = nfa.add_state()
    nfa.at_start[state] = then
    return state


def text_end(nfa: Nfa, then: int) -> int:
    """The language of a regex's `$`."""
    state = nfa.add_state()
    nfa.at_end[state] = then
    return state
