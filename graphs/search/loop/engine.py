"""Greedy search, sampling and beam search in one `Loop`, from which finished rows drop out."""

from functools import partial

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import arange, concat, full, nonzero, scatter, where
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.engine import Found, Search
from onnxbake.graphs.search.loop.beams import choose_beams
from onnxbake.graphs.search.loop.state import UNREAL, Choice, Going, Results
from onnxbake.graphs.search.rules import BANNED
from onnxbake.graphs.search.settings import Settings


class LoopEngine:
    def check(self, settings: Settings, new_tokens: Array) -> Array:
        return new_tokens

    def run(self, search: Search) -> Found:
        settings, (layers, heads, head_size) = search.settings, search.model.cache_shape
        count = search.texts * settings.lanes
        places, nothing = arange(count), full([count, 0], 0)
        going = Going(places, nothing, where(places % settings.beams == 0, 0.0, UNREAL))
        results = Results(nothing, where(settings.beams > 1, BANNED, full([count], 0.0)))
        cache = [full([count, heads, 0, head_size], 0.0)] * (2 * layers)

        state = [*going, *results, *cache]
        state = while_loop(lambda places, *_: places.size() > 0, partial(_turn, search), state)
        _, (tokens, scores), _ = _unpack(state)
        best = places.reshape(search.texts, -1)[:, : settings.returns]
        return Found(tokens[best], scores[best])


def _turn(search: Search, *state: Array) -> list[Array]:
    """The model runs outside the `If`, since ONNX Runtime repacks no weights inside it."""
    going, results, cache = _unpack(list(state))
    rows = Rows(going.places, search.texts, search.settings.lanes)
    logits, cache = search.step(going.generated, cache, rows)

    def one() -> list[Array]:
        return _choose_one(search, logits, rows, going, results).flat()

    def beams() -> list[Array]:
        return choose_beams(search, logits, rows, going, results).flat()

    settings = search.settings
    sources, *chosen = cond(settings.beams > 1, beams, one) if settings.may_have_beams else one()
    return [*chosen, *(part[sources] for part in cache)]


def _choose_one(search: Search, logits: Array, rows: Rows, going: Going, so_far: Results) -> Choice:
    tokens = search.pick(logits, going.generated, rows)
    generated = concat([going.generated, tokens[:, None]], axis=1)
    column = scatter(full([so_far.tokens.size(0)], -1), going.places, tokens)
    results = Results(concat([so_far.tokens, column[:, None]], axis=1), so_far.scores)
    has_room = generated.size(1) < search.plan.most[rows.texts]
    left = nonzero(has_room & ~search.finished(generated))
    return Choice(left, Going(going.places[left], generated[left], going.totals[left]), results)


def _unpack(state: list[Array]) -> tuple[Going, Results, list[Array]]:
    places, generated, totals, tokens, scores, *cache = state
    return Going(places, generated, totals), Results(tokens, scores), cache
