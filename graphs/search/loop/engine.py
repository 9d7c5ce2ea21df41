"""Greedy search, sampling and beam search in one `Loop`, from which finished rows drop out.

The loop runs until no row is active, or until a stream is to pause. `state.py` explains rows, and
what the loop carries. Each iteration does the following:

1. It selects the rows of the model's state that the last iteration chose to go on with, and cuts
   off any drafted tokens that were rejected.
2. If speculation is on, it drafts the next few tokens: those that a grammar forces
   (`forced_text.py`), or else a copy from earlier (`prompt_lookup.py`). The draft may be empty.
3. It runs the model once, on each row's last token and the draft.
4. It chooses tokens. Unless `num_beams` is frozen at 1, it is known only at run time. So an `If`
   either takes a step of beam search (`beams.py`) or picks a token for each row. Each branch
   returns the unfinished rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import arange, concat, full, nonzero, pad, where
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.constraint import NO_TOKEN_FITS
from onnxbake.graphs.search.engine import Progress, Search, SearchResult
from onnxbake.graphs.search.loop.beams import beam_search_step
from onnxbake.graphs.search.loop.forced_text import ForcedText
from onnxbake.graphs.search.loop.prompt_lookup import PromptLookup
from onnxbake.graphs.search.loop.state import INACTIVE_BEAM_SCORE, ActiveRows, Results, StepOutcome
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.search.settings import Settings

_Drafter = Callable[[ActiveRows], Array]


@dataclass(frozen=True)
class LoopEngine:
    """The `Engine` behind `--search loop`. It is also a `PausingEngine`."""

    speculates: bool
    """Whether to use speculative decoding, in which a step also checks drafted tokens."""

    max_new_tokens = limits.WORK
    """The loop has no limit of its own, so one text may generate all that a call is allowed."""

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """This engine supports every setting, so it refuses nothing."""
        return new_tokens

    def run(self, search: Search) -> SearchResult:
        return self.resume(search, full([0], 0), search.first_grammar_state, pause_at=None).result

    def resume(
        self, search: Search, generated: Array, grammar_state: Array, pause_at: Array | None
    ) -> Progress:
        settings, state = search.settings, search.initial_state
        count = search.text_count * settings.sequences_per_text
        indices = arange(count)
        tokens = generated.expand(count, generated.size())
        beam_scores = where(indices % settings.num_beams == 0, 0.0, INACTIVE_BEAM_SCORE)
        active = ActiveRows(indices, tokens, beam_scores, full([count], grammar_state))
        results = Results(tokens, where(settings.num_beams > 1, BANNED, full([count], 0.0)))
        first = StepOutcome(indices // settings.sequences_per_text, active, results)

        def goes_on(*carried: Array) -> Array:
            (parent_rows, active, _), _ = StepOutcome.unflatten(carried)
            has_rows = parent_rows.size() > 0
            return (
                has_rows if pause_at is None else has_rows & (active.generated.size(1) < pause_at)
            )

        body = partial(_iteration, search, _drafter(search) if self.speculates else None)
        carried = [*first.flatten(), state.length, *state.tensors]
        carried = while_loop(goes_on, body, carried, hoists=True)
        last, (length, *tensors) = StepOutcome.unflatten(carried)
        # A text's hypotheses are sorted, so its first entries are the ones to return.
        returned = indices.reshape(search.text_count, -1)[:, : settings.num_return_sequences]
        result = SearchResult(last.results.tokens[returned], last.results.scores[returned])
        paused, grammar_state = last.parent_rows.size() > 0, last.active.grammar_states[:1].sum()
        return Progress(result, paused, state.restore(tensors, length), grammar_state)


def _drafter(search: Search) -> _Drafter:
    look_up = PromptLookup(search)
    if search.constraint is None:
        return lambda active: look_up(active.generated)
    forced_text = ForcedText(search, search.constraint)
    return lambda active: forced_text(active, otherwise=look_up(active.generated))


def _iteration(search: Search, drafter: _Drafter | None, *carried: Array) -> list[Array]:
    """The body of the loop. It takes and returns a `StepOutcome` and the model's state, flat."""
    settings = search.settings
    (parent_rows, active, results), (length, *tensors) = StepOutcome.unflatten(carried)
    state = search.initial_state.restore(tensors, length).select(parent_rows)
    draft = None
    if drafter:
        state = state.truncate(active.generated.size(1))
        draft = drafter(active)
    rows = Rows(active.indices, search.text_count, settings.sequences_per_text)
    # The model runs outside the `If` below, because ONNX Runtime prepacks no weights inside it.
    prediction, state = search.step(active.generated, state, rows, draft, active.grammar_states)

    def without_beams() -> list[Array]:
        tokens = search.pick(prediction, active.generated, rows)[:, None]
        if draft is not None:
            picks = tokens.reshape(draft.size(0), -1)
            tokens = _accepted_tokens(search, picks, draft, active.generated)
        if search.constraint is not None:
            tokens = require(tokens, (tokens >= 0).all(), NO_TOKEN_FITS)
        return _append_tokens(search, tokens, rows, active, results).flatten()

    def with_beams() -> list[Array]:
        return beam_search_step(search, prediction, rows, active, results).flatten()

    if settings.may_have_beams:
        outcome = cond(settings.num_beams > 1, with_beams, without_beams)
    else:
        outcome = without_beams()
    return [*outcome, state.length, *state.tensors]


def _accepted_tokens(search: Search, picks: Array, draft: Array, generated: Array) -> Array:
    """Return the leading `picks` [rows, n + 1] that a search with no draft would make too.

    Pick `i` is the model's choice after the first `i` tokens of the `draft` [rows, n], so it is
    valid only if the picks before it equal the draft. With the draft `a b c` and the picks
    `a b x y`, the result is `a b x`. It also ends at a token that finishes the row.
    """

    def verify_draft() -> Array:
        """A draft that is not empty implies a single row."""
        offsets = arange(draft.size(1))
        time = generated.size(1)
        whole = concat([generated, draft], axis=1)
        # Row `i` is the sequence up to and including drafted token `i`: [n, time + n].
        prefixes = where(arange(whole.size(1)) <= time + offsets[:, None], whole, -1)
        differs = picks[0, :-1] != draft[0]
        finishes = search.finished(prefixes, texts=offsets * 0)
        accepted_drafts = ((differs | finishes).cumsum() == 0).sum()
        return picks[:, : accepted_drafts + 1]

    return cond(draft.size(1) > 0, verify_draft, lambda: picks)


def _append_tokens(
    search: Search, tokens: Array, rows: Rows, active: ActiveRows, results: Results
) -> StepOutcome:
    """Add `tokens` [rows, count] to the rows and their results, and drop the rows that finish."""
    generated = concat([active.generated, tokens], axis=1)
    widened = pad(results.tokens, 0, tokens.size(1), -1)
    results = Results(op.ScatterND(widened, active.indices[:, None], generated), results.scores)
    has_room = generated.size(1) < search.plan.max_new_tokens[rows.texts]
    kept = nonzero(has_room & ~search.finished(generated, rows.texts))
    states = search.advance(active.grammar_states, tokens)
    active = active._replace(generated=generated, grammar_states=states)
    return StepOutcome(kept, active.take(kept), results)
