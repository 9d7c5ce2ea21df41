"""Greedy search, sampling and beam search in one `Loop`, from which finished rows drop out."""

from dataclasses import dataclass
from functools import partial

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import arange, concat, full, nonzero, pad, where
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.engine import Search, SearchResult
from onnxbake.graphs.search.logits_processors import BANNED
from onnxbake.graphs.search.loop.beams import choose_beams
from onnxbake.graphs.search.loop.prompt_lookup import Drafter
from onnxbake.graphs.search.loop.state import UNREAL, Choice, Going, Results
from onnxbake.graphs.search.settings import Settings


@dataclass(frozen=True)
class LoopEngine:
    speculates: bool
    """Whether a step may get drafted tokens too."""

    max_new_tokens = limits.WORK

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        return new_tokens

    def run(self, search: Search) -> SearchResult:
        settings, (layers, heads, head_size) = search.settings, search.model.cache_shape
        count = search.texts * settings.lanes
        places, nothing = arange(count), full([count, 0], 0)
        going = Going(places, nothing, where(places % settings.beams == 0, 0.0, UNREAL))
        results = Results(nothing, where(settings.beams > 1, BANNED, full([count], 0.0)))
        cache = [full([count, heads, 0, head_size], 0.0)] * (2 * layers)

        turn = partial(_turn, search, Drafter(search) if self.speculates else None)
        state = while_loop(lambda places, *_: places.size() > 0, turn, [*going, *results, *cache])
        _, (tokens, scores), _ = _unpack(state)
        best = places.reshape(search.texts, -1)[:, : settings.returns]
        return SearchResult(tokens[best], scores[best])


def _turn(search: Search, drafter: Drafter | None, *state: Array) -> list[Array]:
    """The model runs outside the `If`, since ONNX Runtime repacks no weights inside it."""
    going, results, cache = _unpack(list(state))
    rows, settings = Rows(going.places, search.texts, search.settings.lanes), search.settings
    draft = drafter(going.generated) if drafter else None
    prediction, cache = search.step(going.generated, cache, rows, draft)

    def one() -> list[Array]:
        tokens = search.pick(prediction, going.generated, rows)[:, None]
        if draft is not None:
            tokens = _confirmed(search, tokens.reshape(draft.size(0), -1), draft, going.generated)
        return _go_on(search, tokens, rows, going, results).flat()

    def beams() -> list[Array]:
        return choose_beams(search, prediction, rows, going, results).flat()

    sources, *chosen = cond(settings.beams > 1, beams, one) if settings.may_have_beams else one()

    def of_rows_left() -> list[Array]:
        return [part[sources] for part in cache]

    def of_tokens_kept() -> list[Array]:
        time = _unpack(chosen)[0].generated.size(1)
        return [part[:, :, :time] for part in cache]

    if draft is None:
        return [*chosen, *of_rows_left()]
    return [*chosen, *cond(draft.size(1) > 0, of_tokens_kept, of_rows_left)]


def _confirmed(search: Search, picks: Array, draft: Array, generated: Array) -> Array:
    """The `picks` [rows, n + 1] up to the first that is not as drafted, or that ends the row."""

    def cut() -> Array:
        places, time = arange(draft.size(1)), generated.size(1)
        whole = concat([generated, draft], axis=1)
        so_far = where(arange(whole.size(1)) <= time + places[:, None], whole, -1)
        stops = (picks[0, :-1] != draft[0]) | search.finished(so_far, places * 0)
        return picks[:, : (stops.cumsum() == 0).sum() + 1]

    return cond(draft.size(1) > 0, cut, lambda: picks)


def _go_on(search: Search, tokens: Array, rows: Rows, going: Going, so_far: Results) -> Choice:
    generated = concat([going.generated, tokens], axis=1)
    widened = pad(so_far.tokens, 0, tokens.size(1), -1)
    results = Results(op.ScatterND(widened, going.places[:, None], generated), so_far.scores)
    has_room = generated.size(1) < search.plan.most[rows.texts]
    left = nonzero(has_room & ~search.finished(generated, rows.texts))
    return Choice(left, Going(going.places[left], generated[left], going.totals[left]), results)


def _unpack(state: list[Array]) -> tuple[Going, Results, list[Array]]:
    places, generated, totals, tokens, scores, *cache = state
    return Going(places, generated, totals), Results(tokens, scores), cache
