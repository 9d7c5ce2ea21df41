"""Pooling, which makes one vector of the hidden states of a text, as sentence-transformers does."""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.functions import arange, concat, maximum, minimum, scalar, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import PoolingMode


@scope("pooling")
def pool(
    hidden: Array, lengths: Array, modes: Sequence[PoolingMode], skipped: Array | None
) -> Array:
    """Return [texts, modes * width] for `hidden` [tokens, width], whose texts lie end to end.

    The first `skipped` tokens of each text do not count. At least its last one does.
    """
    starts, last = lengths.cumsum(exclusive=True), lengths - 1
    first = minimum(scalar(0) if skipped is None else skipped, last)
    positions = arange(lengths.max())
    counts = (positions >= first[:, None]) & (positions <= last[:, None])  # [texts, longest]
    # A token that does not count is replaced by one that does, which leaves a maximum as it is.
    nearest = minimum(maximum(positions, first[:, None]), last[:, None])
    states = hidden[starts[:, None] + nearest]  # [texts, longest, width]

    def weighted(weights: Array, of_total: Callable[[Array], Array] = lambda x: x) -> Array:
        """`CumSum` adds in order, so the zeros that a longer text brings change no bit."""
        total = weights.sum(1).astype(FLOAT)[:, None]
        return (states * weights.astype(FLOAT)[:, :, None]).cumsum(1)[:, -1] / of_total(total)

    poolers: dict[PoolingMode, Callable[[], Array]] = {
        "cls": lambda: hidden[starts + first],
        "lasttoken": lambda: hidden[starts + last],
        "max": lambda: states.max(1),
        "mean": lambda: weighted(counts),
        "mean_sqrt_len_tokens": lambda: weighted(counts, op.Sqrt),
        "weightedmean": lambda: weighted(where(counts, positions + 1, 0)),
    }
    return concat([poolers[mode]() for mode in modes], axis=1)
