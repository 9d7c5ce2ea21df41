"""Prefill: reads the prompts of a decoder-only model, before the search generates anything.

It computes no logits. Its result is the `State` that the search starts from, which has the prompt's
keys and values for each block with attention, and the state of each recurrent block. The search's
first step reads each prompt's last token again, and gets the first logits from it. So that token
does not count in the prompt's length here, and the steps mask its key. `State.inputs[0]` holds
that length for each text, which is also the position of its last token.

One pass over whole prompts would give the same result. To save memory, it is divided in two ways:

    for blocks in stages:       # in Python, so each stage is a `Loop` of its own in the graph
        for chunk in prompts:   # that `Loop`, which reads `PROMPT_CHUNK` tokens at a time
            run the blocks on the chunk, and update their states

- *Chunks* keep attention from holding the scores of all tokens at once.
- A *stage* is a range of blocks. It reads the whole prompts, and hands their hidden states to the
  next stage. A `Loop` cannot append to a tensor in place, so it needs four to five times the memory
  of the keys and values that it carries. Each stage carries only those of its own blocks.

From one chunk to the next, a block has a `PrefillState`. That starts empty, or in a conversation
with the part of the previous prompt that the new one repeats. `layers/attention/prompt.py` has the
attention of one chunk.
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
    PrefillState,
    PromptCache,
    PromptContext,
    in_step_layout,
    last_chunk_start,
)
from onnxbake.graphs.models.transformer.stack import StackRunner, padded_ids
from onnxbake.graphs.state import LayerState, RecurrentState, State

_STAGE_ENDS = (0.2, 0.4, 0.58, 0.75, 0.89)
"""Where the stages end, as shares of all keys and values: the first stage has a fifth of them.

A later stage is smaller, because the finished caches of the earlier ones take memory beside it.
More stages would save little more memory, and each adds about 60 nodes to the graph.
"""

_SHORT_WINDOW = 1024
"""A block whose sliding window is no longer than this never starts a new stage.

Its cache stays small, so a stage would save less memory than the hidden states between stages take.
"""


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
        """Return the state after `ids` [texts, length], which are padded on the right with -1."""
        empty = self._decoder.empty_state(ids.size(0)).layers
        states = [PromptCache(*it.tensors) if isinstance(it, KVCache) else it for it in empty]
        return self._read_from(scalar(0), states, ids)

    def read_after(self, ids: Array, earlier: State[Any], shared: Array) -> State[Any]:
        """Return what `read` would, but skip the tokens that the `earlier` state already has.

        `earlier` is the state of the previous prompt, whose first `shared` tokens equal those of
        `ids`. Each block's state is rewound to the end of the part that can be reused.
        """
        texts = ids.size(0)
        # `earlier` has no text in a first turn, and otherwise one, so the sum gives 0 or its last
        # position. A state of several texts shares no tokens, so its sum does not matter.
        old_last = earlier.inputs[0].sum()
        reused = self._reusable_length(shared, old_last, ids.size(1) - 1)

        def rewound(layer: LayerState, empty: LayerState) -> PrefillState:
            if isinstance(layer, KVCache):
                return PromptCache.from_cache(layer, texts, reused)
            # A recurrence's `prompt` is its state before the old prompt's last chunk, which is
            # where `reused` ends. If nothing is reused, its tensors may have the wrong sizes.
            return RecurrentState(cond(reused > 0, lambda: layer.prompt, lambda: empty.tensors))

        states = list(map(rewound, earlier.layers, self._decoder.empty_state(texts).layers))
        return self._read_from(reused, states, ids)

    def _reusable_length(self, shared: Array, old_last: Array, new_last: Array) -> Array:
        """Return how many of the `shared` tokens need not be read again.

        `old_last` and `new_last` are the positions of the two prompts' last tokens.
        """
        stack = self._decoder.stack
        if (threshold := stack.short_context) is not None:
            # LongRoPE gives a long prompt other keys than a short one, from the first token on.
            shared = where((old_last < threshold) == (new_last < threshold), shared, 0)
        if all(_keeps_every_token(block.mixer) for block in stack.blocks):
            # The cache can be cut anywhere, but a softmax needs a multiple of so many keys.
            return shared - shared % KEY_MULTIPLE
        # A sliding window has dropped its early keys, and a recurrence cannot run backwards. Both
        # still have what they had at the start of the old prompt's last chunk, so reading resumes
        # there if the prompts agree that far, and otherwise starts anew.
        start = last_chunk_start(maximum(old_last, 0))
        return where((start <= shared) & (start <= new_last), start, 0)

    @scope("prefill")
    def _read_from(self, first_unread: Array, states: list[PrefillState], ids: Array) -> State[Any]:
        """Read the rest of `ids`. Each block's state holds the tokens before `first_unread`."""
        lengths = (ids >= 0).sum(1)
        prompts = _Prompts(maximum(padded_ids(ids[:, : lengths.max()]), 0), lengths, first_unread)
        empty = self._decoder.empty_state(ids.size(0))
        layers: list[LayerState] = []
        hidden = None
        for blocks in _stages(self._decoder.stack):
            hidden, states = self._run_stage(blocks, prompts, hidden, states)
            done = _search_states([states[n] for n in blocks], [empty.layers[n] for n in blocks])
            layers += done
            # ONNX Runtime may put off that conversion until all stages have run, and so hold every
            # stage's oversized `Loop` outputs. The next stage's start is therefore made to depend
            # on it. Caches of one shape are converted by the same nodes, so one of each is enough.
            values = {it.shape: it.prompt[1] for it in done if isinstance(it, KVCache)}
            if values:
                prompts = prompts._replace(first_unread=after(first_unread, *values.values()))
        return replace(empty, layers=layers, inputs=[lengths - 1])

    def _run_stage(
        self, blocks: range, prompts: _Prompts, inputs: Array | None, states: list[PrefillState]
    ) -> tuple[Array, list[PrefillState]]:
        """Run the `blocks` on the unread tokens. Return their output, and every block's state.

        `inputs` [texts, unread tokens, width] is the previous stage's output. The first stage has
        `None`, and embeds the tokens. The last stage's output stays empty, as no logits are needed.
        So the graph also drops all that the last block would compute after its keys and values.
        """
        decoder = self._decoder
        is_last = blocks.stop == len(states)

        def read_chunk(start: Array, outputs: Array, *tensors: Array) -> list[Array]:
            before = _unflatten(states, blocks, tensors)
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
        carried = [prompts.first_unread, no_outputs, *_flatten(states, states, blocks)]
        # `hoists` moves what is the same for all chunks, such as attention's bias, before the loop.
        # That runs even if no token is unread, as when a stream resumes, but it cannot fail.
        _, outputs, *tensors = while_loop(
            lambda start, *_: start < end, read_chunk, carried, hoists=True
        )
        return outputs, _unflatten(states, blocks, tensors)


