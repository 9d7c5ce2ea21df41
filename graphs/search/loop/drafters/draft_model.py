"""Drafts with a smaller model of the same vocabulary, which runs in a `Loop` of its own.

The small model's logits go through the search's own processors and sampler, with the random numbers
that the step will use. So it guesses what the search will pick, under a grammar too.

It drafts for as long as the chance that all its tokens are accepted is worth their cost. That
chance is its own confidence, times the *trust* that its earlier drafts in this row have earned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    full,
    maximum,
    minimum,
    nonzero,
    pad,
    scatter,
    take_along,
    where,
)
from onnxbake.graphs.core.packing import packed, unpacked
from onnxbake.graphs.core.ragged import appended
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Logits, LogitsNeeded, Model
from onnxbake.graphs.search.engine import Positions, Search
from onnxbake.graphs.search.loop.drafters.drafter import (
    Drafter,
    Request,
    token_share,
)
from onnxbake.graphs.search.loop.state import StepOutcome
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.state import State

_PROMPT_TOKENS = 256
_OPENING_TOKENS = 32
"""Of a longer prompt, a decoder reads only the opening and the end, so many tokens in all."""

_ENCODER_TOKENS = 512
"""An encoder reads at most so many tokens, from the start."""

_HIT_RATE = 0.62
"""How often a token that is yet to be drafted is accepted, if those before it are."""

_TOKENS_A_STEP = 1.6
"""What drafting yields in the time of a plain step. A guess has to gain tokens that fast."""

_LONG_DRAFT = 3
"""A row that has so many tokens from another drafter needs no more."""

_MEMORY = 0.98
"""Each step weighs the record of the earlier ones by this, so that trust can also recover."""

_PRIOR = 3.0
"""The record starts as if so many tokens had been expected, and accepted."""


@dataclass(frozen=True)
class Draft:
    """The smaller model that `--draft` names."""

    model: Model
    step_cost: float
    """The time of its step, as a share of the large model's."""

    def can_pay(self, token_cost: float) -> bool:
        """Whether even one token is worth drafting for a single row."""
        return _TOKENS_A_STEP * (token_cost + self.step_cost) < _HIT_RATE


class _Record(NamedTuple):
    """What the drafter knows of each row. All are [rows]."""

    stored_rows: Array
    """The row of the small model's state, which is selected only when that model next runs."""

    read: Array
    """How many of the tokens that the small model has read were accepted."""

    drafted_at: Array
    """The row's length where the small model's part of the last draft began."""

    expected: Array
    accepted: Array
    """Decaying counts of its tokens that were expected to be accepted, and of those that were."""

    @property
    def trust(self) -> Array:
        return minimum((self.accepted + _PRIOR) / (self.expected + _PRIOR), 1.0)


_RECORD = len(_Record._fields)


