"""A `Transformer` as a `Model`: with an encoder, or as a decoder alone."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, maximum
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.layers.standard import Layers, Projections
from onnxbake.graphs.model import CacheShape, Model, Rows
from onnxbake.graphs.transformer.description import Heads, Stack, Transformer
from onnxbake.graphs.transformer.stack import Runner


def as_model(transformer: Transformer, layers: Layers) -> Model:
    if transformer.encoder is None:
        return _DecoderOnly(transformer, layers)
    return _EncoderDecoder(transformer, transformer.encoder, layers)


class _Decoding:
    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        self._transformer, self._layers = transformer, layers
        self._decoder = Runner(transformer.decoder, layers)
        blocks = transformer.decoder.blocks
        heads = blocks[0].attention.heads
        self.vocab_size = transformer.head.weight.shape[0]
        self.input_vocab_size = (transformer.encoder or transformer.decoder).embedding.shape[0]
        self.max_positions = transformer.max_positions
        self.decoder_only = transformer.encoder is None
        self.cache_shape = CacheShape(len(blocks), heads.key_value_count, heads.size)

    def _logits(self, x: Array) -> Array:
        scale = self._transformer.output_scale
        return self._layers.head(x if scale == 1 else x * scale, self._transformer.head)


class _EncoderDecoder(_Decoding):
    def __init__(self, transformer: Transformer, encoder: Stack, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._encoder = Runner(encoder, layers)

    @scope("encoder")
    def prefill(self, ids: Array) -> list[Array]:
        """The mask, then each decoder block's cross-attention key and value."""
        layers, encoded = self._layers, self._encoder.encode(ids)
        parts = [block.cross_attention for block in self._transformer.decoder.blocks]
        return [layers.key_mask(ids >= 0)] + [
            layers.split_heads(layers.linear(encoded, linear), part.heads)
            for part in filter(None, parts)
            for linear in (part.key, part.value)
        ]

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Array, list[Array]]:
        (mask, *encoded), longer = memory, list(cache)
        time = cache[0].size(2)
        bias = self._decoder.bias(arange(time + 1) - time)
        bias = None if bias is None else bias[None, :, None]

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            result, longer[_pair(number)] = self._layers.attention(
                projections, heads, bias=bias, past=cache[_pair(number)]
            )
            return result

        def attend_across(number: int, heads: Heads, query: Array) -> Array:
            """A text's lanes are so many queries, so its keys and values are not repeated."""
            width = heads.count * heads.size
            projections = Projections(
                rows.by_text(query.reshape(-1, width)), *encoded[_pair(number)]
            )
            return rows.by_row(self._layers.attention(projections, heads, mask=mask)[0], 1, width)

        x = self._decoder.run(tokens[:, None], time[None, None], attend, attend_across)
        return self._logits(x), longer


class _DecoderOnly(_Decoding):
    """The prompt's keys and values are memory, not cache: no step copies or reorders them."""

    @scope("prefill")
    def prefill(self, ids: Array) -> list[Array]:
        """Where each prompt's last token is, the mask, then each block's key and value."""
        layers, positions = self._layers, arange(ids.size(1))[None]
        last = (ids >= 0).sum(1)[:, None] - 1
        memory = [last, layers.prompt_mask(positions < last)]

        def attend(_number: int, heads: Heads, projections: Projections) -> Array:
            result, kept = layers.prompt_attention(projections, heads)
            memory.extend(kept)
            return result

        self._decoder.run(maximum(ids, 0), positions, attend)
        return memory

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Array, list[Array]]:
        (last, mask, *prompt), longer = memory, list(cache)
        positions = last[rows.texts] + cache[0].size(2)

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            result, longer[_pair(number)] = self._layers.attention_after_prompt(
                projections, heads, cache[_pair(number)], prompt[_pair(number)], mask, rows
            )
            return result

        return self._logits(self._decoder.run(tokens[:, None], positions, attend)), longer


def _pair(number: int) -> slice:
    """Where a block's key and value are, in a list of all."""
    return slice(2 * number, 2 * number + 2)
