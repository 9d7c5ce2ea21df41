"""Implements `Model` for a `Transformer`, which has an encoder or is a decoder alone."""

from collections.abc import Sequence
from functools import partial

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import maximum, pad, scalar
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Stack, Transformer
from onnxbake.graphs.layers.attention.context import KEY_MULTIPLE, TextKeys
from onnxbake.graphs.layers.attention.encoder_decoder import EncoderDecoderContext
from onnxbake.graphs.layers.attention.prompt import PromptContext
from onnxbake.graphs.layers.attention.step import StepContext
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.model import Logits, Model, Rows
from onnxbake.graphs.models.transformer.stack import StackRunner
from onnxbake.graphs.state import CacheShape, KVCache, State

PROMPT_CHUNK = 128
"""How many tokens of a prompt are read at a time. It must be a multiple of `KEY_MULTIPLE`."""


def as_model(transformer: Transformer, layers: Layers) -> Model:
    if transformer.encoder is None:
        return _DecoderOnly(transformer, layers)
    return _EncoderDecoder(transformer, transformer.encoder, layers)


class _TransformerModel:
    """What both kinds of model share: the decoder, its empty state and the output layer."""

    supports_drafts = True

    def __init__(self, transformer: Transformer, layers: Layers) -> None:
        self._transformer = transformer
        self._layers = layers
        self._decoder = StackRunner(transformer.decoder, layers)
        self.vocab_size = transformer.head.weight.shape[0]
        self.input_vocab_size = (transformer.encoder or transformer.decoder).embedding.shape[0]
        self.max_positions = transformer.max_positions
        self.decoder_only = transformer.encoder is None

    def _empty_state(self, ids: Array, text_keys: TextKeys | None = None) -> State[KVCache]:
        all_heads = (block.attention.heads for block in self._transformer.decoder.blocks)
        shapes = (CacheShape(heads.key_value_count, heads.size) for heads in all_heads)
        caches = [KVCache.empty(ids.size(0), shape) for shape in shapes]
        prompt_cache = [] if text_keys is None else [text_keys.lengths, *text_keys.tensors]
        return State(caches, scalar(0), prompt_cache)

    def _logits(self, x: Array) -> Logits:
        scale = self._transformer.output_scale
        return partial(self._layers.head(self._transformer.head), x if scale == 1 else x * scale)


class _EncoderDecoder(_TransformerModel):
    """A model such as T5, whose prompt cache holds the cross-attention keys and values."""

    def __init__(self, transformer: Transformer, encoder: Stack, layers: Layers) -> None:
        super().__init__(transformer, layers)
        self._encoder = StackRunner(encoder, layers)

    @scope("encoder")
    def start(self, ids: Array) -> State[KVCache]:
        encoded = self._encoder.encode(_padded(ids))
        parts = filter(None, (block.cross_attention for block in self._decoder.stack.blocks))
        tensors = [x for part in parts for x in self._layers.encoder_key_and_value(encoded, part)]
        return self._empty_state(ids, TextKeys((ids >= 0).sum(1), tensors))

    @scope("decoder")
    def forward(
        self, tokens: Array, state: State[KVCache], rows: Rows
    ) -> tuple[Logits, State[KVCache]]:
        context = EncoderDecoderContext(tokens, state, rows, _text_keys(state.prompt_cache))
        cross = partial(self._layers.cross_attention, context=context)
        x = self._decoder.run(tokens, context, cross)
        return self._logits(x), state.advanced(context.caches, tokens)


class _DecoderOnly(_TransformerModel):
    """A model such as Llama, whose prompt cache holds the prompt's keys and values.

    The prompt is read by a `Loop` of its own, so the decoder's nodes are in the file twice. In the
    search's loop, its keys would be part of the state, and so be copied at every step.

    It also implements `ReusesPrompts`.
    """

    def start(self, ids: Array) -> State[KVCache]:
        return self._read_prompts(ids, self._empty_state(ids))

    def start_after(
        self, ids: Array, prompt_cache: Sequence[Array], shared: Array
    ) -> State[KVCache]:
        length = shared - shared % KEY_MULTIPLE  # Every chunk must end at such a multiple.
        empty = self._empty_state(ids)
        kept = _text_keys(prompt_cache).start_of_prompts(length)
        # An unused prompt cache may have any sizes, so the empty slices get those of our caches.
        shapes = (cache.shape for cache in empty.layers for _ in cache.tensors)
        tensors = [
            x.reshape(ids.size(0), shape.heads, length, shape.head_size)
            for x, shape in zip(kept, shapes, strict=True)
        ]
        return self._read_prompts(ids, empty.restore(tensors, length))

    @scope("prefill")
    def _read_prompts(self, ids: Array, known: State[KVCache]) -> State[KVCache]:
        """Read the tokens of `ids` that come after those whose keys and values are `known`."""
        prompts = maximum(_padded(ids), 0)
        width = prompts.size(1)

        def read_chunk(length: Array, *tensors: Array) -> list[Array]:
            state = known.restore(tensors, length)
            chunk = prompts[:, length : length + PROMPT_CHUNK]
            context = PromptContext(chunk, state)
            self._decoder.run(chunk, context)
            state = state.advanced(context.caches, chunk)
            return [state.length, *state.tensors]

        carried = [known.length, *known.tensors]
        length, *tensors = while_loop(lambda length, *_: length < width, read_chunk, carried)
        pairs = [cache.tensors for cache in known.restore(tensors, length).layers]
        # The first step reads the prompt's last token again, so the prompt ends just before it.
        return self._empty_state(ids, TextKeys.of_prompts((ids >= 0).sum(1) - 1, pairs))

    @scope("decoder")
    def forward(
        self, tokens: Array, state: State[KVCache], rows: Rows
    ) -> tuple[Logits, State[KVCache]]:
        context = StepContext(tokens, state, rows, _text_keys(state.prompt_cache))
        x = self._decoder.run(tokens, context)
        return self._logits(x), state.advanced(context.caches, tokens)


def _padded(ids: Array) -> Array:
    return pad(ids, 0, -ids.size(1) % KEY_MULTIPLE, -1)


def _text_keys(prompt_cache: Sequence[Array]) -> TextKeys:
    lengths, *tensors = prompt_cache
    return TextKeys(lengths, tensors)
