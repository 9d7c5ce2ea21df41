"""The output layer (`lm_head`), which in a small model is up to half of what a step reads.

A *shortlist* makes that cheaper. A quantized copy of the matrix gives approximate logits for all
tokens. The best of those tokens are then rescored from their own rows of the matrix, at the
precision of the embeddings. All other tokens keep their approximate logits.
"""

from dataclasses import dataclass

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    keeping_reshape,
    minimum,
    scatter,
    top_k_of_many,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.embedding import embedding_lookup
from onnxbake.graphs.layers.quantization.matmul import MatMuls
from onnxbake.graphs.layers.quantization.precision import Precision, bits_for
from onnxbake.graphs.model import LogitsNeeded

_SHORTLIST_MARGIN = 32
"""How many more tokens are rescored than the search needs, as quantization may rank one too low."""

_MAX_SHORTLIST = 256


@dataclass(frozen=True)
class Head:
    """Computes logits from hidden states: exactly, approximately, or with a shortlist."""

    linear: Linear
    precision: Precision
    matmuls: MatMuls
    shortlist: bool

    @scope("head")
    def __call__(self, x: Array, needed: LogitsNeeded) -> Array:
        """Return the logits [rows * time, vocab] for the hidden states `x` [rows, time, width]."""
        x = x.reshape(-1, 1, self.linear.weight.shape[1])
        if not self.shortlist:
            return self._exact(x) if self.precision.matrices == 32 else self._approximate(x)
        if self.precision.matrices < 32:
            return self._rescored(x, self._approximate(x), needed)
        # At fp32 the result must be exact, so a search that a shortlist cannot serve gets the full
        # matmul. The approximate matmul has to stay outside the `If`, or its weight would not be
        # prepacked. When it is not needed, it is given no rows.
        needs_all = needed.uses_tail | (needed.top_count.max() + _SHORTLIST_MARGIN > _MAX_SHORTLIST)
        approximate = self._approximate(x[: where(needs_all, 0, x.size(0))])
        return cond(
            needs_all, lambda: self._exact(x), lambda: self._rescored(x, approximate, needed)
        )

    def _exact(self, x: Array) -> Array:
        """The matrix is the left operand, which is fast without a prepacked copy of it."""
        logits = op.Gemm(stored(self.linear.weight), op.Flatten(x, axis=2), transB=1)
        return self._add_bias(logits.transpose(1, 0))

    def _approximate(self, x: Array) -> Array:
        weight = self.linear.weight
        logits = self.matmuls(x, weight, bits_for(self.precision.quantized_head, weight))
        return self._add_bias(keeping_reshape(logits, 0, weight.shape[0]))

    def _add_bias(self, logits: Array) -> Array:
        return logits if self.linear.bias is None else logits + stored(self.linear.bias)

    def _rescored(self, x: Array, approximate: Array, needed: LogitsNeeded) -> Array:
        """Return the `approximate` logits [rows, vocab], with each row's shortlist rescored."""
        weight, bias = self.linear.weight, self.linear.bias
        vocab_size = weight.shape[0]
        lengths = minimum(needed.top_count + _SHORTLIST_MARGIN, min(_MAX_SHORTLIST, vocab_size))
        approximate_top, tokens = top_k_of_many(approximate, lengths.max(), vocab_size)
        rows = embedding_lookup(weight, tokens, self.precision.embeddings)  # [rows, length, width]
        exact = op.Flatten(rows @ keeping_reshape(x, 0, -1, 1), axis=1)
        if bias is not None:
            exact = exact + op.Reshape(stored(bias), [-1])[tokens]
        # Each row keeps to its own length, so that it does not depend on the rest of the batch.
        is_listed = arange(tokens.size(1)) < lengths[:, None]
        return scatter(approximate, tokens, where(is_listed, exact, approximate_top), axis=1)
