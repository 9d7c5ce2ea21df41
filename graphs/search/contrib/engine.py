"""Runs a search on one `BeamSearch` node or, if `num_beams` is frozen at 1, on `GreedySearch`.

Either node also serves greedy search and sampling: the step subgraph picks the token itself, and
offers the operator no other.
"""

from collections.abc import Sequence
from dataclasses import replace

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import arange, full, maximum, minimum
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.contrib.beams import BeamSearch
from onnxbake.graphs.search.contrib.cache_slots import CacheSlots
from onnxbake.graphs.search.contrib.candidates import Candidates
from onnxbake.graphs.search.contrib.greedy_search_op import greedy_search
from onnxbake.graphs.search.contrib.vocabulary import MAX_LENGTH
from onnxbake.graphs.search.engine import Search, SearchResult
from onnxbake.graphs.search.settings import Settings


class ContribEngine:
    """The `Engine` behind `--search contrib`."""

    max_new_tokens = MAX_LENGTH - 1

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        one_beam = settings.num_beams == 1
        at_most_one_eos = settings.eos_token_ids.size() <= 1
        length_message = f"max_length must be at most {MAX_LENGTH}, and max_new_tokens one less"
        checks = {
            length_message: new_tokens < MAX_LENGTH,
            "eos_token_id must be one id with beams": one_beam | at_most_one_eos,
            # The operator would lose a beam that reaches the limit, which it counts as too long.
            "length_penalty must be at least 0 with beams": (
                one_beam | (settings.length_penalty >= 0.0)
            ),
        }
        if settings.fixed.early_stopping == "never":
            checks["num_beams must be 1 with early_stopping=never"] = one_beam
        for problem, condition in checks.items():
            message = f"{problem}, unless baked with --search loop"
            new_tokens = require(new_tokens, condition, message)
        return new_tokens

    def run(self, search: Search) -> SearchResult:
        """The operators cannot take no step, so they take one where the plan allows none."""
        plan = search.plan._replace(max_new_tokens=maximum(search.plan.max_new_tokens, 1))
        search = replace(search, plan=plan)
        if search.settings.may_have_beams:
            return BeamSearch(search).run()
        return _run_without_beams(search)


def _run_without_beams(search: Search) -> SearchResult:
    """Run `GreedySearch` with a row for each sample of each text. Finished rows stay in it."""
    per_text = search.settings.sequences_per_text
    longest = search.plan.max_new_tokens.max()
    row_count = search.text_count * per_text
    candidates = Candidates(search, row_count)
    rows = Rows(arange(row_count), search.text_count, per_text)
    vocabulary = candidates.vocabulary

    def step(generated: Array, cache: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        # A finished row holds tokens that the model lacks. Any real token can stand in for them.
        generated = minimum(generated, vocabulary.model_size - 1)
        prediction, cache = candidates.predict(generated, cache, rows)
        return candidates.to_logits(*candidates.single(prediction, generated, rows)), cache

    sequences = greedy_search(
        step, vocabulary, CacheSlots.of(search.initial_state), row_count, longest
    )
    tokens = candidates.to_token_ids(sequences, rows).reshape(search.text_count, per_text, longest)
    return SearchResult(tokens, full([search.text_count, per_text], 0.0))
