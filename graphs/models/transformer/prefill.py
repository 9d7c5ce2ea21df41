"""Reads the prompts of a decoder-only model, and returns the state that a search starts from.

The work is divided in two ways, both to save memory:

- A `Loop` reads `PROMPT_CHUNK` tokens at a time, so attention never holds the scores of all tokens.
- The blocks are divided into *stages*, each with its own `Loop`. A stage reads the whole prompts,
  and hands its hidden states to the next. A `Loop` cannot append to a tensor in place, so it needs
  four to five times the memory of the keys and values that it carries. With stages, that is true of
  only a share of them at a time.

Between two chunks, each block has a `Memory`: its keys and values so far, or the state of its
recurrence. In a conversation, the memories start from the previous prompt's instead of empty.

The search's first step is given each prompt's last token. So no logits are computed here, and the
state's one input is each prompt's length without that token.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after
from onnxbake.graphs.core.control import cond, while_loop
from onnxbake.graphs.core.functions import concat, full, maximum, scalar, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Attention, Mixer, Stack
from onnxbake.graphs.kv_cache import KEY_MULTIPLE, CacheShape, KVCache
from onnxbake.graphs.layers.attention.prompt import (
    PROMPT_CHUNK,
    Memory,
    PromptContext,
    PromptKeys,
    for_steps,
    last_chunk_start,
)
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import LayerState, RecurrentState, State

_STAGE_ENDS = (0.2, 0.4, 0.58, 0.75, 0.89)
"""The share of the cache that is complete at the end of each stage but the last.

A later stage is smaller, because it runs beside the finished caches of the earlier ones. More
stages would save little more memory, and each adds about 60 nodes to the graph.
"""

_SHORT_WINDOW = 1024
"""A window of up to so many tokens has too small a cache to repay the hidden states of a stage."""


class _Prompts(NamedTuple):
    ids: Array
    """[texts, length], padded on the right with token 0, to a multiple of `KEY_MULTIPLE`."""

    lengths: Array
    """[texts]: the number of tokens without that padding."""

    first_unread: Array
    """A scalar: the position of the first token to read. It is 0 unless a prompt is reused."""


class Prefill:
    """Traces the reading of prompts by the given decoder."""

    def __init__(self, decoder: StackRunner) -> None:
        self._decoder = decoder

    def read(self, ids: Array) -> State[Any]:
        """Read `ids` [texts, length], which are padded on the right with -1."""
        empty = self._decoder.empty_state(ids.size(0)).layers
        memories = [PromptKeys(*it.tensors) if isinstance(it, KVCache) else it for it in empty]
        return self._read_from(scalar(0), memories, ids)

    def read_after(self, ids: Array, earlier: State[Any], shared: Array) -> State[Any]:
        """Return what `read` would, but take what is possible from the state of an earlier prompt.

        That prompt and the new one have their first `shared` tokens in common.
        """
        texts = ids.size(0)
        old_last = earlier.inputs[0].sum()  # Only a lone text shares tokens, and there may be none.
        reused = self._reusable_length(shared, old_last, ids.size(1) - 1)

        def rewound(layer: LayerState, empty: LayerState) -> Memory:
            if isinstance(layer, KVCache):
                return PromptKeys.from_cache(layer, texts, reused)
            # A recurrence's `prompt` is its state before the old prompt's last chunk. If nothing is
            # reused, that may have any sizes.
            return RecurrentState(cond(reused > 0, lambda: layer.prompt, lambda: empty.tensors))

        memories = list(map(rewound, earlier.layers, self._decoder.empty_state(texts).layers))
        return self._read_from(reused, memories, ids)

    def _reusable_length(self, shared: Array, old_last: Array, new_last: Array) -> Array:
        """Return how many of the `shared` tokens need not be read again.

        `old_last` and `new_last` are the positions of the two prompts' last tokens.
        """
        stack = self._decoder.stack
        if (threshold := stack.short_context) is not None:
            # LongRoPE gives a long prompt other keys than a short one, from the first token on.
            shared = where((old_last < threshold) == (new_last < threshold), shared, 0)
        if all(_keeps_every_token(block.mixer) for block in stack.blocks):
            return shared - shared % KEY_MULTIPLE  # Every chunk must end at such a multiple.
        # A window or a recurrence has forgotten early tokens. It can be rewound to only one place,
        # which is the start of the old prompt's last chunk.
        start = last_chunk_start(maximum(old_last, 0))
        return where((start <= shared) & (start <= new_last), start, 0)

    @scope("prefill")
    def _read_from(self, first_unread: Array, memories: list[Memory], ids: Array) -> State[Any]:
        """Read the rest of `ids`. Each block's memory holds the tokens before `first_unread`."""
        lengths = (ids >= 0).sum(1)
        prompts = _Prompts(maximum(padded_ids(ids[:, : lengths.max()]), 0), lengths, first_unread)
        empty = self._decoder.empty_state(ids.size(0))
        layers: list[LayerState] = []
        hidden = None
        for blocks in _stages(self._decoder.stack):
            hidden, memories = self._run_stage(blocks, prompts, hidden, memories)
            states = _for_search([memories[n] for n in blocks], [empty.layers[n] for n in blocks])
            layers += states
            # Left to itself, ONNX Runtime may make these states only after all stages, and keep
            # what they are made of until then. Waiting for one cache of each shape prevents that.
            values = {it.shape: it.prompt[1] for it in states if isinstance(it, KVCache)}
            if values:
                prompts = prompts._replace(first_unread=after(first_unread, *values.values()))
        return replace(empty, layers=layers, inputs=[lengths - 1])

    def _run_stage(
        self, blocks: range, prompts: _Prompts, inputs: Array | None, memories: list[Memory]
    ) -> tuple[Array, list[Memory]]:
        """Run the `blocks` on the unread tokens. Return their hidden states, and all memories.

        `inputs` are the hidden states [texts, unread tokens, width] that the previous stage
        returned, or `None` in the first stage. The last stage returns those of no tokens, because
        nothing reads them. Whatever its last block computes after its keys is then left out.
        """
        decoder = self._decoder
        is_last = blocks.stop == len(memories)

        def read_chunk(start: Array, outputs: Array, *tensors: Array) -> list[Array]:
            before = _unflatten(memories, blocks, tensors)
            ids = prompts.ids[:, start : start + PROMPT_CHUNK]
            context = PromptContext(ids, before, start, prompts.lengths)
            if inputs is None:
                x = decoder.embed(ids, context)
            else:
                offset = start - prompts.first_unread
                x = inputs[:, offset : offset + PROMPT_CHUNK]
            x = decoder.run_blocks(x, blocks, context)
            outputs = outputs if is_last else concat([outputs, x], axis=1)
            return [start + PROMPT_CHUNK, outputs, *_flatten(context.layers, before, blocks)]

        texts, end = prompts.ids.size(0), prompts.ids.size(1)
        no_outputs = full([texts, 0, decoder.stack.embedding.shape[1]], 0.0)
        carried = [prompts.first_unread, no_outputs, *_flatten(memories, memories, blocks)]
        # Hoisting computes attention's bias once. A chunk has no checks, so that is also safe where
        # no token is unread, as when a stream resumes.
        _, outputs, *tensors = while_loop(
            lambda start, *_: start < end, read_chunk, carried, hoists=True
        )
        return outputs, _unflatten(memories, blocks, tensors)


