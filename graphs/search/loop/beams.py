"""One step of beam search, with the results of transformers' `generate()`.

A *candidate* is a beam extended by one token. Its beam score is the sum of its log-probabilities.
For each text, a step does the following:

1. It lists the candidates: each beam with each of its likeliest tokens.
2. It takes the `num_beams` best. Those of them that end, by EOS or at the length limit, become
   *hypotheses*, which are scored with the length penalty. The text keeps its `num_beams` best
   hypotheses in `Results`.
3. It takes the `num_beams` best candidates that do not end, as the next beams.
4. It drops the text if the best of those is not expected to beat the worst hypothesis.

All the beams of a text finish together, so the rows always come in groups of `num_beams`. In the
shapes here, `texts` counts only the texts that have not finished.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    isin,
    minimum,
    nonzero,
    pad,
    take_along,
    top_k,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Rows
from onnxbake.graphs.parameters import FLOAT_MAX
from onnxbake.graphs.search.engine import Prediction, Search
from onnxbake.graphs.search.loop.state import INACTIVE_BEAM_SCORE, ActiveRows, Results, StepOutcome
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.search.settings import Settings


class _TopCandidates(NamedTuple):
    """The `num_beams` best candidates of each text, best first."""

    columns: Array
    """[texts, beams]: where each is among its text's candidates."""

    parent_rows: Array
    """[texts * beams]: the row that each extends."""

    generated: Array
    """[texts * beams, time + 1]"""

    beam_scores: Array
    """[texts, beams]"""


@scope("beams")
def beam_search_step(
    search: Search, prediction: Prediction, rows: Rows, active: ActiveRows, results: Results
) -> StepOutcome:
    """Return the next beams of the texts that go on, and the updated hypotheses of all texts."""
    settings = search.settings
    beams = settings.num_beams
    length = active.generated.size(1) + 1  # That of a candidate, in new tokens.
    max_length = search.plan.max_new_tokens[rows.texts][::beams][:, None]  # [texts, 1]

    # With this many tokens, one beam alone can supply all next beams, even if every EOS is first.
    per_beam = minimum(beams + settings.eos_token_ids.size(), search.model.vocab_size)
    log_probs, tokens = search.top_tokens(prediction, per_beam)  # [rows, per_beam]
    # Both of these are [texts, candidates].
    beam_scores = (active.beam_scores[:, None] + log_probs).reshape(-1, beams * per_beam)
    # Stop strings need no test here, because a call that has both them and beams is refused.
    ends = isin(tokens, settings.eos_token_ids).reshape(-1, beams * per_beam)
    ends = ends | (length == max_length)

    def top_candidates(scores: Array) -> _TopCandidates:
        top_scores, columns = top_k(scores, beams)
        flat = (columns + arange(columns.size(0))[:, None] * (beams * per_beam)).reshape(-1)
        parent_tokens = active.generated[flat // per_beam]
        generated = concat([parent_tokens, tokens.reshape(-1, 1)[flat]], axis=1)
        return _TopCandidates(columns, flat // per_beam, generated, top_scores)

    best = top_candidates(beam_scores)
    scores = _with_length_penalty(best.beam_scores, length, settings)
    scores = where(scores > -FLOAT_MAX, scores, -FLOAT_MAX)  # Any hypothesis beats an empty entry.
    # A candidate that does not end is no hypothesis, and gets `BANNED`, which is minus infinity.
    scores = where(take_along(ends, best.columns, axis=1), scores, BANNED)
    results, worst_hypothesis = _add_hypotheses(best.generated, scores, active.indices, results)

    running = top_candidates(where(ends, BANNED, beam_scores))
    best_running = running.beam_scores[:, :1]
    may_improve = _may_improve(best_running, worst_hypothesis, length, max_length, settings)
    continues = may_improve & (length < max_length)  # [texts, 1]
    if search.constraint is not None:  # A grammar may leave no beam, as once a choice is written.
        continues = continues & ((best_running > BANNED) | ~search.constraint.is_active)
    kept = nonzero(continues.expand(1, beams).reshape(-1))
    states = search.advance(active.grammar_states[running.parent_rows], running.generated[:, -1:])
    active = ActiveRows(active.indices, running.generated, running.beam_scores.reshape(-1), states)
    return StepOutcome(running.parent_rows[kept], active.take(kept), results)


def _with_length_penalty(beam_scores: Array, length: Array, settings: Settings) -> Array:
    return beam_scores / length.astype(FLOAT) ** settings.length_penalty


def _add_hypotheses(
    tokens: Array, scores: Array, indices: Array, results: Results
) -> tuple[Results, Array]:
    """Keep each text's best hypotheses, among those in `results` and the new ones.

    The new ones are `tokens` [texts * beams, time + 1] with `scores` [texts, beams], which are
    -inf for a candidate that has not ended. `indices` says where the texts are in `results`.
    Returns the new results, and the worst score that each text keeps, [texts, 1].
    """
    texts, beams = scores.size(0), scores.size(1)
    widened = pad(results.tokens, 0, 1, -1)
    old_and_new = concat([x.reshape(texts, beams, -1) for x in (widened[indices], tokens)], axis=1)
    scores = concat([results.scores[indices].reshape(texts, beams), scores], axis=1)
    scores, kept = top_k(scores, beams)
    tokens = take_along(old_and_new, kept[:, :, None].expand(1, 1, widened.size(1)), axis=1)
    targets = indices.reshape(texts, beams, 1)
    all_tokens = op.ScatterND(widened, targets, tokens)
    all_scores = op.ScatterND(results.scores, targets, scores)
    return Results(all_tokens, all_scores), scores[:, -1:]


def _may_improve(
    best_running: Array,
    worst_hypothesis: Array,
    length: Array,
    max_length: Array,
    settings: Settings,
) -> Array:
    """Return whether each text goes on, [texts, 1], by transformers' `early_stopping` rule.

    - False: while the best running beam, if it ended now, would beat the worst hypothesis.
    - "never": the same, but the beam is scored at the length that would favour it most.
    - True: as for False, but only until the text has `num_beams` hypotheses.
    """
    early_stopping = settings.fixed.early_stopping
    if early_stopping == "never":
        length = where(settings.length_penalty > 0, max_length, length)
    best_possible = _with_length_penalty(best_running, length, settings)
    may_improve = (best_possible > worst_hypothesis) | (worst_hypothesis == BANNED)
    if early_stopping is True:
        # A hypothesis that came from an inactive beam does not count.
        lacks_hypotheses = worst_hypothesis <= INACTIVE_BEAM_SCORE
        return may_improve & lacks_hypotheses
    return may_improve
