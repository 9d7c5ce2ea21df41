"""Implements `Model` for a `Transformer`, which has an encoder or is a decoder alone."""

from dataclasses import replace
from functools import partial
from typing import Any

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Attention, Transformer
from onnxbake.graphs.layers.attention.drafting import DraftingContext, fits_operator
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.layout import StepTokens
from onnxbake.graphs.layers.attention.operators import soft_capped
from onnxbake.graphs.layers.attention.step import StepContext
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.model import Logits, LogitsNeeded, Model, Rows
from onnxbake.graphs.models.transformer.prefill import Prefill
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import State


def as_model(transformer: Transformer, layers: Layers) -> Model:
    model_class = _DecoderOnly if transformer.encoder is None else _EncoderDecoder
    return model_class(transformer, layers, only_drafts=False)


def as_draft_model(transformer: Transformer, layers: Layers) -> Model:
    """Return the quickest model for a single row, whose logits are only good enough to guess.

    If it has no encoder, `start` must be given one token, and `forward` all the others.
    """
    model_class: type[_DecoderOnly | _EncoderDecoder | _Drafting] = _DecoderOnly
    if transformer.encoder is not None:
        model_class = _EncoderDecoder
    elif isinstance(layers, FusedLayers):
        mixers = (block.mixer for block in transformer.decoder.blocks)
        model_class = _Drafting if all(map(fits_operator, mixers)) else _DecoderOnly
    return model_class(transformer, layers, only_drafts=True)


class _TransformerModel:
    """What both kinds of model share: the decoder and the output layer."""

    def __init__(self, transformer: Transformer, layers: Layers, only_drafts: bool) -> None:
        self._transformer, self._only_drafts = transformer, only_drafts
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

    def _packed(self, tokens: Array) -> StepTokens:
        return StepTokens(tokens, None if self._only_drafts else self._layers.filled_count)

    def _logits(self, x: Array, count: Array) -> Logits:
        """`x` is [tokens, 1, width], and its first `count` tokens are real."""
        model = self._transformer
        x = x if model.output_scale == 1 else x * model.output_scale
        head = self._layers.head(model.head)

        def compute(needed: LogitsNeeded) -> Array:
            wanted = x[:count] if needed.tokens is None else x[:count][needed.tokens]
            logits = head.rough(wanted) if self._only_drafts else head(wanted, needed)
            return soft_capped(logits, model.logits_soft_cap)

        return compute


class _EncoderDecoder(_TransformerModel):
    """T5, Whisper and their like, whose caches have the encoder's keys as their prompt part."""

    def __init__(self, transformer: Transformer, layers: Layers, only_drafts: bool) -> None:
        super().__init__(transformer, layers, only_drafts)
        assert transformer.encoder is not None
        # It runs once, on many tokens. At 4 bits it would be slower, and cause most of the error.
        layers = layers.with_bits(8).with_shared_scale(bool(transformer.frame_convolutions))
        self._encoder = StackRunner(transformer.encoder, layers)

    @scope("encoder")
    def start(self, source: Array) -> State[Any]:
        if convolutions := self._transformer.frame_convolutions:
            encoded = self._encoder.encode_frames(source, convolutions)
            lengths = full([source.size(0)], encoded.size(1))
        else:
            encoded, lengths = self._encoder.encode(padded_ids(source)), (source >= 0).sum(1)
        parts = filter(None, (block.cross_attention for block in self._decoder.stack.blocks))
        empty = self._decoder.empty_state(source.size(0))
        layers = [
            cache.with_prompt(self._encoder.layers.encoder_key_and_value(encoded, part))
            for cache, part in zip(empty.layers, parts, strict=True)
        ]
        return replace(empty, layers=layers, inputs=[lengths])

    @scope("decoder")
    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        step = self._packed(tokens)
        context = EncoderDecoderContext(step, state, rows)
        cross = partial(self._layers.cross_attention, context=context)
        x = self._decoder.run(step.ids, context, cross)
        return self._logits(x, step.real_count), state.extended(context.layers, step.counts)


class _DecoderOnly(_TransformerModel):
    """A model such as Llama, whose caches have the prompt's keys and values as their prompt part.

    The prompt is read by a `Loop` of its own, so the decoder's nodes are in the file twice. In the
    search's loop, its keys would be carried, and so be copied at every step.

    It also implements `ReusesPrompts`.
    """

    def __init__(self, transformer: Transformer, layers: Layers, only_drafts: bool) -> None:
        super().__init__(transformer, layers, only_drafts)
        self._prefill = Prefill(self._decoder)

    def start(self, ids: Array) -> State[Any]:
        return self._prefill.read(ids)

    def start_after(self, ids: Array, earlier: State[Any], shared: Array) -> State[Any]:
        return self._prefill.read_after(ids, earlier, shared)

    @scope("decoder")
    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        step = self._packed(tokens)
        context = StepContext(step, state, rows)
        x = self._decoder.run(step.ids, context)
        return self._logits(x, step.real_count), state.extended(context.layers, step.counts)


class _Drafting(_TransformerModel):
    """A decoder alone that has no prompt part, and so has its nodes in the file only once."""

    def start(self, ids: Array) -> State[Any]:
        return self._decoder.empty_state(ids.size(0))

    @scope("decoder")
    def forward(self, tokens: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        context = DraftingContext(tokens, state)
        x = self._decoder.run(tokens, context).transpose(1, 0, 2)
        return self._logits(x, x.size(0)), state.extended(context.layers, tokens.size(1))
