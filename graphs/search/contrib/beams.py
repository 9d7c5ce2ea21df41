"""Drives the `BeamSearch` operator so that it gives the results of transformers.

With beams, each step offers the operator every beam's best tokens, and the operator chooses among
them. Without beams, it sees each sample as a text with one beam, and is offered a single token.
Three of its habits need a workaround:

- It applies a log-softmax to what it is offered, which transformers does not do after its logits
  processors. `_SCALE` explains how that is made to change nothing.
- It ends beams by slightly different rules. `beam_scorer.py` withholds the candidates that
  transformers would not take. Its state travels in one more layer of the KV cache.
- Without early stopping, it decides whether text `n` is done by the scores of text `n / 2`, which
  is a bug. So in a batch of over two texts, each gets a *dummy beam* as its first row, which
  repeats the `filler` token at the score 0. Seeing a 0, the operator finds that every text can
  still improve, and goes on until our scorer ends the search.
"""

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
from onnxbake.graphs.search.contrib.beam_scorer import ScorerState, score_candidates
from onnxbake.graphs.search.contrib.beam_search_op import BeamSearchOp
from onnxbake.graphs.search.contrib.cache_slots import CacheSlots
from onnxbake.graphs.search.contrib.candidates import EXCLUDED, Candidates
from onnxbake.graphs.search.engine import Prediction, Search, SearchResult
from onnxbake.graphs.search.scores import BANNED

_SCALE = 2.0**56
_MARGIN = 64.0
"""A log-probability `x` is offered as `x * _SCALE - _MARGIN`, beside a 0 for the `pad` token.

That token then has all the probability mass, so the operator's log-softmax changes nothing, and
the operator's `vocab_mask` keeps it from being picked. The margin keeps even an `x` of 0 far below
it. Beside any other `x` it is lost in rounding, so dividing by `_SCALE` gives back the true score.
"""

_EOS_FORCED = EXCLUDED / 2
"""Above all excluded tokens, so that the operator must take its EOS once the search is over."""

_EOS_WITHHELD = EXCLUDED * 2
"""Below all excluded tokens, so that an operator that runs out of candidates does not take EOS."""


