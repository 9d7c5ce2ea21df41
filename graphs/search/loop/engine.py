"""Greedy search, sampling and beam search in one `Loop`, from which finished rows drop out.

The loop runs until no row is active, or until a stream is to pause. `state.py` explains rows, and
what the loop carries. Each iteration does the following:

1. It keeps the rows of the model's state that the last iteration chose to go on with, without any
   drafted tokens that were rejected.
2. If speculation is on, the `drafters` guess each row's next few tokens. A draft may be empty.
3. It runs the model once, on each row's last token and its draft.
4. It chooses tokens. Unless `num_beams` is frozen at 1, it is known only at run time. So an `If`
   either takes a step of beam search (`beams.py`) or picks tokens for each row. Each branch
   returns the unfinished rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    minimum,
    nonzero,
    pad,
    scatter,
    where,
)
from onnxbake.graphs.core.ragged import appended, repeat
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.constraint import NO_TOKEN_FITS
from onnxbake.graphs.search.engine import Pause, Positions, Progress, Search, SearchResult
from onnxbake.graphs.search.loop.beams import beam_search_step
from onnxbake.graphs.search.loop.drafters.drafter import LONGEST_DRAFT, Drafter, Request
from onnxbake.graphs.search.loop.drafters.speculation import InTurn, Speculation
from onnxbake.graphs.search.loop.drafters.verification import accepted_tokens, drafted_positions
from onnxbake.graphs.search.loop.state import INACTIVE_BEAM_SCORE, ActiveRows, Results, StepOutcome
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.search.settings import Settings
from onnxbake.graphs.state import State


@dataclass(frozen=True)
class LoopEngine:
    """The `Engine` behind `--search loop`. It is also a `PausingEngine`."""

    speculation: Speculation | None
    """None if a step is to check no drafted tokens."""

    max_new_tokens = limits.WORK
    """The loop has no limit of its own, so one text may generate all that a call is allowed."""

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """This engine supports every setting, so it refuses nothing."""
        return new_tokens

    def run(self, search: Search) -> SearchResult:
        first = _first_outcome(search, full([0], 0), search.first_grammar_state)
        return self._loop(search, first, drafting=None, pause_at=None).result

    def resume(self, search: Search, generated: Array, pause: Pause, pause_at: Array) -> Progress:
        first = _first_outcome(search, generated, pause.grammar_state)
        return self._loop(search, first, pause.drafting, pause_at)

    def _loop(
        self, search: Search, first: StepOutcome, drafting: Array | None, pause_at: Array | None
    ) -> Progress:
        initial = search.initial_state
        drafter = self.speculation.drafter(search) if self.speculation else InTurn([])

        def unflatten(carried: Sequence[Array]) -> tuple[StepOutcome, State[Any], list[Array]]:
            outcome, (lengths, *rest) = StepOutcome.unflatten(carried)
            count = len(initial.tensors)
            return outcome, initial.restore(rest[:count], lengths), rest[count:]

        def has_work(outcome: StepOutcome) -> Array:
            return (outcome.parent_rows.size() > 0) & (search.plan.max_new_tokens.max() > 0)

        def continues(*carried: Array) -> Array:
            outcome, _ = StepOutcome.unflatten(carried)
            has_rows, active = has_work(outcome), outcome.active
            return (
                has_rows if pause_at is None else has_rows & (active.generated.size(1) < pause_at)
            )

        def iteration(*carried: Array) -> list[Array]:
            (parent_rows, active, results), state, memory = unflatten(carried)
            rows = Rows(active.indices, search.text_count, search.settings.sequences_per_text)
            draft = None
            if self.speculation:
                draft, memory = _draft(search, drafter, active, rows, memory)
            state = search.keep(state, parent_rows, active.lengths)
            outcome, state = _step(search, state, rows, active, results, draft)
            memory = drafter.hear(outcome, memory)
            return [*outcome.flatten(), state.lengths, *state.tensors, *memory]

        memory = drafter.hear(first, drafter.start(drafting))
        carried = [*first.flatten(), initial.lengths, *initial.tensors, *memory]
        last, state, memory = unflatten(while_loop(continues, iteration, carried, hoists=True))
        # A text's hypotheses are sorted, so its first entries are the ones to return.
        indices = first.active.indices.reshape(search.text_count, -1)
        returned = indices[:, : search.settings.num_return_sequences]
        result = SearchResult(last.results.tokens[returned], last.results.scores[returned])
        drafting = concat(drafter.save(memory) or [full([0], 0.0)])
        pause = Pause(last.active.grammar_states[:1].sum(), drafting)
        return Progress(result, has_work(last), state, pause)


def _first_outcome(search: Search, generated: Array, grammar_state: Array) -> StepOutcome:
    """Return the rows that a search begins with, if each has the tokens `generated` [time]."""
    settings = search.settings
    count = search.text_count * settings.sequences_per_text
    indices = arange(count)
    tokens = generated.expand(count, generated.size())
    beam_scores = where(indices % settings.num_beams == 0, 0.0, INACTIVE_BEAM_SCORE)
    active = ActiveRows(indices, tokens, beam_scores, full([count], grammar_state))
    results = Results(tokens, where(settings.num_beams > 1, BANNED, full([count], 0.0)))
    return StepOutcome(indices // settings.sequences_per_text, active, results)


def _draft(
    search: Search, drafter: Drafter, active: ActiveRows, rows: Rows, memory: Sequence[Array]
) -> tuple[Array, list[Array]]:
    """Return the draft [rows, n] and the drafter's state. Only a text's one sequence gets any."""
    longest = where(search.settings.sequences_per_text == 1, LONGEST_DRAFT, 0)
    # A step adds one token beyond the draft.
    room = minimum(search.plan.max_new_tokens[rows.texts] - 1 - active.lengths, longest)
    return drafter.propose(Request(active, rows, room), active.generated[:, :0], memory)


def _step(
    search: Search,
    state: State[Any],
    rows: Rows,
    active: ActiveRows,
    results: Results,
    draft: Array | None,
) -> tuple[StepOutcome, State[Any]]:
    """Run the model, and choose tokens. Returns the outcome, and the model's next state."""
    sequences = active.generated
    positions = Positions(rows.indices, rows.texts, sequences, active.grammar_states)
    if draft is not None:
        sequences, positions = drafted_positions(search, positions, draft)
    # The model runs outside the `If` below, through which its state would be copied.
    logits, state = search.forward(sequences, state, rows)
    prediction = search.predict(logits, positions)

    def without_beams() -> list[Array]:
        picks, log_probs = search.scored_pick(prediction)
        tokens, counts = picks[:, None], full([picks.size()], 1)
        if draft is not None:
            tokens, counts = accepted_tokens(search, picks, positions, draft)
        if search.constraint is not None:
            tokens = require(tokens, (tokens >= 0).sum() == counts.sum(), NO_TOKEN_FITS)
        scored = results
        if search.scores_picks:
            if draft is not None:
                of_rows, drafted = repeat((draft >= 0).sum(1) + 1)
                log_probs = where(drafted < counts[of_rows], log_probs, 0.0)
            scores = scatter(results.scores, positions.indices, log_probs, reduction="add")
            scored = results._replace(scores=scores)
        return _append_tokens(search, tokens, rows, active, scored).flatten()

    def with_beams() -> list[Array]:
        return beam_search_step(search, prediction, rows, active, results).flatten()

    if search.settings.may_have_beams:
        outcome = cond(search.settings.num_beams > 1, with_beams, without_beams)
    else:
        outcome = without_beams()
    return StepOutcome.unflatten(outcome)[0], state


def _append_tokens(
    search: Search, tokens: Array, rows: Rows, active: ActiveRows, results: Results
) -> StepOutcome:
    """Add `tokens` [rows, count] to the rows and their results, and drop the rows that finish."""
    generated = appended(active.generated, tokens)
    widened = pad(results.tokens, 0, generated.size(1) - results.tokens.size(1), -1)
    results = Results(op.ScatterND(widened, active.indices[:, None], generated), results.scores)
    states = search.advance(active.grammar_states, tokens)
    active = active._replace(generated=generated, grammar_states=states)
    has_room = active.lengths < search.plan.max_new_tokens[rows.texts]
    kept = nonzero(has_room & ~search.finished(generated, rows.texts))
    return StepOutcome(kept, active.take(kept), results)
