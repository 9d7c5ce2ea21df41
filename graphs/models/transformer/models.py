"""A `Transformer` as a `Model`: with an encoder, or as a decoder alone."""

from collections.abc import Sequence
from functools import partial

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, keeping_reshape, maximum, pad
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Heads, Stack, Transformer
from onnxbake.graphs.layers.after_prompt import AfterPrompt, padding_for, remembered
from onnxbake.graphs.layers.query_blocks import QueryBlocks
from onnxbake.graphs.layers.standard import Layers, Projections, causal_mask, split_heads
from onnxbake.graphs.model import CacheShape, Logits, Model, Rows
from onnxbake.graphs.models.transformer.stack import Runner

_UNROLLED = 4
"""Padded to a multiple of this, an input is summed in the same order in every batch."""


def as_model(transformer: Transformer, layers: Layers) -> Model:
    if transformer.encoder is None:
        return _DecoderOnly(transformer, layers)
    return _EncoderDecoder(transformer, transformer.encoder, layers)


class _Decoding:
    reads_ahead = True

    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        self._transformer, self._layers = transformer, layers
        self._decoder = Runner(transformer.decoder, layers)
        blocks = transformer.decoder.blocks
        self._heads = heads = blocks[0].attention.heads
        self.vocab_size = transformer.head.weight.shape[0]
        self.input_vocab_size = (transformer.encoder or transformer.decoder).embedding.shape[0]
        self.max_positions = transformer.max_positions
        self.decoder_only = transformer.encoder is None
        self.cache_shape = CacheShape(len(blocks), heads.key_value_count, heads.size)

    def _logits(self, x: Array) -> Logits:
        scale = self._transformer.output_scale
        return partial(self._layers.head(self._transformer.head), x if scale == 1 else x * scale)


class _EncoderDecoder(_Decoding):
    def __init__(self, transformer: Transformer, encoder: Stack, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._encoder = Runner(encoder, layers)

    @scope("encoder")
    def prefill(self, ids: Array) -> list[Array]:
        """The mask, then each decoder block's cross-attention key and value."""
        ids = pad(ids, 0, -ids.size(1) % _UNROLLED, -1)
        layers, encoded = self._layers, self._encoder.encode(ids)
        parts = [block.cross_attention for block in self._transformer.decoder.blocks]
        return [layers.key_mask(ids >= 0)] + [
            split_heads(x, part.heads)
            for part in filter(None, parts)
            for x in layers.linears(encoded, part.key, part.value, keys_and_values=True)
        ]

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        (mask, *encoded), longer = memory, list(cache)
        time, count = cache[0].size(2), tokens.size(1)
        positions, bias = arange(count) + time, causal_mask(count, time)[None, None]
        if (relative := self._decoder.bias(arange(time + count) - positions[:, None])) is not None:
            bias = bias + relative.transpose(2, 0, 1)

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            result, longer[_pair(number)] = self._layers.attention(
                projections, heads, bias=bias, past=cache[_pair(number)]
            )
            return result

        def attend_across(number: int, heads: Heads, query: Array) -> Array:
            """A text's lanes are so many queries, so its keys and values are not repeated."""
            width = heads.count * heads.size
            query = keeping_reshape(rows.by_text(query), 0, -1, width)
            projections = Projections(query, *encoded[_pair(number)])
            result, _ = self._layers.attention(projections, heads, mask=mask)
            return rows.by_row(result, count, width)

        x = self._decoder.run(tokens, positions[None], attend, attend_across)
        return self._logits(x), longer


class _DecoderOnly(_Decoding):
    """The prompt's keys and values are memory, not cache: no step copies or reorders them."""

    @scope("prefill")
    def prefill(self, ids: Array) -> list[Array]:
        """Where each prompt's last token is, then each block's key and value."""
        memory, padding = [(ids >= 0).sum(1) - 1], padding_for(ids.size(1))
        attention = QueryBlocks(self._layers, ids.size(1), causal=True)

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            memory.extend(remembered(projections, heads, padding))
            # Nothing reads the last block's result, and an unused Loop leaves its inputs behind.
            is_last = number == self.cache_shape.layers - 1
            return projections.query if is_last else attention(projections, heads)

        self._decoder.run(maximum(ids, 0), arange(ids.size(1))[None], attend)
        return memory

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        (last, *prompt), longer = memory, list(cache)
        time, count, lengths = cache[0].size(2), tokens.size(1), last[rows.texts]
        attention = AfterPrompt(rows, self._heads, count, time, lengths, prompt[0].size(3))

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            pair = _pair(number)
            result, longer[pair] = attention(projections, heads, cache[pair], prompt[pair])
            return result

        positions = lengths[:, None] + time + arange(count)
        return self._logits(self._decoder.run(tokens, positions, attend)), longer


def _pair(number: int) -> slice:
    """Where a block's key and value are, in a list of all."""
    return slice(2 * number, 2 * number + 2)
