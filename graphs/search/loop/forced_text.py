"""Drafts the text that a grammar forces, such as the keys and punctuation of JSON.

The model still has to read those tokens, but it reads them in one step. As with any draft, only the
tokens that the search itself picks are kept. So the result is that of a search without drafts, even
where the model would split the same text in another way.
"""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, full, minimum, scatter, take_along, where
from onnxbake.graphs.core.ragged import histogram
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import DEAD, SPACE, Automaton
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.search.engine import Search
from onnxbake.graphs.search.loop.prompt_lookup import LONGEST_DRAFT
from onnxbake.graphs.search.loop.state import ActiveRows

_DOUBLINGS = 6
"""A draft is made from at most 2 ** this many bytes."""


class ForcedText:
    """Drafts tokens for a single sequence under a grammar, in greedy search and in sampling.

    Create it outside the loop, so that its set-up runs once, and call it inside.
    """

    @scope("draft")
    def __init__(self, search: Search, constraint: Constraint) -> None:
        is_one_sequence = search.text_count * search.settings.sequences_per_text == 1
        self._is_enabled = is_one_sequence & constraint.is_active
        self._trie = constraint.trie
        # A step adds one token beyond the draft.
        self._max_draft_end = search.plan.max_new_tokens[0] - 1
        self._bytes, following = _expected_bytes(constraint.automaton)
        self._jumps = [following]
        """Entry `n` has the state that is `2 ** n` expected bytes on, or the dead one."""

        for _ in range(_DOUBLINGS - 1):
            self._jumps.append(self._jumps[-1][self._jumps[-1]])

    @scope("draft")
    def __call__(self, active: ActiveRows, otherwise: Array) -> Array:
        """Return the draft [rows, n] of the forced text or, if there is none, `otherwise`."""
        first = active.grammar_states[:1]

        def draft() -> Array:
            states = first
            for jump in self._jumps:
                states = concat([states, jump[states]])
            data = self._bytes[states]
            count = minimum(self._max_draft_end - active.generated.size(1), LONGEST_DRAFT)
            return self._trie.split(data[data >= 0])[None, :count]

        return cond(self._is_enabled & (self._bytes[first][0] >= 0), draft, lambda: otherwise)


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
