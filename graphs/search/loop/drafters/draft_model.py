"""Drafts with a smaller model of the same vocabulary, which runs in a `Loop` of its own.

The small model's logits go through the search's own processors and sampler, with the random numbers
that the step will use. So it guesses what the search will pick, under a grammar too.

It drafts for as long as the chance that all its tokens are accepted is worth their cost. That
chance is its confidence in the tokens so far, times the hit rate of its earlier ones. It serves a
call of one sequence: in a batch, the rows already share the reading of the large model's weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    clip,
    concat,
    full,
    maximum,
    minimum,
    pad,
    scalar,
    table,
    where,
)
from onnxbake.graphs.core.packing import packed, unpacked
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Logits, LogitsNeeded, Model
from onnxbake.graphs.search.engine import Positions, Search
from onnxbake.graphs.search.loop.drafters.drafter import TOKENS_A_STEP, Costs, Drafter, Request
from onnxbake.graphs.search.loop.state import StepOutcome
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.state import State

_OPENING, _RECENT, _WINDOW = 16, 176, 320
"""Once its text outgrows the window, the small model keeps only the opening and recent tokens.

It then reads those recent ones again, so it never reads a long prompt in full.
"""

_ENCODER_TOKENS = 512
"""An encoder reads at most so many tokens, from the start."""

_HIT_RATE = 0.75
"""How often a token is accepted, if those before it are. It was measured on SmolLM2 in chat."""

_LONG_DRAFT = 3
"""A draft that has so many tokens from another drafter needs no more."""

_MEMORY = 0.98
"""Each step weighs the record of the earlier ones by this, so that a hit rate can recover."""

_PRIOR = 4.0
"""The record starts as if so many tokens had been checked, with the usual hit rate."""


def start_on_opening(model: Model, ids: Array, is_used: Array) -> State[Any]:
    """Have `model` start on the first text. Only an encoder that `is_used` gets over one token."""
    length = scalar(1)
    if not model.decoder_only:
        length = where(is_used, min(_ENCODER_TOKENS, model.max_positions or _ENCODER_TOKENS), 1)
    return model.start(_known(ids[:1, :length], model.input_vocab_size))


@dataclass(frozen=True)
class Draft:
    """The smaller model that `--draft` names."""

    model: Model
    step_cost: float
    """The time of its step, as a share of the large model's."""

    start: Callable[[Model, Array, Array], State[Any]] = start_on_opening
    """Makes its state of a search's source. The scalar says whether that state will be used."""

    def can_pay(self, costs: Costs) -> bool:
        return TOKENS_A_STEP * (costs.token + self.step_cost) < _HIT_RATE


class _Record(NamedTuple):
    """What the drafter knows of its row. All are [1]."""

    skipped: Array
    """How many tokens after the opening are left out of the small model's text."""

    read: Array
    """How many tokens of that text the small model has read. Its state may hold rejected ones."""

    drafted_at: Array
    """How many tokens had been generated or drafted where its part of the last draft began."""

    drafted: Array
    """How many tokens that part has."""

    checked: Array
    accepted: Array
    """Decaying counts of its tokens. Those that follow a rejected one were never checked."""

    @property
    def hit_rate(self) -> Array:
        return (self.accepted + _PRIOR * _HIT_RATE) / (self.checked + _PRIOR)


