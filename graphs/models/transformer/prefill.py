"""Reads the prompts of a decoder-only model, a chunk at a time, into the state for the search.

The prompt cache that this makes has three parts:

1. The length of each prompt without its last token, which the first step reads again.
2. The keys and values of each block with attention. One with a window has only the last ones.
3. The state that each recurrent block had at the start of the last chunk. Steps do not read it. It
   lets a later prompt that begins in the same way go on from there.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import maximum, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Attention
from onnxbake.graphs.layers.attention.context import KEY_MULTIPLE, TextKeys
from onnxbake.graphs.layers.attention.prompt import (
    PROMPT_CHUNK,
    PromptContext,
    first_kept_key,
    last_chunk_start,
)
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import KVCache, State


class Prefill:
    def __init__(self, decoder: StackRunner) -> None:
        self._decoder = decoder
        mixers = [block.mixer for block in decoder.stack.blocks]
        self._key_count = 2 * sum(isinstance(it, Attention) for it in mixers)
        self._forgets = not all(isinstance(it, Attention) and not it.window for it in mixers)

    def keys(self, prompt_cache: Sequence[Array]) -> TextKeys:
        return TextKeys(prompt_cache[0], prompt_cache[1 : 1 + self._key_count])

    @scope("prefill")
    def read(self, ids: Array, known: State[Any]) -> State[Any]:
        """Return the state to search from. `known` is that after the first tokens of `ids`."""
        prompts, lengths = maximum(padded_ids(ids), 0), (ids >= 0).sum(1)
        width, count = prompts.size(1), len(known.tensors)

        def read_chunk(length: Array, *tensors: Array) -> list[Array]:
            before = known.restore(tensors[:count], length)
            chunk = prompts[:, length : length + PROMPT_CHUNK]
            context = PromptContext(chunk, before, lengths)
            self._decoder.run(chunk, context)
            after = before.advanced(context.layers, chunk)
            return [after.length, *after.tensors, *_recurrent_tensors(before)]

        carried = [known.length, *known.tensors, *_recurrent_tensors(known)]
        length, *tensors = while_loop(lambda length, *_: length < width, read_chunk, carried)
        layers = known.restore(tensors[:count], length).layers

        pairs = [it.tensors for it in layers if isinstance(it, KVCache)]
        keys = TextKeys.of_prompts(lengths - 1, pairs)
        empty = self._decoder.empty_state(ids.size(0))
        both = zip(layers, empty.layers, strict=True)
        layers = [none if isinstance(layer, KVCache) else layer for layer, none in both]
        return State(layers, empty.length, [keys.lengths, *keys.tensors, *tensors[count:]])

    def reusable(self, ids: Array, prompt_cache: Sequence[Array], shared: Array) -> State[Any]:
        """Return the state after as many of the `shared` tokens as an old prompt cache can give."""
        old, rows = self.keys(prompt_cache), ids.size(0)
        length = self._reusable_length(shared, old.lengths.sum(), ids.size(1) - 1)
        empty = self._decoder.empty_state(rows)
        # An unused prompt cache may have any sizes.
        zeros, saved = _recurrent_tensors(empty), list(prompt_cache[1 + self._key_count :])
        recurrent = iter(zeros and cond(length > 0, lambda: saved, lambda: zeros))
        numbers = iter(range(self._key_count))

        def tensors_of(layer: Any) -> list[Array]:
            if not isinstance(layer, KVCache):
                return [next(recurrent) for _ in layer.tensors]
            heads, head_size, window = layer.shape
            kept = length if window is None else length - first_kept_key(length, window)
            pair = old.start_of_prompts(next(numbers), kept)
            return [x.reshape(rows, heads, kept, head_size) for x in pair]

        layers = [layer.restore(tensors_of(layer)) for layer in empty.layers]
        return replace(empty, layers=layers, length=length)

    def _reusable_length(self, shared: Array, old_last: Array, new_last: Array) -> Array:
        """The last two are the positions of the last tokens of the old and the new prompt."""
        if (threshold := self._decoder.stack.short_context) is not None:
            shared = where((old_last < threshold) == (new_last < threshold), shared, 0)
        if not self._forgets:
            return shared - shared % KEY_MULTIPLE  # Every chunk must end at such a multiple.
        # A window or a recurrence cannot go back further than to the start of the last chunk.
        start = last_chunk_start(maximum(old_last, 0))
        return where((start <= shared) & (start <= new_last), start, 0)


def _recurrent_tensors(state: State[Any]) -> list[Array]:
    return [x for layer in state.layers if not isinstance(layer, KVCache) for x in layer.tensors]
