"""One step of transformers' beam search. `texts` counts those that have not finished."""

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
from onnxbake.graphs.search.logits_processors import BANNED
from onnxbake.graphs.search.loop.state import UNREAL, Choice, Going, Results
from onnxbake.graphs.search.settings import Settings


class _Beams(NamedTuple):
    """The best continuations of each text, in order. Flat ones are [texts * beams, ...]."""

    sources: Array
    generated: Array
    totals: Array


@scope("beams")
def choose_beams(
    search: Search, prediction: Prediction, rows: Rows, going: Going, so_far: Results
) -> Choice:
    settings, plan, beams = search.settings, search.plan.take(rows.texts), search.settings.beams
    step, caps = going.generated.size(1) + 1, plan.most[::beams][:, None]
    # Of any beam's tokens, at most this many can be among the best, with or without those that end.
    count = minimum(beams + settings.eos.size(), search.model.vocab_size)
    log_probs, tokens = search.likeliest(prediction, count)
    totals = (going.totals[:, None] + log_probs).reshape(-1, beams * count)  # [texts, candidates]
    ends = isin(tokens, settings.eos).reshape(-1, beams * count) | (step == caps)

    def best(scores: Array) -> tuple[_Beams, Array]:
        """Also returns which candidates they are, [texts, beams]."""
        top, chosen = top_k(scores, beams)
        flat = (chosen + arange(chosen.size(0))[:, None] * (beams * count)).reshape(-1)
        generated = concat([going.generated[flat // count], tokens.reshape(-1, 1)[flat]], axis=1)
        return _Beams(flat // count, generated, top), chosen

    leading, chosen = best(totals)
    scores = _score(leading.totals, step, settings)
    scores = where(scores > -FLOAT_MAX, scores, -FLOAT_MAX)  # Any result beats an empty place.
    scores = where(take_along(ends, chosen, axis=1), scores, BANNED)
    results, worst = _admit(leading.generated, scores, going.places, so_far)

    running, _ = best(where(ends, BANNED, totals))
    goes_on = _may_improve(running.totals[:, :1], worst, step, caps, settings) & (step < caps)
    left = nonzero(goes_on.expand(1, beams).reshape(-1))
    going = Going(going.places[left], running.generated[left], running.totals.reshape(-1)[left])
    return Choice(running.sources[left], going, results)


def _score(totals: Array, length: Array, settings: Settings) -> Array:
    return totals / length.astype(FLOAT) ** settings.length_penalty


def _admit(tokens: Array, scores: Array, places: Array, so_far: Results) -> tuple[Results, Array]:
    """Keep the best of the new results and the old. Also returns the worst kept, [texts, 1]."""
    texts, beams = scores.size(0), scores.size(1)
    old = pad(so_far.tokens, 0, 1, -1)
    both = concat([x.reshape(texts, beams, -1) for x in (old[places], tokens)], axis=1)
    scores = concat([so_far.scores[places].reshape(texts, beams), scores], axis=1)
    scores, kept = top_k(scores, beams)
    tokens = take_along(both, kept[:, :, None].expand(1, 1, old.size(1)), axis=1)
    where_to = places.reshape(texts, beams, 1)
    results = op.ScatterND(old, where_to, tokens), op.ScatterND(so_far.scores, where_to, scores)
    return Results(*results), scores[:, -1:]


def _may_improve(best: Array, worst: Array, step: Array, caps: Array, settings: Settings) -> Array:
    """Whether the `best` running total is taken to have a chance against the `worst` result."""
    early_stopping, length = settings.fixed.early_stopping, step
    if early_stopping == "never":
        length = where(settings.length_penalty > 0, caps, step)
    has_a_chance = (_score(best, length, settings) > worst) | (worst == BANNED)
    return has_a_chance & (worst <= UNREAL) if early_stopping is True else has_a_chance
