"""Implements `Model` for a `Transformer`, which has an encoder or is a decoder alone."""

from collections.abc import Sequence
from functools import partial

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, keeping_reshape, maximum, pad
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Heads, Stack, Transformer
from onnxbake.graphs.layers.after_prompt import (
    AttentionAfterPrompt,
    prompt_keys_and_values,
    prompt_padding,
)
from onnxbake.graphs.layers.query_blocks import QueryBlocks
from onnxbake.graphs.layers.standard import Layers, Projections, causal_mask, split_heads
from onnxbake.graphs.model import CacheShape, Logits, Model, Rows
from onnxbake.graphs.models.transformer.stack import StackRunner

_INPUT_MULTIPLE = 4
"""Inputs are padded to a multiple of this, so that sums run in the same order in every batch."""


def as_model(transformer: Transformer, layers: Layers) -> Model:
    if transformer.encoder is None:
        return _DecoderOnly(transformer, layers)
    return _EncoderDecoder(transformer, transformer.encoder, layers)


class _TransformerModel:
    """What both kinds of model share: the decoder, its cache shape and the output layer."""

    supports_drafts = True

    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        self._transformer = transformer
        self._layers = layers
        self._decoder = StackRunner(transformer.decoder, layers)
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


class _EncoderDecoder(_TransformerModel):
    """A model such as T5, whose prompt cache holds the cross-attention keys and values."""

    def __init__(self, transformer: Transformer, encoder: Stack, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._encoder = StackRunner(encoder, layers)

    @scope("encoder")
    def prefill(self, ids: Array) -> list[Array]:
        """Return the padding mask, then each decoder block's cross-attention key and value."""
        ids = pad(ids, 0, -ids.size(1) % _INPUT_MULTIPLE, -1)
        layers = self._layers
        encoded = self._encoder.encode(ids)
        parts = [block.cross_attention for block in self._transformer.decoder.blocks]
        return [layers.key_mask(ids >= 0)] + [
            split_heads(x, part.heads)
            for part in filter(None, parts)
            for x in layers.linears(encoded, part.key, part.value, keys_and_values=True)
        ]

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], prompt_cache: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        mask, *encoded = prompt_cache
        next_cache = list(cache)
        time, count = cache[0].size(2), tokens.size(1)
        positions = arange(count) + time
        bias = causal_mask(count, time)[None, None]
        if (relative := self._decoder.bias(arange(time + count) - positions[:, None])) is not None:
            bias = bias + relative.transpose(2, 0, 1)

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            result, next_cache[_key_and_value(number)] = self._layers.attention(
                projections, heads, bias=bias, past=cache[_key_and_value(number)]
            )
            return result

        def cross_attend(number: int, heads: Heads, query: Array) -> Array:
            """A text's beams go on the query axis, so its keys and values are not repeated."""
            width = heads.count * heads.size
            query = keeping_reshape(rows.by_text(query), 0, -1, width)
            projections = Projections(query, *encoded[_key_and_value(number)])
            result, _ = self._layers.attention(projections, heads, mask=mask)
            return rows.by_row(result, count, width)

        x = self._decoder.run(tokens, positions[None], attend, cross_attend)
        return self._logits(x), next_cache


class _DecoderOnly(_TransformerModel):
    """A model such as Llama, whose prompt cache holds the prompt's keys and values.

    They are kept apart from the KV cache of generated tokens, so no step copies or reorders them.
    """

    @scope("prefill")
    def prefill(self, ids: Array) -> list[Array]:
        """Return the position of each prompt's last token, then each block's key and value."""
        prompt_cache = [(ids >= 0).sum(1) - 1]
        padding = prompt_padding(ids.size(1))
        attention = QueryBlocks(self._layers, ids.size(1), causal=True)

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            prompt_cache.extend(prompt_keys_and_values(projections, heads, padding))
            # Nothing reads the last block's output, so its attention is skipped. Dropping an unused
            # `Loop` afterwards would leave the nodes that feed it in the graph.
            is_last = number == self.cache_shape.layers - 1
            return projections.query if is_last else attention(projections, heads)

        self._decoder.run(maximum(ids, 0), arange(ids.size(1))[None], attend)
        return prompt_cache

    @scope("decoder")
    def step(
        self, tokens: Array, cache: Sequence[Array], prompt_cache: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        last_positions, *prompt = prompt_cache
        next_cache = list(cache)
        time, count = cache[0].size(2), tokens.size(1)
        # The first step reads the prompt's last token again, so the prompt ends just before it.
        lengths = last_positions[rows.texts]
        attention = AttentionAfterPrompt(rows, self._heads, count, time, lengths, prompt[0].size(3))

        def attend(number: int, heads: Heads, projections: Projections) -> Array:
            pair = _key_and_value(number)
            result, next_cache[pair] = attention(projections, heads, cache[pair], prompt[pair])
            return result

        positions = lengths[:, None] + time + arange(count)
        return self._logits(self._decoder.run(tokens, positions, attend)), next_cache


def _key_and_value(number: int) -> slice:
    """Return where a block's key and value are, in a flat list of those of all blocks."""
    return slice(2 * number, 2 * number + 2)
