"""Makes ONNX Runtime's `BeamSearch` end its beams as transformers does.

Both pick the same beams at every step, but they differ in two ways at the end:

- Without early stopping, transformers stops once its best *running* beam cannot beat the worst
  finished one. The operator also counts a beam that has just ended, and so may go on.
- At the length limit the operator counts one token too many for a beam that has not ended. Such a
  beam may then push out a better one that did end.

So the step subgraph keeps its own copy of the scores that transformers' beam scorer would have,
and withholds the candidates that transformers would not have taken.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.functions import arange, concat, full, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.search.settings import Settings


class ScorerState(NamedTuple):
    """The scores that transformers would have after a step. The operator keeps the tokens."""

    beam_scores: Array
    """[texts, beams]: each running beam's sum of log-probabilities, in the operator's order."""

    hypothesis_scores: Array
    """[texts, beams]: the best scores of finished beams, with the length penalty, best first."""

    done: Array
    """[texts, 1]: whether the best running beam can no longer beat the worst hypothesis."""

    @staticmethod
    def unpack(packed: Array, beams: Array) -> "ScorerState":
        """Undo `pack`. Before the first step `packed` is [texts, 0], which gives the first state.

        In that state, only the first beam is running, and there are no hypotheses.
        """
        initial = concat([where(arange(2 * beams) == 0, 0.0, BANNED), full([1], 0.0)])
        # The slices below reach the initial state only if nothing comes before it.
        packed = concat([packed, initial[None].expand(packed.size(0), 1)], axis=1)
        done = packed[:, 2 * beams : 2 * beams + 1] > 0
        return ScorerState(packed[:, :beams], packed[:, beams : 2 * beams], done)

    def pack(self) -> Array:
        """Return the state as floats [texts, 2 * beams + 1], so that a cache can carry it."""
        return concat([self.beam_scores, self.hypothesis_scores, self.done.astype(FLOAT)], axis=1)


@scope("beam_scorer")
def score_candidates(
    log_probs: Array,
    is_eos: Array,
    length: Array,
    max_length: Array,
    state: ScorerState,
    settings: Settings,
) -> tuple[Array, ScorerState]:
    """Return which candidates the operator may take, and the state after this step.

    `log_probs`, `is_eos` and the result are [texts, beams, candidates], for each beam's best
    tokens. `length` is that of a candidate, and `max_length` [texts] its limit, in new tokens.
    """

    def best(*scores: Array) -> Array:
        """The highest scores of each text, [texts, beams]."""
        flat = [part.reshape(log_probs.size(0), -1) for part in scores]
        return top_k(concat(flat, axis=1), settings.num_beams)[0]

    beam_scores = state.beam_scores[:, :, None] + log_probs
    length_penalty = length.astype(FLOAT) ** settings.length_penalty
    ends = is_eos | (length == max_length)[:, None, None]
    # A candidate that ends becomes a hypothesis only if it is among its text's `num_beams` best.
    is_among_best = beam_scores >= best(beam_scores)[:, -1:, None]
    is_hypothesis = ends & is_among_best & ~state.done[:, :, None]
    scores = where(is_hypothesis, beam_scores / length_penalty, BANNED)

    hypothesis_scores = best(state.hypothesis_scores, scores)
    running_scores = best(where(ends, BANNED, beam_scores))
    done = state.done | (hypothesis_scores[:, -1:] >= running_scores[:, :1] / length_penalty)
    is_kept_hypothesis = is_hypothesis & (scores >= hypothesis_scores[:, -1:, None])
    allowed = (beam_scores > BANNED) & (~ends | is_kept_hypothesis)
    return allowed, ScorerState(running_scores, hypothesis_scores, done)
