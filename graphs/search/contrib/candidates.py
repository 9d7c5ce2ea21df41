"""Offering tokens to a search operator, and reading back what it took."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, full, pad, scatter, where
from onnxbake.graphs.model import Rows
from onnxbake.graphs.search.contrib.vocabulary import Vocabulary
from onnxbake.graphs.search.engine import Prediction, Search

FLOOR = -(2.0**100)
"""Stands for minus infinity, which `BeamSearch` would rank below its banned spare entry."""


class Offers:
    def __init__(self, search: Search, rows: Array) -> None:
        self.search, self.vocabulary = search, Vocabulary(search.model.vocab_size)
        self.first_eos = pad(search.settings.eos, 0, 1, -1)[0]
        """The token that the operator's `end` stands for."""

        self._nothing = full([rows, 1, self.vocabulary.size], FLOOR)

    def one(self, prediction: Prediction, generated: Array, rows: Rows) -> tuple[Array, Array]:
        """Pick the token here, and leave the operator no other choice."""
        token = self.search.pick(prediction, generated, rows)
        # A token that ends a row in any other way is kept, and the row ends a step later.
        is_full = generated.size(1) >= self.search.plan.most[rows.texts]
        ends = (token == self.first_eos) | is_full | self.search.finished(generated, rows.texts)
        return where(ends, self.vocabulary.end, token)[:, None], full([token.size(), 1], 0.0)

    def as_logits(self, tokens: Array, scores: Array) -> Array:
        """[rows, 1, vocab]"""
        return scatter(self._nothing, tokens[:, None], scores[:, None], axis=2)

    def as_results(self, taken: Array, rows: Rows) -> Array:
        """Rows of tokens, padded with -1, and with the EOS that the operator has dropped."""
        places, most = arange(taken.size(1)), self.search.plan.most[rows.texts]
        tokens = where((taken < self.vocabulary.model_size) & (places < most[:, None]), taken, -1)
        lengths = (tokens >= 0).sum(1)
        lacks_eos = (lengths < most) & ~self.search.finished(tokens, rows.texts)
        return where((places == lengths[:, None]) & lacks_eos[:, None], self.first_eos, tokens)
