"""Runs an encoder on a batch, a *pack* of texts at a time, so that no padding is computed.

The texts are sorted by length, and those of a pack lie end to end. A pack is large enough for fast
matmuls, and small enough that its hidden states stay in the processor's cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    pad,
    scalar,
    scatter,
    top_k,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Encoder, Head, Pooler
from onnxbake.graphs.layers.attention.packed import PackedContext
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.encoder.head import apply_head
from onnxbake.graphs.models.encoder.pooling import pool
from onnxbake.graphs.models.transformer.stack import StackRunner

PACK_TOKENS = 512
"""The most tokens in a pack of several texts, each counted as long as the longest."""


class Sequences(NamedTuple):
    """What the encoder reads, with special tokens. No sequence is empty."""

    ids: Array
    type_ids: Array
    """Both are [tokens], and hold the sequences end to end."""

    lengths: Array
    """[sequences]"""


class _Pack(NamedTuple):
    hidden: Array
    """[1, tokens, width]"""

    sequences: Array
    tokens: Array
    """The indices, in `Sequences`, of the pack's sequences and of its tokens."""


@dataclass(frozen=True)
class EncoderRunner:
    """Traces an `Encoder` with the given layers. No sequence changes a bit of another's result."""

    encoder: Encoder
    layers: Layers

    def pooled(self, sequences: Sequences, pooler: Pooler, skipped: Array | None = None) -> Array:
        """Return a vector for each sequence. Pooling leaves out its first `skipped` tokens."""

        def read(pack: _Pack) -> list[Array]:
            lengths = sequences.lengths[pack.sequences]
            return [pack.sequences, pool(pack.hidden[0], lengths, pooler.modes, skipped)]

        none = full([0, self.encoder.width * len(pooler.modes)], 0.0)
        (vectors,) = self._in_packs(sequences, sequences.lengths.size(), read, [none])
        # A matmul of one row sums in another order, so the head always gets two more.
        return apply_head(pad(vectors, 0, 2, 0.0, axis=0)[None], pooler.head, self.layers)[0, :-2]

    def labelled(self, sequences: Sequences, head: Head) -> list[Array]:
        """Return the likeliest label of each token, and its score, both [tokens]."""

        def read(pack: _Pack) -> list[Array]:
            scores = apply_head(pack.hidden, head, self.layers)[0]
            return [pack.tokens, scores.argmax(1), scores.max(1)]

        none = [full([0], 0), full([0], 0.0)]
        return self._in_packs(sequences, sequences.ids.size(), read, none)

    @scope("encoder")
    def _in_packs(
        self,
        sequences: Sequences,
        count: Array,
        read: Callable[[_Pack], Sequence[Array]],
        none: Sequence[Array],
    ) -> list[Array]:
        """Return `count` results. `read` gives some indices below that, and then their results.

        `none` holds the results for no sequences, which give the types and ranks.
        """
        runner = StackRunner(self.encoder.stack, self.layers)
        starts = sequences.lengths.cumsum(exclusive=True)
        lengths, order = top_k(sequences.lengths, sequences.lengths.size())

        def run_pack(first: Array, *done: Array) -> list[Array]:
            stop = first + maximum(PACK_TOKENS // lengths[first], 1)
            chosen = order[first:stop]
            # A pack of one token is run twice over, as a matmul of one row sums in another order.
            chosen = concat([chosen, chosen[: where(lengths[first:stop].sum() == 1, 1, 0)]])
            results = read(self._read_pack(runner, sequences, chosen, starts[chosen]))
            return [stop, *(concat(list(pair)) for pair in zip(done, results, strict=True))]

        carried = [scalar(0), full([0], 0), *none]
        _, indices, *results = while_loop(lambda first, *_: first < order.size(), run_pack, carried)
        places = scatter(full([count], 0), indices, arange(indices.size()))
        return [result[places] for result in results]

    def _read_pack(
        self, runner: StackRunner, sequences: Sequences, chosen: Array, starts: Array
    ) -> _Pack:
        """Run the `chosen` sequences, and one more of any tokens if the matmuls need fillers."""
        lengths = sequences.lengths[chosen]
        count = lengths.sum()
        filled = self.layers.filled_count(count)
        if has_fillers := filled is not count:
            fillers = (filled - count)[None]
            lengths, starts = concat([lengths, fillers[fillers > 0]]), pad(starts, 0, 1, 0)
        context = PackedContext(lengths, self.encoder.is_causal)
        tokens = starts[context.texts] + context.positions[0]
        tokens = minimum(tokens, sequences.ids.size() - 1) if has_fillers else tokens
        ids, type_ids = (x[tokens][None] for x in (sequences.ids, sequences.type_ids))
        hidden = runner.run(ids, context, type_ids=type_ids)
        return (
            _Pack(hidden[:, :count], chosen, tokens[:count])
            if has_fillers
            else _Pack(hidden, chosen, tokens)
        )
