"""Converts our scores to the logits that a search operator expects, and its output to token ids."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, full, pad, scatter, where
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.contrib.vocabulary import OperatorVocabulary
from onnxbake.graphs.search.engine import Positions, Prediction, Search

EXCLUDED = -(2.0**100)
"""The logit of a token that is no candidate.

It is not minus infinity, which `BeamSearch` would rank below the `pad` token that it must not take.
"""


class Candidates:
    """Offers tokens to an operator that has `row_count` rows, and reads back what it took.

    Create it outside the step subgraph, so that its blank logits are filled only once.
    """

    def __init__(self, search: Search, row_count: Array) -> None:
        self.search = search
        self.vocabulary = OperatorVocabulary(search.model.vocab_size)
        self.first_eos = pad(search.settings.eos_token_ids, 0, 1, -1)[0]
        """The real token that the operator's EOS stands for, or -1 if there is none."""

        self._blank_logits = full([row_count, 1, self.vocabulary.size], EXCLUDED)

    def predict(
        self, generated: Array, cache: Sequence[Array], rows: Rows
    ) -> tuple[Prediction, list[Array]]:
        """Run the model on the last of `generated` [rows, time]. Also returns the next cache."""
        search, zeros = self.search, full([generated.size(0)], 0)
        state = search.initial_state.restore(cache, zeros + generated.size(1))
        logits, state = search.forward(generated, state, rows)
        positions = Positions(rows.indices, rows.texts, generated, zeros)
        return search.predict(logits, positions), state.tensors

    def single(self, prediction: Prediction, generated: Array, rows: Rows) -> tuple[Array, Array]:
        """Pick each row's token, as its only candidate. Returns tokens and scores, [rows, 1]."""
        token = self.search.pick(prediction)
        # The operator drops its EOS from the output, and we can put back only `first_eos`. So a
        # token that ends a row in any other way is offered as it is, and the row ends a step later.
        is_full = generated.size(1) >= self.search.plan.max_new_tokens[rows.texts]
        ends = (token == self.first_eos) | is_full | self.search.finished(generated, rows.texts)
        return where(ends, self.vocabulary.eos, token)[:, None], full([token.size(), 1], 0.0)

    def to_logits(self, tokens: Array, scores: Array) -> Array:
        """Return logits [rows, 1, vocab] in which only `tokens` [rows, n] have their `scores`."""
        return scatter(self._blank_logits, tokens[:, None], scores[:, None], axis=2)

    def to_token_ids(self, sequences: Array, rows: Rows) -> Array:
        """Return the operator's `sequences` [rows, length] with the real EOS, padded with -1."""
        positions = arange(sequences.size(1))
        max_length = self.search.plan.max_new_tokens[rows.texts]
        is_real = (sequences < self.vocabulary.model_size) & (positions < max_length[:, None])
        tokens = where(is_real, sequences, -1)
        lengths = (tokens >= 0).sum(1)
        lacks_eos = (lengths < max_length) & ~self.search.finished(tokens, rows.texts)
        return where((positions == lengths[:, None]) & lacks_eos[:, None], self.first_eos, tokens)