class BeamSearch:
    """One search on the operator. All rows stay in the batch until the whole search is over."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._settings = settings = search.settings
        self._text_count = text_count = search.text_count
        self._early_stopping = settings.fixed.early_stopping is True
        needs_dummy = (text_count > 2) & (settings.num_beams > 1) & (not self._early_stopping)
        self._dummy_beams = needs_dummy.astype(INT64)  # For each text: 0 or 1.
        self._rows_per_text = settings.sequences_per_text + self._dummy_beams
        self._rows = Rows(arange(text_count * self._rows_per_text), text_count, self._rows_per_text)
        self._max_length = search.plan.max_new_tokens[self._rows.texts]  # [rows], in new tokens
        self._candidates = Candidates(search, self._rows.indices.size())
        self._vocabulary = self._candidates.vocabulary

    def run(self) -> SearchResult:
        settings, max_length = self._settings, self._max_length
        slots = CacheSlots.of(self._search.initial_state)
        slots = slots._replace(layers=slots.layers + 1)  # For the scorer's state.
        operator = BeamSearchOp(self._vocabulary, slots, self._early_stopping)
        has_beams = settings.num_beams > 1
        beams = settings.num_beams + self._dummy_beams
        batch_size = max_length.size() // beams
        longest = max_length.max()
        length_penalty = where(has_beams, settings.length_penalty, 0.0)
        sequences, scores = operator(self._step, batch_size, beams, longest, length_penalty)

        sequences = sequences.reshape(-1, longest)  # One row for each beam or sample.
        tokens = self._candidates.to_token_ids(sequences, self._rows)
        tokens = tokens.reshape(self._text_count, -1, longest)
        # The operator counts the start token in the length of a beam that reaches its limit.
        correction = ((max_length + 1).astype(FLOAT) / max_length.astype(FLOAT)) ** length_penalty
        at_limit = (sequences < self._vocabulary.model_size).sum(1) >= max_length
        scores = scores.reshape(-1) / _SCALE * where(at_limit, minimum(correction, FLOAT_MAX), 1.0)
        is_dummy = sequences[:, 0] == self._vocabulary.filler
        scores = where(has_beams, where(is_dummy, BANNED, scores), 0.0)
        scores, order = top_k(scores.reshape(self._text_count, -1), settings.num_return_sequences)
        tokens = take_along(tokens, order[:, :, None].expand(1, 1, longest), axis=1)
        return SearchResult(tokens, scores)

    def _step(self, generated: Array, cache: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        """The step subgraph. The last layer's key and value both hold the scorer's state."""
        *cache, packed_state, _ = cache
        is_closed = pad(generated, 1, 0, 0)[:, -1] == self._vocabulary.pad
        # Closed and dummy rows hold tokens that the model lacks. Any real token can stand in.
        generated = minimum(generated, self._vocabulary.model_size - 1)
        prediction, cache = self._candidates.predict(generated, cache, self._rows)
        tokens, scores, packed_state = cond(
            self._settings.num_beams > 1,
            lambda: self._beam_candidates(prediction, generated, is_closed, packed_state),
            lambda: (*self._candidates.single(prediction, generated, self._rows), packed_state),
        )
        logits = self._candidates.to_logits(tokens, scores)
        return logits, [*cache, packed_state, packed_state]

    def _beam_candidates(
        self, prediction: Prediction, generated: Array, is_closed: Array, packed_state: Array
    ) -> tuple[Array, Array, Array]:
        """Return the tokens to offer, their logits, and the scorer's next state, packed.

        A row is offered its best tokens, the operator's EOS, and the token that has all the mass.
        `is_closed` [rows] marks the rows of the texts that the operator has ended.
        """
        search, rows, vocabulary = self._search, self._rows, self._vocabulary
        beams = self._settings.num_beams
        row_count = generated.size(0)
        length = generated.size(1) + 1  # That of a candidate, in new tokens.
        per_beam = minimum(beams + 1, vocabulary.model_size)  # One of them may be the EOS.
        log_probs, tokens = search.top_tokens(prediction, per_beam)  # [rows, per_beam]
        # At the limit EOS stays an ordinary token, so that the operator keeps exactly these beams.
        is_eos = (tokens == self._candidates.first_eos) & (length < self._max_length)[:, None]

        def real_beams(x: Array) -> Array:
            """Regroup [rows, per_beam] as [texts, beams, per_beam], without the dummy beams."""
            return x.reshape(self._text_count, -1, per_beam)[:, self._dummy_beams :]

        # Every row of a text carries the same state, so it survives any reordering of the beams.
        packed_state = op.Flatten(packed_state, axis=1).declare(FLOAT, 2)[:: self._rows_per_text]
        state = ScorerState.unpack(packed_state, beams)
        allowed, next_state = score_candidates(
            real_beams(log_probs),
            real_beams(is_eos),
            length,
            search.plan.max_new_tokens,
            state,
            self._settings,
        )
        packed_state = next_state.pack()[rows.texts][:, None, :, None]

        # The operator has one length limit for the batch. So beams that reached their own in the
        # last step end now, with an EOS that costs nothing, while other texts go on.
        is_dummy = rows.indices % self._rows_per_text < self._dummy_beams
        past_limit = (length == self._max_length + 1) & ~is_dummy
        is_closed = is_closed.reshape(self._text_count, -1)
        search_is_over = (state.done | is_closed).all() & ~past_limit.any()
        allowed = pad(allowed, self._dummy_beams, 0, False, axis=1).reshape(row_count, -1)
        allowed = allowed & ~search_is_over

        scaled = maximum(log_probs * _SCALE - _MARGIN, EXCLUDED)
        token_logits = where(allowed & ~is_eos, scaled, EXCLUDED)  # [rows, per_beam]
        eos_logit = where(allowed & is_eos, scaled, _EOS_WITHHELD).max(1)  # [rows]
        eos_logit = where(search_is_over, _EOS_FORCED, where(past_limit, -_MARGIN, eos_logit))
        # Unlike `pad`, `filler` can be picked, which keeps a dummy beam at the score 0.
        mass_token = where(is_dummy & ~search_is_over, vocabulary.filler, vocabulary.pad)
        tokens = concat([pad(tokens, 0, 1, vocabulary.eos), mass_token[:, None]], axis=1)
        logits = concat([token_logits, eos_logit[:, None], full([row_count, 1], 0.0)], axis=1)
        return tokens, logits, packed_state
