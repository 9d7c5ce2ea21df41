"""Runs an encoder on a batch, a *pack* of texts at a time, so that no padding is computed.

The texts are sorted by length, and those of a pack lie end to end. A pack is large enough for fast
matmuls, and small enough that its hidden states stay in the processor's cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    pad,
    previous,
    scalar,
    scatter,
    top_k,
    where,
)
from onnxbake.graphs.core.ragged import last_true, repeat
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Encoder, Head, Pooler, PoolingMode
from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.layers.attention.packed import PackedContext
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.encoder.head import apply_head
from onnxbake.graphs.models.encoder.pooling import lone_tokens, pool
from onnxbake.graphs.models.transformer.stack import StackRunner

PACK_TOKENS = 1024
"""The most tokens in a pack of several texts, each counted as long as the longest."""


class Sequences(NamedTuple):
    """What the encoder reads, with special tokens. No sequence is empty."""

    ids: Array
    """[tokens]: the sequences end to end."""

    type_ids: Array | None
    """[tokens], or None if all are 0."""

    lengths: Array
    """[sequences]"""

    shortest: int
    """The fewest tokens that a sequence can have."""

    def without_final(self, token: int) -> "Sequences":
        """Drop any run of `token` from the end of each sequence, but keep its first token."""
        starts = self.lengths.cumsum(exclusive=True)
        lasts = last_true(self.ids != token)[starts + self.lengths - 1]
        lengths = maximum(lasts - starts, 0) + 1
        rows, positions = repeat(lengths)
        kept = starts[rows] + positions
        types = None if self.type_ids is None else self.type_ids[kept]
        return Sequences(self.ids[kept], types, lengths, min(self.shortest, 1))


class _Pack(NamedTuple):
    hidden: Array
    """[1, tokens, width]"""

    is_pooled: bool
    """Whether `hidden` has only the one token of each sequence that pooling would take."""

    lengths: Array
    """[the pack's sequences]"""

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
        if pooler.padding_id is not None:
            sequences = sequences.without_final(pooler.padding_id)

        def read(pack: _Pack) -> list[Array]:
            if pack.is_pooled:
                return [pack.sequences, op.Squeeze(pack.hidden, [0])]
            return [pack.sequences, pool(pack.hidden, pack.lengths, pooler.modes, skipped)]

        none = full([0, self.encoder.width * len(pooler.modes)], 0.0)
        (vectors,) = self._in_packs(
            sequences, read, [none], pooler.modes if skipped is None else ()
        )
        if not any(isinstance(layer, Linear) for layer in pooler.head):
            return op.Squeeze(apply_head(vectors[None], pooler.head, self.layers), [0])
        # A matmul of one row sums in another order, so it always gets two more.
        return apply_head(pad(vectors, 0, 2, 0.0, axis=0)[None], pooler.head, self.layers)[0, :-2]

    def labelled(self, sequences: Sequences, head: Head) -> list[Array]:
        """Return the likeliest label of each token, and its score, both [tokens]."""

        def read(pack: _Pack) -> list[Array]:
            scores = apply_head(pack.hidden, head, self.layers)[0]
            return [pack.tokens, scores.argmax(1), scores.max(1)]

        return self._in_packs(sequences, read, [full([0], 0), full([0], 0.0)])

    def scored(self, sequences: Sequences, head: Head, size: int) -> Array:
        """Return all the `size` values that `head` gives each token, as [tokens, size]."""

        def read(pack: _Pack) -> list[Array]:
            return [pack.tokens, apply_head(pack.hidden, head, self.layers)[0]]

        return self._in_packs(sequences, read, [full([0, size], 0.0)])[0]

    @scope("encoder")
    def _in_packs(
        self,
        sequences: Sequences,
        read: Callable[[_Pack], Sequence[Array]],
        none: Sequence[Array],
        modes: Sequence[PoolingMode] = (),
    ) -> list[Array]:
        """Return the results of all sequences, or of all tokens, in their order.

        `read` returns the indices of a pack's sequences or tokens, and then their results. `none`
        holds the results for no sequences, which give the types and ranks. If `read` only pools,
        its `modes` may save work.
        """
        lengths, order = top_k(sequences.lengths, sequences.lengths.size())
        starts = sequences.lengths.cumsum(exclusive=True)[order]

        def run_pack(first: Array, *done: Array) -> list[Array]:
            stop = first + maximum(PACK_TOKENS // lengths[first], 1)
            chosen = (x[first:stop] for x in (order, starts, lengths))
            results = read(self._read_pack(sequences, modes, *chosen))
            return [stop, *(concat(list(pair)) for pair in zip(done, results, strict=True))]

        count, carried = order.size(), [scalar(0), full([0], 0), *none]
        _, indices, *results = while_loop(lambda first, *_: first < count, run_pack, carried)
        places = scatter(indices, indices, arange(indices.size()))
        return [result[places] for result in results]

    def _read_pack(
        self,
        sequences: Sequences,
        modes: Sequence[PoolingMode],
        chosen: Array,
        starts: Array,
        lengths: Array,
    ) -> _Pack:
        """Run the `chosen` sequences, and any fillers that the matmuls need."""
        count, lone = lengths.sum(), lone_tokens(lengths, modes)
        # A matmul of one row sums in another order.
        filled = self.layers.filled_count(count if sequences.shortest > 1 else maximum(count, 2))
        with_fillers = starts, lengths
        if filled is not count:  # Each filler is a text of one token, a copy of the call's first.
            with_fillers = pad(starts, 0, filled - count, 0), pad(lengths, 0, filled - count, 1)

        def unfilled(x: Array) -> Array:
            return x if filled is count else x[:, :count]

        if lone is None:
            hidden, tokens = self._run(sequences, *with_fillers, None)
            return _Pack(unfilled(hidden), False, lengths, chosen, unfilled(tokens)[0])
        texts = lone.size()
        wanted = pad(lone, 0, self.layers.filled_count(maximum(texts, 2)) - texts, 0)
        hidden, tokens = self._run(sequences, *with_fillers, wanted)
        return _Pack(hidden[:, :texts], True, lengths, chosen, tokens[0][lone])

    def _run(
        self, sequences: Sequences, starts: Array, lengths: Array, wanted: Array | None
    ) -> tuple[Array, Array]:
        """Return the states of a pack's `wanted` tokens, and where all its tokens came from."""
        encoder, decoder, layers = self.encoder, self.encoder.decoder, self.layers
        context = PackedContext(lengths, encoder.is_causal)
        tokens = starts[context.texts] + context.positions  # [1, tokens]
        ids, types = sequences.ids[tokens], sequences.type_ids
        # One 0 serves all tokens. As a constant, it would leave the runtime a node to fold.
        type_ids = tokens[:, :1] * 0 if types is None else types[tokens]
        encode = partial(StackRunner(encoder.stack, layers).run, ids, context, type_ids=type_ids)
        if decoder is None:
            return encode(wanted=wanted), tokens
        attend = partial(layers.parallel_cross_attention, encoded=encode(), context=context)
        shifted = where(context.positions == 0, decoder.start_token_id, previous(ids, 0))
        causal = PackedContext(lengths, is_causal=True)
        return StackRunner(decoder.stack, layers).run(
            shifted, causal, attend, wanted=wanted
        ), tokens
