"""The output layer (`lm_head`), which in a small model is up to half of what a step reads.

A *shortlist* makes that cheaper. An int8 form of the matrix gives approximate logits for all
tokens. The best of those are then rescored from their own rows, at the precision of the embeddings.
All other tokens keep their approximate logits.
"""

from collections.abc import Callable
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
from onnxbake.graphs.layers.quantization.embedding import QuantizedTable
from onnxbake.graphs.layers.quantization.matmul import MatMuls, quantized, rotate
from onnxbake.graphs.layers.quantization.precision import Precision
from onnxbake.graphs.model import LogitsNeeded

_EXACT_MARGIN = 32
"""How many more tokens are rescored than the search needs, as quantization may rank one too low."""

_QUANTIZED_MARGIN = 4
"""The same in a quantized bundle, where a rare miss does no more harm than its other errors."""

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
        if self.precision.embeddings < 32:
            return self._quantized(x, needed)
        return self._shortlisted(x, needed) if self.shortlist else self._exact(x)

    def _quantized(self, x: Array, needed: LogitsNeeded) -> Array:
        table = QuantizedTable(self.linear.weight, self.precision.embeddings)
        x = rotate(x, self.linear.weight.shape[1])
        logits = self._as_logits(self.matmuls.integer_matmul(quantized(x), table.as_matrix()))
        if not self.shortlist:
            return logits
        return self._rescored(x, logits, needed.top_count + _QUANTIZED_MARGIN, table.rotated_rows)

    def _shortlisted(self, x: Array, needed: LogitsNeeded) -> Array:
        """Return logits that are exact as far as the search can tell.

        A search that a shortlist cannot serve gets the full matmul. The approximate matmul has to
        stay outside the `If`, or its weight would not be prepacked. When it is not needed, it is
        given no rows.
        """
        weight, lengths = self.linear.weight, needed.top_count + _EXACT_MARGIN
        needs_all = needed.uses_tail | (lengths.max() > _MAX_SHORTLIST)
        logits = self._as_logits(self.matmuls.int8(x[: where(needs_all, 0, x.size(0))], weight))
        return cond(
            needs_all,
            lambda: self._exact(x),
            lambda: self._rescored(x, logits, lengths, lambda tokens: stored(weight)[tokens]),
        )

    def _exact(self, x: Array) -> Array:
        """The matrix is the left operand, which is fast without a prepacked copy of it."""
        logits = op.Gemm(stored(self.linear.weight), op.Flatten(x, axis=2), transB=1)
        return self._as_logits(logits.transpose(1, 0))

    def _as_logits(self, product: Array) -> Array:
        logits = keeping_reshape(product, 0, self.linear.weight.shape[0])
        return logits if self.linear.bias is None else logits + stored(self.linear.bias)

    def _rescored(
        self, x: Array, approximate: Array, lengths: Array, rows_of: Callable[[Array], Array]
    ) -> Array:
        """Return the `approximate` logits [rows, vocab], with the best `lengths` rescored."""
        vocab_size, bias = self.linear.weight.shape[0], self.linear.bias
        lengths = minimum(lengths, min(_MAX_SHORTLIST, vocab_size))
        # The matmul below sums its last rows in another order, unless they come in fours.
        longest = minimum(lengths.max() + -lengths.max() % 4, vocab_size)
        approximate_top, tokens = top_k_of_many(approximate, longest, vocab_size)
        rows = rows_of(tokens)  # [rows, length, width]
        exact = op.Flatten(rows @ keeping_reshape(x, 0, -1, 1), axis=1)
        if bias is not None:
            exact = exact + op.Reshape(stored(bias), [-1])[tokens]
        # Each row keeps to its own length, so that it does not depend on the rest of the batch.
        is_listed = arange(tokens.size(1)) < lengths[:, None]
        return scatter(approximate, tokens, where(is_listed, exact, approximate_top), axis=1)
