"""The output layer, which in a small model is up to half of what a step reads.

With a shortlist, a rounded copy of the matrix ranks all tokens, and only the best get their
logits from the rows of the embedding. The others keep their rough logits.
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
from onnxbake.graphs.layers.quantization.embedding import rows_of
from onnxbake.graphs.layers.quantization.matmul import Products
from onnxbake.graphs.layers.quantization.precision import Precision, fitting
from onnxbake.graphs.model import LogitsNeeded

_SPARE, _LONGEST = 32, 256
"""A shortlist has room for tokens that rounding has put too low."""


@dataclass(frozen=True)
class Head:
    linear: Linear
    precision: Precision
    products: Products
    shortlist: bool

    @scope("head")
    def __call__(self, x: Array, demand: LogitsNeeded) -> Array:
        """From `x` [rows, time, width] to logits [rows * time, vocab]."""
        x = x.reshape(-1, 1, self.linear.weight.shape[1])
        if not self.shortlist:
            return self._exact(x) if self.precision.matrices == 32 else self._rough(x)
        if self.precision.matrices < 32:
            return self._rescored(x, self._rough(x), demand)
        # The rough product must be outside the `If` to be repacked. It gets no rows if not needed.
        needs_all = demand.tail | (demand.best.max() + _SPARE > _LONGEST)
        rough = self._rough(x[: where(needs_all, 0, x.size(0))])
        return cond(needs_all, lambda: self._exact(x), lambda: self._rescored(x, rough, demand))

    def _exact(self, x: Array) -> Array:
        """As the left operand, the matrix is fast with no repacked copy."""
        product = op.Gemm(stored(self.linear.weight), op.Flatten(x, axis=2), transB=1)
        return self._biased(product.transpose(1, 0))

    def _rough(self, x: Array) -> Array:
        weight = self.linear.weight
        product = self.products(x, weight, fitting(self.precision.rough_head, weight))
        return self._biased(keeping_reshape(product, 0, weight.shape[0]))

    def _biased(self, logits: Array) -> Array:
        return logits if self.linear.bias is None else logits + stored(self.linear.bias)

    def _rescored(self, x: Array, rough: Array, demand: LogitsNeeded) -> Array:
        weight, bias = self.linear.weight, self.linear.bias
        lengths = minimum(demand.best + _SPARE, min(_LONGEST, weight.shape[0]))
        before, tokens = top_k_of_many(rough, lengths.max(), weight.shape[0])
        rows = rows_of(weight, tokens, self.precision.embeddings)  # [rows, length, width]
        exact = op.Flatten(rows @ keeping_reshape(x, 0, -1, 1), axis=1)
        if bias is not None:
            exact = exact + op.Reshape(stored(bias), [-1])[tokens]
        is_listed = arange(tokens.size(1)) < lengths[:, None]
        return scatter(rough, tokens, where(is_listed, exact, before), axis=1)
