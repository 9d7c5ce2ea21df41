"""Reads the prompts of a decoder-only model, a chunk at a time, into the state for the search.

The state's one input is the length of each prompt without its last token, which the first step
reads again.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import maximum, scalar, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.kv_cache import KEY_MULTIPLE, KVCache
from onnxbake.graphs.layers.attention.prompt import (
    PROMPT_CHUNK,
    PromptContext,
    PromptKeys,
    last_chunk_start,
)
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import RecurrentState, State

_Layers: TypeAlias = Sequence[PromptKeys | RecurrentState]
"""What each block remembers while the prompts are read."""


class Prefill:
    def __init__(self, decoder: StackRunner) -> None:
        self._decoder = decoder
        mixers = [block.mixer for block in decoder.stack.blocks]
        self._forgets = not all(isinstance(it, Attention) and not it.window for it in mixers)

    def read(self, ids: Array) -> State[Any]:
        """Return the state to search from."""
        layers = [
            PromptKeys(*it.tensors) if isinstance(it, KVCache) else it
            for it in self._decoder.empty_state(ids.size(0)).layers
        ]
        return self._read_from(scalar(0), layers, ids)

    def read_after(self, ids: Array, earlier: State[Any], shared: Array) -> State[Any]:
        """As `read`, but skips as many of the `shared` tokens as the `earlier` state can give."""
        texts = ids.size(0)
        start = self._reusable_length(shared, earlier.inputs[0].sum(), ids.size(1) - 1)

        def resumed(layer: Any, empty: Any) -> PromptKeys | RecurrentState:
            if isinstance(layer, KVCache):
                return PromptKeys.resumed(layer.prompt, layer.shape, texts, start)
            # An unused state may have any sizes.
            return RecurrentState(cond(start > 0, lambda: layer.prompt, lambda: empty.tensors))

        layers = list(map(resumed, earlier.layers, self._decoder.empty_state(texts).layers))
        return self._read_from(start, layers, ids)

    @scope("prefill")
    def _read_from(self, start: Array, known: _Layers, ids: Array) -> State[Any]:
        """`known` has read the tokens before `start`."""
        prompts, lengths = maximum(padded_ids(ids), 0), (ids >= 0).sum(1)

        def read_chunk(start: Array, *tensors: Array) -> list[Array]:
            before, chunk = _unflatten(known, tensors), prompts[:, start : start + PROMPT_CHUNK]
            context = PromptContext(chunk, before, start, lengths)
            self._decoder.run(chunk, context)
            return [start + chunk.size(1), *_flatten(context.layers, before)]

        carried = [start, *_flatten(known, known)]
        _, *tensors = while_loop(lambda start, *_: start < prompts.size(1), read_chunk, carried)
        empty = self._decoder.empty_state(ids.size(0))
        layers = [
            cache.with_prompt(it.for_steps()) if isinstance(it, PromptKeys) else it
            for it, cache in zip(_unflatten(known, tensors), empty.layers, strict=True)
        ]
        return replace(empty, layers=layers, inputs=[lengths - 1])

    def _reusable_length(self, shared: Array, old_last: Array, new_last: Array) -> Array:
        """The last two are the positions of the last tokens of the old and the new prompt."""
        if (threshold := self._decoder.stack.short_context) is not None:
            shared = where((old_last < threshold) == (new_last < threshold), shared, 0)
        if not self._forgets:
            return shared - shared % KEY_MULTIPLE  # Every chunk must end at such a multiple.
        # A window or a recurrence cannot go back further than to the start of the last chunk.
        start = last_chunk_start(maximum(old_last, 0))
        return where((start <= shared) & (start <= new_last), start, 0)


def _flatten(layers: _Layers, before: _Layers) -> list[Array]:
    """List the tensors to carry. A recurrence also keeps those that it had `before` the chunk."""
    tensors: list[Array] = []
    for layer, earlier in zip(layers, before, strict=True):
        tensors += layer if isinstance(layer, PromptKeys) else [*layer.tensors, *earlier.tensors]
    return tensors


def _unflatten(like: _Layers, tensors: Sequence[Array]) -> _Layers:
    rest = iter(tensors)

    def take(layer: PromptKeys | RecurrentState) -> list[Array]:
        return list(islice(rest, len(layer.tensors)))

    return [
        PromptKeys(*take(it)) if isinstance(it, PromptKeys) else RecurrentState(take(it), take(it))
        for it in like
    ]