class DraftModel(Drafter):
    """Its state is a `_Record`, and then the lengths and tensors of the small model's state."""

    def __init__(self, search: Search, draft: Draft, costs: Costs) -> None:
        self._search, self._model, self._start = search, draft.model, draft.start
        self._step_cost, self._costs = draft.step_cost, costs
        self._is_enabled = search.text_count * search.settings.sequences_per_text == 1
        self._history = search.plan.history[0][None]
        self._initial: State[Any]

    @scope("draft")
    def start(self, saved: Array | None) -> list[Array]:
        is_used = self._is_enabled if saved is None else self._is_enabled & (saved.size() == 0)
        state = self._start(self._model, self._search.source, is_used)
        zero, none = full([1], 0), full([1], 0.0)
        arrays = fresh = [*_Record(zero, zero, zero, zero, none, none), *state.flatten()]
        if saved is not None:
            arrays = cond(saved.size() > 0, lambda: unpacked(saved, like=fresh), lambda: fresh)
        record, lengths, rest = _split(arrays)
        self._initial = state.unflatten([lengths, *rest])
        return [*record, lengths, *self._initial.tensors]

    @scope("draft")
    def save(self, state: Sequence[Array]) -> list[Array]:
        record, lengths, tensors = _split(state)
        return [packed([*record, *self._initial.restore(tensors, lengths).flatten()])]

    @scope("draft")
    def hear(self, outcome: StepOutcome, state: Sequence[Array]) -> list[Array]:
        (skipped, read, drafted_at, drafted, checked, accepted), lengths, tensors = _split(state)
        generated = pad(outcome.active.lengths, 0, 1, 0)[:1]
        # A step's last token is its own pick, which the small model has not read.
        agreed = generated - 1
        checked = (checked + clip(generated - drafted_at, 0, drafted).astype(FLOAT)) * _MEMORY
        accepted = (accepted + maximum(agreed - drafted_at, 0).astype(FLOAT)) * _MEMORY
        read = minimum(read, self._history.size(1) + agreed - skipped)
        return [*_Record(skipped, read, generated, drafted, checked, accepted), lengths, *tensors]

    @scope("draft")
    def propose(
        self, request: Request, draft: Array, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        search, (active, rows, room) = self._search, request
        record, lengths, tensors = _split(state)
        given = draft.size(1)[None]
        record, known = self._window(record, concat([self._history, active.generated[:1]], axis=1))
        hit_rate = record.hit_rate

        def continues(draft: Array, chance: Array, *_: Array) -> Array:
            """Whether one more token is expected to gain more than it costs."""
            count = draft.size(1)
            is_free = self._costs.filled_draft(count) > count
            cost = self._step_cost + where(is_free, scalar(0.0), self._costs.token)
            return ((chance * hit_rate > TOKENS_A_STEP * cost) & (count < room[:1]))[0]

        @scope("draft")
        def draft_token(
            draft: Array, chance: Array, grammar_states: Array, read: Array, *rest: Array
        ) -> list[Array]:
            lengths, *tensors = rest
            before = self._initial.restore(tensors, lengths).keep(rows.indices, read)
            unread = _known(concat([known, draft], axis=1)[:, read[0] :], self._model.vocab_size)
            logits, after = self._model.forward(unread, before, rows)
            generated = concat([active.generated, draft], axis=1)
            positions = Positions(rows.indices, rows.indices, generated, grammar_states)
            token, confidence = search.guess(search.predict(self._of_last(logits), positions))
            token = token[token >= 0][None]  # Under a grammar there may be none.
            is_last = (token.size(1) == 0) | (token == search.settings.eos_token_ids[:, None]).any()
            return [
                concat([draft, token], axis=1),
                where(is_last, 0.0, chance * confidence),
                search.advance(grammar_states, token),
                *(after.lengths, after.lengths, *after.tensors),
            ]

        chance = where(self._is_enabled & (draft.size(1) < _LONG_DRAFT), full([1], 1.0), 0.0)
        progress = [draft, chance, search.advance(active.grammar_states, draft), record.read]
        draft, _, _, read, *rest = while_loop(
            continues, draft_token, [*progress, lengths, *tensors]
        )
        drafted_at, drafted = active.generated.size(1) + given, draft.size(1) - given
        return draft, [*record._replace(read=read, drafted_at=drafted_at, drafted=drafted), *rest]

    def _window(self, record: _Record, text: Array) -> tuple[_Record, Array]:
        """Return what the small model knows of `text` [1, length], and the record for that."""
        is_full = text.size(1) - record.skipped > _WINDOW
        skipped = where(is_full, text.size(1) - (_OPENING + _RECENT), record.skipped)
        read = where(is_full, minimum(record.read, _OPENING), record.read)
        known = concat([text[:, :_OPENING], text[:, _OPENING + skipped[0] :]], axis=1)
        return record._replace(skipped=skipped, read=read), known

    def _of_last(self, logits: Logits) -> Logits:
        """Return the `logits` of the last token, as wide as those of the large model."""
        missing = self._search.model.vocab_size - self._model.vocab_size

        def compute(needed: LogitsNeeded) -> Array:
            found = logits(needed._replace(tokens=table([-1])))
            return pad(found, 0, missing, BANNED) if missing else found

        return compute


def _known(ids: Array, vocab_size: int) -> Array:
    """The small model may have fewer embeddings, and any token can stand in for the others."""
    return minimum(ids, vocab_size - 1)


def _split(state: Sequence[Array]) -> tuple[_Record, Array, Sequence[Array]]:
    count = len(_Record._fields)
    return _Record(*state[:count]), state[count], state[count + 1 :]