def _keeps_every_token(mixer: Mixer) -> bool:
    return isinstance(mixer, Attention) and mixer.window is None


def _stages(stack: Stack) -> list[range]:
    """Divide the blocks into stages, by their shares of the cache of a long prompt.

    A short window or a recurrence counts for nothing, so a model with only those has one stage.
    """

    def floats_per_token(mixer: Mixer) -> int:
        if isinstance(mixer, Attention) and (mixer.window is None or mixer.window > _SHORT_WINDOW):
            return 2 * mixer.heads.key_value_count * mixer.heads.size
        return 0

    sizes = [floats_per_token(block.mixer) for block in stack.blocks]
    growing = [number for number, size in enumerate(sizes) if size]
    stage = {n: bisect(_STAGE_ENDS, sum(sizes[:n]) / sum(sizes)) for n in growing}
    starts = [n for earlier, n in pairwise(growing) if stage[n] != stage[earlier]]
    return [range(*ends) for ends in pairwise([0, *starts, len(sizes)])]


def _for_search(memories: Sequence[Memory], empty: Sequence[Any]) -> list[LayerState]:
    """Return the state that each block starts a search with, given its `empty` one.

    A recurrence goes on from its memory. Keys and values become the prompt part of a cache.
    """
    states: list[Any] = list(memories)
    by_shape: dict[CacheShape, dict[int, PromptKeys]] = defaultdict(dict)
    for index, memory in enumerate(memories):
        if isinstance(memory, PromptKeys):
            by_shape[empty[index].shape][index] = memory
    for alike in by_shape.values():
        for index, prompt in zip(alike, for_steps(list(alike.values())), strict=True):
            states[index] = empty[index].with_prompt(prompt)
    return states


def _flatten(memories: Sequence[Memory], before: Sequence[Memory], blocks: range) -> list[Array]:
    """List the tensors that a `Loop` carries for the `blocks`.

    A recurrence also keeps its tensors from `before` the chunk, so that it can be rewound to there.
    """
    tensors: list[Array] = []
    for number in blocks:
        tensors += memories[number].tensors
        if isinstance(memories[number], RecurrentState):
            tensors += before[number].tensors
    return tensors


def _unflatten(memories: Sequence[Memory], blocks: range, tensors: Sequence[Array]) -> list[Memory]:
    """Undo `_flatten`: return the `memories`, with those of the `blocks` made of the `tensors`."""
    rest, result = iter(tensors), list(memories)
    for number in blocks:
        count = len(memories[number].tensors)
        current = list(islice(rest, count))
        if isinstance(memories[number], RecurrentState):
            result[number] = RecurrentState(current, prompt=list(islice(rest, count)))
        else:
            result[number] = PromptKeys(*current)
    return result