class DraftModel(Drafter):
    """Its state is a `_Record`, and then the lengths and tensors of the small model's state."""

    def __init__(self, search: Search, draft: Draft, token_cost: float) -> None:
        self._search, self._draft, self._token_cost = search, draft, token_cost
        is_worth_it = self._least_chance(search.text_count) < _HIT_RATE
        self._is_enabled = is_worth_it & (search.settings.sequences_per_text == 1)
        self._initial: State[Any]

    @scope("draft")
    def start(self, saved: Array | None) -> list[Array]:
        search, model = self._search, self._draft.model
        reads = self._is_enabled if saved is None else self._is_enabled & (saved.size() == 0)
        ids = self._shortened(minimum(search.input_ids, model.input_vocab_size - 1))
        # A model that is not needed gets as few tokens as it can take.
        state = model.start(ids[:, : where(reads, ids.size(1), int(not model.decoder_only))])
        zeros = full([search.text_count], 0.0)
        record = _Record(arange(search.text_count), state.lengths, state.lengths, zeros, zeros)
        arrays = [*record, *state.flatten()]
        if saved is not None:
            fresh = arrays
            arrays = cond(saved.size() > 0, lambda: unpacked(saved, like=fresh), lambda: fresh)
        self._initial = state = state.unflatten(arrays[_RECORD:])
        return [*arrays[:_RECORD], state.lengths, *state.tensors]

    @scope("draft")
    def save(self, state: Sequence[Array]) -> list[Array]:
        record, lengths, tensors = _split(state)
        return [packed([*record, *self._initial.restore(tensors, lengths).flatten()])]

    @scope("draft")
    def hear(self, outcome: StepOutcome, state: Sequence[Array]) -> list[Array]:
        record, lengths, tensors = _split(state)
        rows, read, drafted_at, expected, accepted = (x[outcome.parent_rows] for x in record)
        now = outcome.active.lengths
        # A step's last token is its own pick, and the others were drafted.
        accepted = accepted + maximum(now - 1 - drafted_at, 0).astype(FLOAT)
        record = _Record(rows, minimum(read, now), now, expected * _MEMORY, accepted * _MEMORY)
        return [*record, lengths, *tensors]

    @scope("draft")
    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        search, (active, rows, room) = self._search, request
        record, lengths, tensors = _split(state)
        least_chance = self._least_chance(room.size()) / record.trust
        given = (draft >= 0).sum(1)

        def goes_on(chance: Array, count: Array) -> Array:
            return (chance * _HIT_RATE > least_chance) & (count < room)

        @scope("draft")
        def draft_token(*carried: Array) -> list[Array]:
            is_on, draft, chance, grammar_states, expected, stored_rows, read, *rest = carried
            before = self._initial.restore(rest[1:], rest[0]).keep(stored_rows, read)
            sequences = appended(active.generated, draft)
            unread = where(is_on[:, None], search.unread(sequences, before, rows), -1)
            unread = minimum(unread, self._draft.model.input_vocab_size - 1)
            logits, after = self._draft.model.forward(unread, before, rows)

            on = nonzero(is_on)
            last_read = (after.lengths - read).cumsum()[on] - 1
            positions = Positions(rows.indices, rows.texts, sequences, grammar_states).take(on)
            prediction = search.predict(self._in_full(logits, last_read), positions)
            picks, confidence = search.guess(prediction)
            tokens = scatter(full([is_on.size()], -1), on, picks)[:, None]
            expected = expected + where(is_on, chance * _HIT_RATE, 0.0)
            chance = chance * scatter(full([is_on.size()], 0.0), on, confidence)

            draft = appended(draft, tokens)
            has_ended = search.finished(appended(sequences, tokens), rows.texts)
            is_on = goes_on(chance, (draft >= 0).sum(1)) & (tokens[:, 0] >= 0) & ~has_ended
            grammar_states = search.advance(grammar_states, tokens)
            progress = [is_on, draft, chance, grammar_states, expected]
            return [*progress, arange(is_on.size()), after.lengths, after.lengths, *after.tensors]

        certain = full([room.size()], 1.0)
        is_on = self._is_enabled & (given < _LONG_DRAFT) & goes_on(certain, given)
        grammar_states = search.advance(active.grammar_states, draft)
        progress = [is_on, draft, certain, grammar_states, record.expected]
        carried = [*progress, record.stored_rows, record.read, lengths, *tensors]
        _, draft, _, _, expected, stored_rows, read, *rest = while_loop(
            lambda is_on, *_: is_on.any(), draft_token, carried
        )
        drafted_at = active.lengths + given
        return draft, [*_Record(stored_rows, read, drafted_at, expected, record.accepted), *rest]

    def _least_chance(self, rows: Array) -> Array:
        """Return the chance of being accepted at which one more drafted token pays for itself."""
        return _TOKENS_A_STEP * (token_share(self._token_cost, rows) + self._draft.step_cost)

    def _shortened(self, ids: Array) -> Array:
        """Return what the small model reads of `ids` [texts, length], which are padded with -1."""
        model = self._draft.model
        if not model.decoder_only:
            return ids[:, : min(_ENCODER_TOKENS, model.max_positions or _ENCODER_TOKENS)]
        columns = arange(minimum(ids.size(1), _PROMPT_TOKENS))
        skipped = maximum((ids >= 0).sum(1) - _PROMPT_TOKENS, 0)[:, None]
        return take_along(ids, columns + where(columns < _OPENING_TOKENS, 0, skipped), axis=1)

    def _in_full(self, logits: Logits, tokens: Array) -> Logits:
        """Return the `logits` of these `tokens`, as wide as those of the large model."""
        own, full_width = self._draft.model.vocab_size, self._search.model.vocab_size

        def compute(needed: LogitsNeeded) -> Array:
            found = logits(needed._replace(tokens=tokens))
            return found if own == full_width else pad(found, 0, full_width - own, BANNED)

        return compute


def _split(state: Sequence[Array]) -> tuple[_Record, Array, Sequence[Array]]:
    return _Record(*state[:_RECORD]), state[_RECORD], state[_RECORD + 1 :]
