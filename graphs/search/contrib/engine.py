"""Greedy search, sampling and beam search on one operator.

An operator's own logits rules are attributes, fixed in the file. So the step graph applies the
rules, and offers the operator a few tokens with scores that make it do the right thing.
"""

from collections.abc import Sequence
from functools import partial

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import arange, full, minimum
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.contrib.beams import BeamSearch
from onnxbake.graphs.search.contrib.candidates import Offers
from onnxbake.graphs.search.contrib.greedy_search_op import greedy_search
from onnxbake.graphs.search.contrib.vocabulary import MAX_LENGTH
from onnxbake.graphs.search.engine import Search, SearchResult
from onnxbake.graphs.search.settings import Settings


class ContribEngine:
    max_new_tokens = MAX_LENGTH - 1

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        one_beam = settings.beams == 1
        longest = f"max_length must be at most {MAX_LENGTH}, and max_new_tokens one less"
        needs = {
            longest: new_tokens < MAX_LENGTH,
            "eos_token_id must be one id with beams": one_beam | (settings.eos.size() <= 1),
        }
        if settings.fixed.early_stopping == "never":
            needs["num_beams must be 1 with early_stopping=never"] = one_beam
        for need, condition in needs.items():
            new_tokens = require(new_tokens, condition, f"{need}, unless baked with --search loop")
        return new_tokens

    def run(self, search: Search) -> SearchResult:
        return BeamSearch(search).run() if search.settings.may_have_beams else _one_beam(search)


def _one_beam(search: Search) -> SearchResult:
    lanes, longest = search.settings.lanes, search.plan.most.max()
    count = search.texts * lanes
    offers, rows = Offers(search, count), Rows(arange(count), search.texts, lanes)
    step = partial(_step, offers, rows)
    tokens = greedy_search(step, offers.vocabulary, search.model.cache_shape, count, longest)
    tokens = offers.as_results(tokens, rows)
    return SearchResult(
        tokens.reshape(search.texts, lanes, longest), full([search.texts, lanes], 0.0)
    )


def _step(
    offers: Offers, rows: Rows, generated: Array, cache: Sequence[Array]
) -> tuple[Array, Sequence[Array]]:
    generated = minimum(generated, offers.vocabulary.model_size - 1)
    prediction, cache = offers.search.step(generated, cache, rows)
    return offers.as_logits(*offers.one(prediction, generated, rows)), cache