def _keeps_every_token(mixer: Mixer) -> bool:
    return isinstance(mixer, Attention) and mixer.window is None


def _stages(stack: Stack) -> list[range]:
    """Divide the blocks into stages, at the shares of the cache that `_STAGE_ENDS` names.

    A block has a share only if its cache grows with the prompt. One with a short window or a
    recurrence joins the stage of the block before it, so a model with only those has one stage.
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


def _search_states(states: Sequence[PrefillState], empty: Sequence[Any]) -> list[LayerState]:
    """Convert each block's state to the one that a search starts from.

    A recurrence's stays as it is. A `PromptCache` becomes the prompt part of the block's `empty`
    `KVCache`. Caches of one shape are converted together, for the reason in `in_step_layout`.
    """
    converted: list[Any] = list(states)
    by_shape: dict[CacheShape, dict[int, PromptCache]] = defaultdict(dict)
    for index, state in enumerate(states):
        if isinstance(state, PromptCache):
            by_shape[empty[index].shape][index] = state
    for alike in by_shape.values():
        for index, prompt in zip(alike, in_step_layout(list(alike.values())), strict=True):
            converted[index] = empty[index].with_prompt(prompt)
    return converted


def _flatten(
    states: Sequence[PrefillState], before: Sequence[PrefillState], blocks: range
) -> list[Array]:
    """List the tensors of the `blocks`, since a `Loop` can carry only a flat list.

    A recurrence adds its tensors from `before` the chunk. After the last chunk, those are the ones
    that `read_after` rewinds to in the next turn.
    """
    tensors: list[Array] = []
    for number in blocks:
        tensors += states[number].tensors
        if isinstance(states[number], RecurrentState):
            tensors += before[number].tensors
    return tensors


def _unflatten(
    states: Sequence[PrefillState], blocks: range, tensors: Sequence[Array]
) -> list[PrefillState]:
    """Undo `_flatten`: return the `states`, with those of the `blocks` made of the `tensors`."""
    rest, result = iter(tensors), list(states)
    for number in blocks:
        count = len(states[number].tensors)
        current = list(islice(rest, count))
        if isinstance(states[number], RecurrentState):
            result[number] = RecurrentState(current, prompt=list(islice(rest, count)))
        else:
            result[number] = PromptCache(*current)
    return result
