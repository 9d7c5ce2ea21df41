"""`Constraint`, the logits processor that holds the output to a grammar.

Each row is in a state of the automaton. A token is allowed if its bytes do not lead to the dead
state, and an EOS only if the text may end there. The grammar outranks the other processors: if they
ban every token that it allows, they are set aside for that step.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    isin,
    minimum,
    nonzero,
    scatter,
    table,
    take_along,
    top_k_of_many,
    where,
)
from onnxbake.graphs.core.ragged import compact, histogram
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.grammar.automaton import DEAD, NO_BYTE, Automaton, Transitions
from onnxbake.graphs.grammar.token_trie import TokenTrie
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary, TokenBytes
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.text.utf8 import PADDING

NO_TOKEN_FITS = (
    "no token can continue the output as choices or grammar demand: use only characters that this"
    " model can write, and keep an eos_token_id"
)

_SHORTLIST_MARGIN = 14
_MAX_SHORTLIST = 256


class Constraint:
    """The grammar of one call. Unless the scalar `is_active` is true, it allows everything.

    If it `has_free_text`, a state that takes a byte which is no UTF-8 stands for text of any form,
    such as reasoning. There the model may also write the tokens that have no bytes.
    """

    @scope("grammar")
    def __init__(
        self,
        transitions: Transitions,
        is_active: Array,
        vocabulary: GrammarVocabulary,
        eos_token_ids: Array,
        *,
        has_free_text: bool = False,
    ) -> None:
        self.is_active = is_active
        self.automaton = Automaton(transitions, vocabulary.skips_first_space)
        self.token_bytes, self.trie = TokenBytes(vocabulary), TokenTrie(vocabulary.tokens)
        self._vocab_size, self._eos = len(vocabulary.tokens), eos_token_ids
        self._silent_tokens = [n for n, data in enumerate(vocabulary.tokens) if not data]
        self._is_free = None
        if has_free_text:
            self._is_free = self.automaton.table[:, self.automaton.classes[PADDING]] != DEAD

    @scope("grammar")
    def advance(self, states: Array, tokens: Array) -> Array:
        """Return the `states` [rows] after `tokens` [rows, count], which are padded with -1."""

        def read() -> Array:
            data = self.token_bytes.padded(tokens.reshape(-1))
            data = data.reshape(tokens.size(0), tokens.size(1) * data.size(1))
            return self.automaton.read_rows(states, compact(data, data != NO_BYTE, NO_BYTE))

        return cond(self.is_active, read, lambda: states)

    @scope("grammar")
    def mask(
        self, scores: Array, unprocessed: Array, states: Array, wanted: Array, forced: Array
    ) -> Array:
        """Return `scores` [rows, vocab], in which at most the allowed tokens are not banned.

        The search takes no more than the `wanted` best of a row, or all if that is 0. So the best
        few tokens are tried first, and the trie is walked only for a row in which too few fit.
        `forced` [rows] is a token that must come next, or -1. It is allowed even with no bytes.
        """
        vocab_size = self._vocab_size

        def masked() -> Array:
            length = minimum(2 * wanted + _SHORTLIST_MARGIN, min(_MAX_SHORTLIST, vocab_size))
            best, tokens = top_k_of_many(scores, length, vocab_size)
            tokens = concat([tokens, self._eos.expand(states.size(), self._eos.size())], axis=1)
            fits = self._allows(states, tokens, forced)
            # A tie with the last of the shortlist may go on beyond it, and so does not count.
            found = (fits[:, :length] & (best > best[:, -1:])).sum(1)
            suffices = (found >= wanted) & (wanted > 0)
            places = tokens + arange(states.size())[:, None] * vocab_size
            places = places.reshape(-1)[fits.reshape(-1)]

            def shortlisted() -> _Allowed:
                return _Allowed(places, scores.reshape(-1)[places])

            def widened() -> _Allowed:
                return self._widened(places, scores, unprocessed, where(suffices, DEAD, states))

            allowed = cond((suffices | (states == DEAD)).all(), shortlisted, widened)
            blank = full([states.size() * vocab_size], BANNED)
            return scatter(blank, *allowed).reshape(-1, vocab_size)

        return cond(self.is_active, masked, lambda: scores)

    def may_end(self, states: Array) -> Array:
        return self.automaton.accepts(states) | ~self.is_active

    @property
    def room(self) -> Array:
        """How many tokens, at most, it takes to finish a text that passes no state twice."""
        return where(self.is_active, self.automaton.room, 0)

    @scope("grammar")
    def is_whole(self, first_states: Array, tokens: Array, wanted: Array) -> Array:
        """Return which rows of `tokens` only an EOS can follow, among those that are `wanted`."""

        def read() -> Array:
            states = self.advance(full([tokens.size(0)], first_states), tokens)
            return wanted & self.automaton.is_finished(states)

        return cond(self.is_active & wanted.any(), read, lambda: full([tokens.size(0)], False))

    def or_nothing(self, tokens: Array, scores: Array) -> Array:
        """Return the `tokens` [rows] that were picked by `scores`, with -1 where all are banned."""
        is_banned = take_along(scores, tokens[:, None], axis=1)[:, 0] == BANNED
        return where(is_banned & self.is_active, -1, tokens)

    def _allows(self, states: Array, tokens: Array, forced: Array) -> Array:
        """Return which of each row's `tokens` [rows, count] may follow its state."""
        flat = tokens.reshape(-1)
        starts = states[:, None].expand(1, tokens.size(1)).reshape(-1)
        ends = self.automaton.read_rows(starts, self.token_bytes.padded(flat))
        counts = (self.token_bytes.lengths[flat] > 0) | (tokens == forced[:, None]).reshape(-1)
        if self._is_free is not None:
            counts = counts | self._is_free[self.automaton.row(starts)]
        fits = where(isin(flat, self._eos), self.automaton.accepts(ends), counts & (ends != DEAD))
        return fits.reshape(tokens.size(0), tokens.size(1))

    def _widened(
        self, places: Array, scores: Array, unprocessed: Array, states: Array
    ) -> "_Allowed":
        """Add to the `places` all other tokens that the `states` allow."""
        rows, tokens = self.trie.fitting(self.automaton, states)
        if self._is_free is not None:
            free_rows = nonzero(self._is_free[self.automaton.row(states)])[:, None]
            silent = table(self._silent_tokens).expand(free_rows.size(0), 1)
            rows = concat([rows, free_rows.expand(1, silent.size(1)).reshape(-1)])
            tokens = concat([tokens, silent.reshape(-1)])
        is_text = nonzero(~isin(tokens, self._eos))
        places = concat([places, (rows * self._vocab_size + tokens)[is_text]])
        rows, values = places // self._vocab_size, scores.reshape(-1)[places]
        is_stuck = histogram(rows[values > BANNED], states.size()) == 0
        return _Allowed(places, where(is_stuck[rows], unprocessed.reshape(-1)[places], values))


class _Allowed(NamedTuple):
    """The tokens that stay: their places in the flattened scores, and their scores."""

    places: Array
    scores: Array
