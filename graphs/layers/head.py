"""The output layer (`lm_head`), which in a small model is up to half of what a step reads.

A *shortlist* makes that cheaper. An int8 form of the matrix gives approximate logits for all
tokens. The best of those are then rescored from their own rows, at the precision of the embeddings.
All other tokens keep their approximate logits. `PlanarHead` does the same from an int4 form.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from onnxbake.graphs.core.array import Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    keeping_reshape,
    minimum,
    pad,
    scalar,
    scatter,
    top_k_of_many,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.layers.initializers import stored
from onnxbake.graphs.layers.quantization.embedding import QuantizedTable
from onnxbake.graphs.layers.quantization.matmul import MatMuls, rotate
from onnxbake.graphs.layers.quantization.planes import PlanarTable
from onnxbake.graphs.layers.quantization.precision import Precision
from onnxbake.graphs.layers.quantization.quantize import with_rotated_inputs
from onnxbake.graphs.model import LogitsNeeded

_EXACT_MARGIN = 32
"""How many more tokens are rescored than the search needs, as quantization may rank one too low."""

_QUANTIZED_MARGIN = 4
"""The same in a quantized bundle, where a rare miss does no more harm than its other errors."""

_PLANAR_MARGIN = 15
"""The same for a shortlist that is picked at 4 bits."""

_MAX_SHORTLIST = 256


@dataclass(frozen=True)
class LMHead:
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

    @scope("head")
    def rough(self, x: Array) -> Array:
        """Return the logits in the quickest way, for a model that only drafts."""
        return replace(self, shortlist=False)(x, LogitsNeeded(constant([1]), scalar(False)))

    def _quantized(self, x: Array, needed: LogitsNeeded) -> Array:
        table = QuantizedTable(self.linear.weight, self.precision.embeddings)
        x = rotate(x, self.linear.weight.shape[1])
        logits = self._as_logits(table.products(x, self.matmuls))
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
        rotated = rotate(x[: where(needs_all, 0, x.size(0))], weight.shape[1])
        logits = self._as_logits(self.matmuls.int8(rotated, with_rotated_inputs(weight)))
        return cond(
            needs_all,
            lambda: self._exact(x),
            lambda: self._rescored(x, logits, lengths, lambda tokens: stored(weight)[tokens]),
        )

    def _exact(self, x: Array) -> Array:
        """The matrix is the left operand, so that no prepacked copy of it is made."""
        logits = op.Gemm(stored(self.linear.weight), op.Flatten(x, axis=2), transB=1)
        return self._as_logits(logits.transpose(1, 0))

    def _as_logits(self, product: Array) -> Array:
        logits = keeping_reshape(product, 0, self.linear.weight.shape[0])
        return logits if self.linear.bias is None else logits + stored(self.linear.bias)

    def _rescored(
        self, x: Array, approximate: Array, lengths: Array, rows_of: Callable[[Array], Array]
    ) -> Array:
        """Return the `approximate` logits [rows, vocab], with the best `lengths` rescored."""
        vocab_size = self.linear.weight.shape[0]
        lengths = minimum(lengths, min(_MAX_SHORTLIST, vocab_size))
        # The matmul below sums its last rows in another order, unless they come in fours.
        longest = minimum(lengths.max() + -lengths.max() % 4, vocab_size)
        approximate_top, tokens = top_k_of_many(approximate, longest, vocab_size)
        rows = rows_of(tokens)  # [rows, length, width]
        products = op.Flatten(rows @ keeping_reshape(x, 0, -1, 1), axis=1)
        exact = self._better_logits(products, tokens, approximate_top)
        # Each row keeps to its own length, so that it does not depend on the rest of the batch.
        is_listed = arange(tokens.size(1)) < lengths[:, None]
        return scatter(approximate, tokens, where(is_listed, exact, approximate_top), axis=1)

    def _better_logits(self, products: Array, tokens: Array, approximate: Array) -> Array:
        """Return the logits of the listed `tokens`, from the `products` with their rows."""
        bias = self.linear.bias
        return products if bias is None else products + op.Reshape(stored(bias), [-1])[tokens]


class PlanarHead(LMHead):
    """Multiplies by the high plane of a `PlanarTable`, and adds the low one where that matters."""

    @scope("head")
    def rough(self, x: Array) -> Array:
        table = PlanarTable(self.linear.weight)
        x = table.rotated(x).reshape(-1, 1, self.linear.weight.shape[1])
        return self._as_logits(table.high.products(x))

    def _quantized(self, x: Array, needed: LogitsNeeded) -> Array:
        """The low plane's matmul has to stay outside the `If`. It may be given no rows."""
        table, count = PlanarTable(self.linear.weight), x.size(0)
        x = table.rotated(x)
        filled = pad(x, 0, self.matmuls.filled_count(count) - count, 0.0, axis=0)
        logits = self._as_logits(table.high.products(filled)[:count])

        def whole(low: Array) -> Array:
            return logits + op.Flatten(low[:count], axis=1)

        if not self.shortlist:
            return whole(table.low.products(filled))
        low = table.low.products(filled[: where(needed.uses_tail, filled.size(0), 0)])
        lengths = needed.top_count + _PLANAR_MARGIN
        return cond(
            needed.uses_tail,
            lambda: whole(low),
            lambda: self._rescored(x, logits, lengths, table.low.rows),
        )

    def _better_logits(self, products: Array, tokens: Array, approximate: Array) -> Array:
        return approximate + products
