"""Joins the frame with a call's grammars and tools, into the automaton that the search follows.

The frame leads into the answer's grammar, or into a trie of the tools' names. Each name leads to
where the calls' grammar expects that tool's arguments, and their end leads back into the frame. So
the caller's grammars know no markup, and a token costs what it costs under a single grammar.
"""

from itertools import product

from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    scalar,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import compact, histogram
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import DEAD, NO_BYTE, START, Automaton, Transitions
from onnxbake.graphs.grammar.joining import aligned, new_numbers, stacked
from onnxbake.graphs.grammar.reading import from_tensor, trie_of
from onnxbake.graphs.tasks.generate.turn.calls import BEFORE_ARGUMENTS, BEFORE_NAME, CLOSING
from onnxbake.graphs.tasks.generate.turn.frame import (
    AFTER_ARGUMENTS,
    NAME,
    Calls,
    Mode,
    Text,
    build_frame,
)
from onnxbake.graphs.tasks.generate.turn.markup import LINE_BREAK, CallMarkup, Markup
from onnxbake.graphs.tasks.generate.turn.offer import Offer
from onnxbake.graphs.text import utf8


class Gate:
    """What one call allows in a turn. The `answer` holds its text, if the call `has_answer`.

    `offer` is None if the bundle takes no tools.
    """

    def __init__(
        self, markup: Markup, answer: Transitions, has_answer: Array, offer: Offer | None
    ) -> None:
        self.markup, self.offer, self._answer = markup, offer, answer
        self.is_active = has_answer if offer is None else has_answer | offer.has_tools
        self.constrains_text = has_answer if offer is None else has_answer & ~offer.requires_call

    def gives_way(self, marker: bytes) -> Array:
        """Return whether the answer may start as `marker` does, which then is no marker."""
        return self.constrains_text & (_after(self._answer, marker[0])[START] != DEAD)

    @scope("gate")
    def transitions(self) -> Transitions:
        frame, starts_answer = self._frame()
        parts = [frame, self._answer]
        if self.markup.calls and self.offer:
            parts, targets = self._with_calls(parts, self.markup.calls, self.offer)
        else:
            targets = new_numbers(parts)
        frame, answer, *others = aligned(parts, targets)

        # The answer's first byte outranks a marker's, but not a line break after the reasoning.
        is_line_break = arange(frame.table.size(1)) == frame.classes[LINE_BREAK]
        is_gap = is_line_break & (frame.table != DEAD)
        answers = starts_answer[:, None] & (answer.table[START] != DEAD) & ~is_gap
        frame = frame._replace(
            table=where(answers, answer.table[START], frame.table),
            accepting=frame.accepting | (starts_answer & answer.accepting[START]),
        )
        return stacked([frame, answer, *others])

    def _frame(self) -> tuple[Transitions, Array]:
        """Return the frame of this call's mode, and the states at which the answer may begin."""
        modes, mode = [Mode(Text.CONSTRAINED, Calls.NONE)], scalar(0)
        if offer := self.offer:
            modes = [Mode(*fields) for fields in product(Text, Calls)]
            text = where(self.constrains_text, int(Text.CONSTRAINED), int(Text.FREE))
            text = where(offer.requires_call, int(Text.NONE), text)
            calls = where(offer.allows_several, int(Calls.SEVERAL), int(Calls.ONE))
            mode = text * len(Calls) + where(offer.allows_calls, calls, int(Calls.NONE))
        frame = build_frame(self.markup, modes)
        accepting, cells = constant(frame.accepting)[mode], table(frame.table)[mode]
        own = Transitions(table(frame.classes), accepting, cells, rules=full([3, 0], 0))
        return own, constant(frame.starts_answer)[mode]

    def _with_calls(
        self, parts: list[Transitions], markup: CallMarkup, offer: Offer
    ) -> tuple[list[Transitions], list[Array]]:
        """Add the names and the calls' grammar to the `parts`. Also returns all their targets."""
        message = (
            "choices or grammar allow an answer that starts as this model's calls of tools do: give"
            " a tool_choice other than auto, or drop the tools or the grammar"
        )
        is_ambiguous = offer.allows_calls & self.gives_way(markup.markers[0])
        names = require(offer.names, ~is_ambiguous, message)
        trie, name_ends = trie_of(_around(b"", names, markup.before_arguments, utf8.PADDING))
        message = "two tools have the same name: rename one"
        name_ends = require(name_ends, histogram(name_ends, trie.table.size(0)).max() <= 1, message)
        calls = from_tensor(offer.grammar, "tool_grammar")
        entries = _argument_starts(calls, names)

        ends_arguments = calls.accepting[_after(calls, CLOSING[0])]
        parts = [*parts, *(it._replace(accepting=it.accepting & False) for it in (trie, calls))]
        in_frame, in_answer, in_trie, in_calls = new_numbers(parts)
        return parts, [
            where(in_frame == NAME, in_trie[START], in_frame),
            in_answer,
            scatter(in_trie, name_ends, in_calls[entries]),
            where(ends_arguments, AFTER_ARGUMENTS, in_calls),
        ]


def _argument_starts(calls: Transitions, names: Array) -> Array:
    """Return the state of the grammar `calls` in which it expects the arguments of each name."""
    starts, heads = full([names.size(0)], START), _around(BEFORE_NAME, names, BEFORE_ARGUMENTS)
    uncounted = calls._replace(rules=calls.rules[:, :0])  # Nothing is counted before the arguments.
    states = Automaton(uncounted, skips_first_space=False).read_rows(starts, heads)
    message = (
        "tool_grammar must have a call of each tool, whose arguments are an object: make it with"
        " `onnxbake grammar --tools` from the same tools"
    )
    allowed = calls.table[states][:, calls.classes] != DEAD  # [names, 256]
    return require(states, (allowed == (arange(256) == ord("{"))).all(), message)


def _around(before: bytes, names: Array, after: bytes, padding: int = NO_BYTE) -> Array:
    """Return each of the padded `names` between these two texts."""
    first, last = (table([[*text]]).expand(names.size(0), len(text)) for text in (before, after))
    rows = concat([first, names, last], axis=1)
    return compact(rows, rows != utf8.PADDING, padding)


def _after(automaton: Transitions, byte: int) -> Array:
    """Return the state that `byte` leads to from each state."""
    return automaton.table[:, automaton.classes[byte]]
