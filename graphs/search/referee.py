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
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, full, pad, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.rules import BANNED, ban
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
def judge(log_probs: Array, step: Array, tally: Tally, settings: Settings) -> tuple[Array, Tally]:
    """Returns what to offer the operator at this step, counted from 1, and the new tally.

    `log_probs` are [texts * beams, vocab]. The offer is [texts, beams, vocab + 1]: its last
    column ends a beam.
    """
    texts, beams = tally.running.size(0), settings.beams
    running = tally.running[:, :, None]
    divisor = step.astype(FLOAT) ** settings.length_penalty

    def best(totals: Array) -> Array:
        return top_k(totals.reshape(texts, -1), beams)[0]

    def go_on() -> list[Array]:
        continuing = ban(log_probs, settings.eos).reshape(texts, beams, -1)
        ending = pad(log_probs[:, settings.eos], 0, 1, BANNED)[:, 0].reshape(texts, beams)
        ending = where(tally.done, BANNED, ending)
        kept, ended = best(running + continuing), tally.running + ending
        among_best = ended >= best(concat([kept, ended], axis=1))[:, -1:]
        newly_finished = where(among_best, ended / divisor, BANNED)
        finished = best(concat([tally.finished, newly_finished], axis=1))
        done = tally.done | (finished[:, -1:] >= kept[:, :1] / divisor)
        return [concat([continuing, ending[:, :, None]], axis=2), kept, finished, done]

    def close() -> list[Array]:
        """At the cap EOS is a token like any other. Sink whatever will not make the final list."""
        offer = log_probs.reshape(texts, beams, -1)
        scores = where(tally.done[:, :, None], BANNED, (running + offer) / divisor)
        bar = best(concat([tally.finished, best(scores)], axis=1))[:, -1:, None]
        sunk = offer + bar * (step + 1).astype(FLOAT) ** settings.length_penalty
        return [pad(where(scores >= bar, offer, sunk), 0, 1, BANNED), *tally]

    offer, *updated = cond(step < settings.max_new_tokens, go_on, close)
    return offer + where(running > BANNED, 0.0, BANNED), Tally(*updated)
