"""Drafts the text that a grammar forces, such as the keys and punctuation of JSON.

The model still has to read those tokens, but it reads them in one step. As with any draft, only the
tokens that the search itself picks are kept. So the result is that of a search without drafts, even
where the model would split the same text in another way. For the same reason a draft can ignore the
grammar's counters.
"""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, full, scatter, take_along, where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import DEAD, SPACE, Automaton
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.search.loop.drafters.drafter import Drafter, Request

_DOUBLINGS = 6
"""A draft is made from at most 2 ** this many bytes."""


class ForcedText(Drafter):
    """Drafts for a step that has a single row."""

    @scope("draft")
    def __init__(self, constraint: Constraint) -> None:
        self._is_active, self._trie = constraint.is_active, constraint.trie
        self._automaton = constraint.automaton
        self._bytes, following = _expected_bytes(constraint.automaton)
        self._jumps = [following]
        """Entry `n` has the state that is `2 ** n` expected bytes on, or the dead one."""

        for _ in range(_DOUBLINGS - 1):
            self._jumps.append(self._jumps[-1][self._jumps[-1]])

    @scope("draft")
    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        first, room = request.active.grammar_states[:1], request.room
        first = self._automaton.row(where(first > DEAD, first, DEAD))

        def spell() -> Array:
            states = first
            for jump in self._jumps:
                states = concat([states, jump[states]])
            data = self._bytes[states]
            return self._trie.split(data[data >= 0])[None, : room[0]]

        is_wanted = self._is_active & (room.size() == 1) & (draft.size(1) == 0)
        return cond(is_wanted & (self._bytes[first][0] >= 0), spell, lambda: draft), []


def _expected_bytes(automaton: Automaton) -> tuple[Array, Array]:
    """Return the byte that each state expects and the state after it, or -1 and the dead state.

    A state expects the only byte that it allows. It also expects a space that changes nothing else,
    as after a colon in JSON, since models write those.
    """
    table, classes = automaton.table, automaton.classes
    class_sizes = histogram(classes, table.size(1))
    allowed_bytes = where(table != DEAD, class_sizes, 0)  # [states, classes]
    has_one_byte = allowed_bytes.sum(1) == 1
    only_class = where(has_one_byte, (allowed_bytes * arange(table.size(1))).sum(1), 0)

    after_space = table[:, classes[SPACE]]
    changed_bytes = where(table[after_space] != table, class_sizes, 0).sum(1)
    is_padding = (after_space != DEAD) & (changed_bytes == 1)
    expects = (has_one_byte | is_padding) & ~automaton.accepting
    byte_of_class = scatter(full([table.size(1)], 0), classes, arange(256))
    byte = where(is_padding, SPACE, byte_of_class[only_class])
    following = take_along(table, classes[byte][:, None], axis=1)[:, 0]
    return where(expects, byte, -1), where(expects, following, DEAD)
