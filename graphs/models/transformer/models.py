"""Implements `Model` for a `Transformer`, which has an encoder or is a decoder alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Attention, Stack, Transformer
from onnxbake.graphs.layers.attention.context import TextKeys
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.operators import soft_capped
from onnxbake.graphs.layers.attention.step import StepContext
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.model import Logits, Model, Rows
from onnxbake.graphs.models.transformer.prefill import Prefill
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import State


def as_model(transformer: Transformer, layers: Layers) -> Model:
    if transformer.encoder is None:
        return _DecoderOnly(transformer, layers)
    return _EncoderDecoder(transformer, transformer.encoder, layers)


class _TransformerModel:
    """What both kinds of model share: the decoder and the output layer."""

    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        self._transformer = transformer
        self._layers = layers
        self._decoder = StackRunner(transformer.decoder, layers)
        self.vocab_size = transformer.head.weight.shape[0]
        self.input_vocab_size = (transformer.encoder or transformer.decoder).embedding.shape[0]
        self.max_positions = transformer.max_positions
        self.decoder_only = transformer.encoder is None
        mixers = [block.mixer for block in transformer.decoder.blocks]
        self.is_recurrent = not all(isinstance(mixer, Attention) for mixer in mixers)
        self.supports_drafts = not self.is_recurrent
        self.short_context = transformer.decoder.short_context

    def _logits(self, x: Array) -> Logits:
        model = self._transformer
        x = x if model.output_scale == 1 else x * model.output_scale
        head = self._layers.head(model.head)
        return lambda needed: soft_capped(head(x, needed), model.logits_soft_cap)


class _EncoderDecoder(_TransformerModel):
    """A model such as T5, whose prompt cache holds the cross-attention keys and values."""

    def __init__(self, transformer: Transformer, encoder: Stack, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._encoder = StackRunner(encoder, layers)

    @scope("encoder")
    def start(self, ids: Array) -> State[Any]:
        encoded = self._encoder.encode(padded_ids(ids))
        parts = filter(None, (block.cross_attention for block in self._decoder.stack.blocks))
        tensors = [x for part in parts for x in self._layers.encoder_key_and_value(encoded, part)]
        return replace(
            self._decoder.empty_state(ids.size(0)), prompt_cache=[(ids >= 0).sum(1), *tensors]
        )

    @scope("decoder")
    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        lengths, *tensors = state.prompt_cache
        context = EncoderDecoderContext(tokens, state, rows, TextKeys(lengths, tensors))
        cross = partial(self._layers.reading(tokens).cross_attention, context=context)
        x = self._decoder.run(tokens, context, cross)
        return self._logits(x), state.advanced(context.layers, tokens)


class _DecoderOnly(_TransformerModel):
    """A model such as Llama, whose prompt cache holds the prompt's keys and values.

    The prompt is read by a `Loop` of its own, so the decoder's nodes are in the file twice. In the
    search's loop, its keys would be part of the state, and so be copied at every step.

    It also implements `ReusesPrompts`.
    """

    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._prefill = Prefill(self._decoder)

    def start(self, ids: Array) -> State[Any]:
        return self._prefill.read(ids, self._decoder.empty_state(ids.size(0)))

    def start_after(self, ids: Array, prompt_cache: Sequence[Array], shared: Array) -> State[Any]:
        return self._prefill.read(ids, self._prefill.reusable(ids, prompt_cache, shared))

    @scope("decoder")
    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        context = StepContext(tokens, state, rows, self._prefill.keys(state.prompt_cache))
        x = self._decoder.run(tokens, context)
        return self._logits(x), state.advanced(context.layers, tokens)
