"""Makes ONNX Runtime's `BeamSearch` end its beams as transformers does.

Both pick the same beams at every step, but they differ in two ways at the end:

- Without early stopping, transformers stops once its best *running* beam cannot beat the worst
  finished one. The operator also counts a beam that has just ended, and so may go on.
- At the length cap the operator counts one token too many for a beam that has not ended. Such a
  beam may then push out a better one that did end.

So the step graph keeps transformers' own tally of scores, and holds back the candidates that
transformers would not have taken.
"""

from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.functions import arange, concat, full, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.logits_processors import BANNED
from onnxbake.graphs.search.settings import Settings


class Tally(NamedTuple):
    running: Array
    """[texts, beams]: each running beam's total log-probability, in the operator's order."""

    finished: Array
    """[texts, beams]: the best scores of beams that have ended."""

    done: Array
    """[texts, 1]"""

    @staticmethod
    def read(packed: Array, beams: Array) -> "Tally":
        """From what `write` gave, [texts, size]. Before the first step its size is 0."""
        start = concat([where(arange(2 * beams) == 0, 0.0, BANNED), full([1], 0.0)])
        packed = concat([packed, start[None].expand(packed.size(0), 1)], axis=1)
        done = packed[:, 2 * beams : 2 * beams + 1] > 0
        return Tally(packed[:, :beams], packed[:, beams : 2 * beams], done)

    def write(self) -> Array:
        return concat([self.running, self.finished, self.done.astype(FLOAT)], axis=1)


@scope("referee")
def judge(
    log_probs: Array, ends: Array, step: Array, cap: Array, tally: Tally, settings: Settings
) -> tuple[Array, Tally]:
    """Returns which candidates the operator may take at `step`, counted from 1, and the new tally.

    `log_probs` [texts, beams, candidates] are each beam's best, and `ends` marks EOS among them.
    `cap` [texts] is each text's last step.
    """

    def best(*scores: Array) -> Array:
        """The highest scores of each text, [texts, beams]."""
        flat = [part.reshape(log_probs.size(0), -1) for part in scores]
        return top_k(concat(flat, axis=1), settings.beams)[0]

    totals = tally.running[:, :, None] + log_probs
    divisor = step.astype(FLOAT) ** settings.length_penalty
    at_cap = (step == cap)[:, None, None]
    closing = ends | at_cap
    counts = closing & (totals >= best(totals)[:, -1:, None]) & ~tally.done[:, :, None]
    scores = where(counts, totals / divisor, BANNED)

    finished = best(tally.finished, scores)
    running = best(where(closing, BANNED, totals))
    done = tally.done | (finished[:, -1:] >= running[:, :1] / divisor)
    makes_the_list = counts & (scores >= finished[:, -1:, None])
    allowed = (totals > BANNED) & (~closing | makes_the_list)
    return allowed, Tally(running, finished, done)
