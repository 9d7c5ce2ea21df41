"""The *frame*: an automaton of a turn's markup and free text, made at bake time. It adds no nodes.

It lacks what only a call knows: the answer's grammar, and the tools' names and arguments. `gate.py`
joins those to it. There is one table for each `Mode`, so a call only has to pick its own.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum, auto
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.tasks.generate.turn.markup import LINE_BREAK, LONGEST_GAP, Markup


class Text(IntEnum):
    """What a turn may have as its text."""

    FREE = 0
    CONSTRAINED = 1
    NONE = 2


class Calls(IntEnum):
    """How many calls a turn may have."""

    NONE = 0
    ONE = 1
    SEVERAL = 2


class Mode(NamedTuple):
    text: Text
    calls: Calls


class _Phase(Enum):
    DEAD = auto()
    FIRST = auto()
    """The start of the turn, and the start of a marker there."""

    REASONING = auto()
    GAP = auto()
    ANSWER = auto()
    """The start of a marker that follows the reasoning."""

    TEXT = auto()
    BEFORE_NAME = auto()
    NAME = auto()
    AFTER_ARGUMENTS = auto()


class _State(NamedTuple):
    phase: _Phase
    pending: bytes = b""
    """The part of the markup that has been read."""


_FIXED = (_Phase.DEAD, _Phase.FIRST, _Phase.REASONING, _Phase.NAME, _Phase.AFTER_ARGUMENTS)
REASONING, NAME, AFTER_ARGUMENTS = 2, 3, 4
"""The states that have the same number in every mode. `NAME` is where a tool's name must begin."""


class Frame(NamedTuple):
    """The tables of all modes, padded with dead states to one size."""

    classes: npt.NDArray[np.int64]
    """[256]"""

    table: npt.NDArray[np.int64]
    """[modes, states, classes]"""

    accepting: npt.NDArray[np.bool_]
    starts_answer: npt.NDArray[np.bool_]
    """[modes, states]: where the answer's grammar may begin."""


def build_frame(markup: Markup, modes: Sequence[Mode]) -> Frame:
    """Each byte of the markup has a class of its own, and all other bytes share class 0."""
    texts = [*(markup.reasoning or ())]
    if calls := markup.calls:
        texts += [*calls.markers, calls.before_name, calls.separator or b"", calls.closing]
    own = sorted({LINE_BREAK, *b"".join(texts)})
    classes = np.zeros(256, np.int64)
    classes[own] = np.arange(len(own)) + 1
    examples = [int(np.argmin(classes)), *own]

    rules = [_Rules(markup, mode) for mode in modes]
    explored = [each.explore(examples) for each in rules]
    shape = len(modes), max(len(states) for states, _ in explored)
    frame = Frame(
        classes,
        np.zeros((*shape, len(examples)), np.int64),
        np.zeros(shape, bool),
        np.zeros(shape, bool),
    )
    for number, (each, (states, rows)) in enumerate(zip(rules, explored, strict=True)):
        frame.table[number, : len(states)] = rows
        frame.accepting[number, : len(states)] = list(map(each.accepts, states))
        frame.starts_answer[number, : len(states)] = list(map(each.starts_answer, states))
    return frame


class _Rules:
    """What may follow what, in one mode."""

    def __init__(self, markup: Markup, mode: Mode) -> None:
        self._markup, self._mode = markup, mode
        # Free text must know the markers even if calls are forbidden, so as never to write one.
        knows_markers = mode.calls != Calls.NONE or mode.text == Text.FREE
        self._markers = markup.calls.markers if markup.calls and knows_markers else ()

    def explore(self, examples: Sequence[int]) -> tuple[list[_State], list[list[int]]]:
        """Return the states, and for each the numbers of those after each of the `examples`."""
        states, rows = list(map(_State, _FIXED)), []
        for state in states:  # The list grows as new states are found.
            targets = [self._after(state, byte) for byte in examples]
            states += [target for target in dict.fromkeys(targets) if target not in states]
            rows.append(list(map(states.index, targets)))
        return states, rows

    def accepts(self, state: _State) -> bool:
        if state.phase == _Phase.AFTER_ARGUMENTS and (calls := self._markup.calls):
            # A line break after a call must not commit the model to another one.
            return state.pending.startswith(calls.closing) and not state.pending.removeprefix(
                calls.closing
            ).strip(b" \n")
        is_text = state.phase in (_Phase.FIRST, _Phase.GAP, _Phase.ANSWER, _Phase.TEXT)
        return is_text and self._mode.text == Text.FREE

    def starts_answer(self, state: _State) -> bool:
        is_start = state == _State(_Phase.FIRST) or state.phase == _Phase.GAP
        return is_start and self._mode.text == Text.CONSTRAINED

    def _after(self, state: _State, byte: int) -> _State:
        reasoning, calls = self._markup.reasoning, self._markup.calls
        read = state.pending + bytes([byte])
        match state.phase:
            case _Phase.REASONING if reasoning:
                if read == reasoning.closing:
                    return _State(_Phase.GAP)
                return _State(_Phase.REASONING, _overlap(read, [reasoning.closing]))
            case _Phase.GAP:
                if byte == LINE_BREAK and len(read) <= LONGEST_GAP:
                    return _State(_Phase.GAP, read)
                return self._at_start(_Phase.ANSWER, read[-1:])
            case _Phase.FIRST | _Phase.ANSWER:
                return self._at_start(state.phase, read)
            case _Phase.TEXT:
                return self._in_text(read)
            case _Phase.BEFORE_NAME if calls:
                return _toward_name(state.phase, read, calls.before_name)
            case _Phase.AFTER_ARGUMENTS if calls:
                if calls.closing.startswith(read):
                    return _State(state.phase, read)
                if self._mode.calls == Calls.SEVERAL and calls.separator:
                    return _toward_name(state.phase, read, calls.separator)
        return _State(_Phase.DEAD)

    def _at_start(self, phase: _Phase, read: bytes) -> _State:
        """Return the state after `read`, which is all that the turn or its answer has so far."""
        opening = self._markup.own_opening if phase == _Phase.FIRST else None
        if read == opening:
            return _State(_Phase.REASONING)
        if read in self._markers:
            return self._after_marker()
        if any(marker.startswith(read) for marker in (*self._markers, opening or b"")):
            return _State(phase, read)
        return self._in_text(read) if self._mode.text == Text.FREE else _State(_Phase.DEAD)

    def _in_text(self, read: bytes) -> _State:
        calls = self._markup.calls
        markers = () if calls is None or calls.is_bare else tuple(self._markers)
        if read.endswith(markers):
            return self._after_marker()
        return _State(_Phase.TEXT, _overlap(read, markers))

    def _after_marker(self) -> _State:
        if self._mode.calls == Calls.NONE or self._markup.calls is None:
            return _State(_Phase.DEAD)
        return _toward_name(_Phase.BEFORE_NAME, b"", self._markup.calls.before_name)


def _toward_name(phase: _Phase, read: bytes, text: bytes) -> _State:
    """Return the state after `read`, if `text` must be written before a name."""
    if read == text:
        return _State(_Phase.NAME)
    return _State(phase, read) if text.startswith(read) else _State(_Phase.DEAD)


def _overlap(read: bytes, markers: Iterable[bytes]) -> bytes:
    """Return the longest end of `read` with which one of the `markers` begins."""
    starts = (marker[:end] for marker in markers for end in range(len(marker)))
    return max(filter(read.endswith, starts), key=len, default=b"")
