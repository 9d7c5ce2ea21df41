"""A search on the `BeamSearch` operator, which sees each sample as a text with one beam."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    pad,
    take_along,
    top_k,
    where,
)
from onnxbake.graphs.model import Rows
from onnxbake.graphs.parameters import FLOAT_MAX
from onnxbake.graphs.search.contrib.beam_scorer import Tally, judge
from onnxbake.graphs.search.contrib.beam_search_op import BeamSearchOp
from onnxbake.graphs.search.contrib.candidates import FLOOR, Offers
from onnxbake.graphs.search.engine import Prediction, Search, SearchResult
from onnxbake.graphs.search.logits_processors import BANNED

_SCALE, _MARGIN = 2.0**56, 64.0
"""The operator normalizes what it is offered, which transformers does not do after its rules.

So a log-probability is offered as `x * _SCALE - _MARGIN`, beside a 0 for a token that cannot be
picked. That one has all the mass, and nothing changes. The margin is lost in rounding.
"""

_LEAST_BAD, _WORST = FLOOR / 2, FLOOR * 2
"""Offers for `end`. When the operator runs out of real candidates it must take any other token.

When the search is over it must take `end`.
"""


class BeamSearch:
    def __init__(self, search: Search) -> None:
        self.search, self.settings, self.texts = search, search.settings, search.texts
        self.early_stopping = self.settings.fixed.early_stopping is True
        paced = (self.texts > 2) & (self.settings.beams > 1) & (not self.early_stopping)
        self.pacers = paced.astype(INT64)
        """1 if each text has one more beam, which repeats `filler` at score 0, and else 0.

        To decide whether text `n` is done, the operator reads the scores of text `n / 2` by
        mistake. With a 0 among those, it finds that it can go on, until the referee ends it.
        """

        self.lanes = self.settings.lanes + self.pacers  # A pacer has its text's first row.
        self.rows = Rows(arange(self.texts * self.lanes), self.texts, self.lanes)
        self.plan = search.plan.take(self.rows.texts)
        self.offers = Offers(search, self.rows.indices.size())
        self.vocabulary = self.offers.vocabulary

    def run(self) -> SearchResult:
        settings, shape, most = self.settings, self.search.model.cache_shape, self.plan.most
        # One more cache layer carries the referee's tally from step to step.
        shape = shape._replace(layers=shape.layers + 1)
        operator = BeamSearchOp(self.vocabulary, shape, self.early_stopping)
        has_beams, beams, longest = settings.beams > 1, settings.beams + self.pacers, most.max()
        length_penalty = where(has_beams, settings.length_penalty, 0.0)
        taken, scores = operator(self._step, most.size() // beams, beams, longest, length_penalty)

        taken = taken.reshape(-1, longest)  # One row for each beam or sample.
        tokens = self.offers.as_results(taken, self.rows).reshape(self.texts, -1, longest)
        # The operator counts the start token in the length of a beam that reaches its cap.
        recount = ((most + 1).astype(FLOAT) / most.astype(FLOAT)) ** length_penalty
        at_cap = (taken < self.vocabulary.model_size).sum(1) >= most
        scores = scores.reshape(-1) / _SCALE * where(at_cap, minimum(recount, FLOAT_MAX), 1.0)
        scores = where(has_beams, where(taken[:, 0] == self.vocabulary.filler, BANNED, scores), 0.0)
        scores, order = top_k(scores.reshape(self.texts, -1), settings.returns)
        return SearchResult(
            take_along(tokens, order[:, :, None].expand(1, 1, longest), axis=1), scores
        )

    def _step(self, generated: Array, cache: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        *cache, tally, _ = cache
        closed = pad(generated, 1, 0, 0)[:, -1] == self.vocabulary.spare
        generated = minimum(generated, self.vocabulary.model_size - 1)
        prediction, cache = self.search.step(generated, cache, self.rows)
        tokens, scores, tally = cond(
            self.settings.beams > 1,
            lambda: self._offer(prediction, generated, closed, tally),
            lambda: (*self.offers.one(prediction, generated, self.rows), tally),
        )
        return self.offers.as_logits(tokens, scores), [*cache, tally, tally]

    def _offer(
        self, prediction: Prediction, generated: Array, closed: Array, packed: Array
    ) -> tuple[Array, Array, Array]:
        """Offer each beam's best tokens, `end`, and one with the mass. Also returns the tally."""
        beams, lanes, vocabulary = self.settings.beams, self.lanes, self.vocabulary
        rows, step, caps = generated.size(0), generated.size(1) + 1, self.search.plan.most
        count = minimum(beams + 1, vocabulary.model_size)
        log_probs, tokens = self.search.likeliest(prediction, count)
        # At the cap EOS stays an ordinary token, so that the operator keeps exactly these beams.
        ends = (tokens == self.offers.first_eos) & (step < self.plan.most)[:, None]

        def by_text(x: Array) -> Array:
            """[rows, candidates] as [texts, beams, candidates]."""
            return self.rows.by_text(x)[:, self.pacers :]

        before = Tally.read(op.Flatten(packed, axis=1).declare(FLOAT, 2)[::lanes], beams)
        allowed, tally = judge(by_text(log_probs), by_text(ends), step, caps, before, self.settings)
        packed = tally.write()[self.rows.texts][:, None, :, None]
        # Beams that reached their cap in the last step end now, at no cost, while others go on.
        is_pacer = self.rows.indices % lanes < self.pacers
        capped = (step == self.plan.most + 1) & ~is_pacer
        all_over = (before.done | self.rows.by_text(closed)).all() & ~capped.any()
        allowed = pad(allowed, self.pacers, 0, False, axis=1).reshape(rows, -1) & ~all_over

        scaled = maximum(log_probs * _SCALE - _MARGIN, FLOOR)
        going_on = where(allowed & ~ends, scaled, FLOOR)  # [rows, candidates]
        ending = where(allowed & ends, scaled, _WORST).max(1)
        ending = where(all_over, _LEAST_BAD, where(capped, -_MARGIN, ending))
        with_mass = where(is_pacer & ~all_over, vocabulary.filler, vocabulary.spare)
        tokens = concat([pad(tokens, 0, 1, vocabulary.end), with_mass[:, None]], axis=1)
        return tokens, concat([going_on, ending[:, None], full([rows, 1], 0.0)], axis=1), packed
