"""Pooling, which makes one vector of the hidden states of a text, as sentence-transformers does."""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.functions import arange, concat, minimum
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import PoolingMode


def lone_tokens(lengths: Array, modes: Sequence[PoolingMode]) -> Array | None:
    """Return the one token of each text whose state is its vector, or None if `modes` need more."""
    match modes:
        case ["cls"]:
            return lengths.cumsum(exclusive=True)
        case ["lasttoken"]:
            return lengths.cumsum() - 1
    return None


@scope("pooling")
def pool(
    hidden: Array, lengths: Array, modes: Sequence[PoolingMode], skipped: Array | None
) -> Array:
    """Return [texts, modes * width] for `hidden` [1, tokens, width], whose texts lie end to end.

    The first `skipped` tokens of each text do not count. At least its last one does.
    """
    hidden = op.Squeeze(hidden, [0])
    starts, counts = lengths.cumsum(exclusive=True), lengths
    if skipped is not None:
        first = minimum(skipped, lengths - 1)
        starts, counts = starts + first, lengths - first
    last, steps = counts[:, None] - 1, arange(counts.max())
    # A shorter text repeats its last token, which leaves a maximum as it is.
    tokens = starts[:, None] + minimum(steps, last)  # [texts, longest]
    states, totals = hidden[tokens], counts[:, None].astype(FLOAT)

    def summed(x: Array) -> Array:
        """Sum over each text's own tokens. `CumSum` adds in the same order in any batch."""
        return op.GatherND(x.cumsum(1), last, batch_dims=1).declare(FLOAT, 2)

    def weighted_mean() -> Array:
        weights = (tokens - lengths.cumsum(exclusive=True)[:, None] + 1).astype(FLOAT)[:, :, None]
        return summed(states * weights) / summed(weights)

    poolers: dict[PoolingMode, Callable[[], Array]] = {
        "cls": lambda: hidden[starts],
        "lasttoken": lambda: hidden[starts + counts - 1],
        "max": lambda: states.max(1),
        "mean": lambda: summed(states) / totals,
        "mean_sqrt_len_tokens": lambda: summed(states) / op.Sqrt(totals),
        "weightedmean": weighted_mean,
    }
    first_vectors, *more = (poolers[mode]() for mode in modes)
    return concat([first_vectors, *more], axis=1) if more else first_vectors
