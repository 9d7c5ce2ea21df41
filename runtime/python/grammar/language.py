"""`Language`, a regular set of texts, and the functions that build one from others.

A language is a function that adds its states to a nondeterministic automaton. It is given the state
that follows it, and returns the state at which it begins. So it can be used any number of times.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from onnxbake.grammar.size import MAX_NFA_STATES, TooLargeError

Characters: TypeAlias = tuple[tuple[int, int], ...]
"""A set of code points, as ranges `[start, stop)` that do not overlap."""

ANY_CHARACTER: Characters = ((0, 0xD800), (0xE000, 0x110000))
"""All that UTF-8 can hold, which leaves out the surrogates."""


class Nfa:
    """A nondeterministic automaton, whose states are numbered from 0."""

    def __init__(self) -> None:
        self.links: list[list[int]] = []
        """For each state, the states that it leads to without reading anything."""

        self.reads: dict[int, tuple[Characters, int]] = {}
        """For each state that reads a character: those that it takes, and the state after."""

        self.at_start: dict[int, int] = {}
        self.at_end: dict[int, int] = {}
        """Links that hold only at the start of the text, and only at its end."""

    def add_state(self, *links: int | None) -> int:
        """Returns a new state, which leads to those of `links` that are not None."""
        if len(self.links) >= MAX_NFA_STATES:
            raise TooLargeError
        self.links.append([link for link in links if link is not None])
        return len(self.links) - 1


Language: TypeAlias = Callable[[Nfa, int], int]


def common(first: Characters, second: Characters) -> Characters:
    """Returns the characters that are in both sets."""
    overlaps = ((max(a, c), min(b, d)) for a, b in first for c, d in second if a < d and c < b)
    return tuple(overlaps)


def characters_of(text: Iterable[str]) -> Characters:
    return tuple((code, code + 1) for code in sorted(set(map(ord, text))))


def one_of(characters: Characters) -> Language:
    characters = common(characters, ANY_CHARACTER)

    def add(nfa: Nfa, then: int) -> int:
        state = nfa.add_state()
        nfa.reads[state] = characters, then
        return state

    return add


def literal(text: str) -> Language:
    if len(text) > MAX_NFA_STATES:
        raise TooLargeError
    return sequence(*(one_of(characters_of(character)) for character in text))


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


def in_order(members: Sequence[tuple[Language, bool]], separator: Language) -> Language:
    """Returns the members in their order, with separators. A flag says whether each is required."""

    def add(nfa: Nfa, then: int) -> int:
        # These are where the rest begins, if no member came before it and if one did.
        as_first = as_later = then
        for member, is_required in reversed(members):
            entry = member(nfa, as_later)
            as_first = nfa.add_state(entry, None if is_required else as_first)
            as_later = nfa.add_state(separator(nfa, entry), None if is_required else as_later)
        return as_first

    return add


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
