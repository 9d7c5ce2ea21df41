"""Implements `Model` for an exported decoder-only graph, with a KV cache or without.

A prompt is padded on the right and read with a mask of ones. No token sees what comes after it, so
each row gets what it would get alone, however the graph treats padding.
"""

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, pad, scalar, scatter
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.model import Logits, Rows
from onnxbake.graphs.models.exported import decoder
from onnxbake.graphs.models.exported.padding import padding_side
from onnxbake.graphs.models.exported.part import present
from onnxbake.graphs.state import State

_INPUTS = ("input_ids", "attention_mask", "position_ids", "num_logits_to_keep")
_NO_LIMIT = 2**30


class _DecoderOnly:
    decoder_only = True
    is_recurrent = supports_drafts = False
    short_context: int | None = None

    def __init__(self, export: decoder.Export) -> None:
        self._export = export
        self.vocab_size, self.input_vocab_size = export.vocab_size, export.input_vocab_size
        self.max_positions = export.max_positions
        self._last_position = min(export.max_positions or _NO_LIMIT, _NO_LIMIT) - 1


class Cacheless(_DecoderOnly):
    """A graph with no KV cache. Each step runs it on the prompt and all generated tokens."""

    def __init__(self, export: decoder.Export) -> None:
        super().__init__(export)
        export.later.expect(_INPUTS, ["logits"])

    def start(self, ids: Array) -> State[KVCache]:
        """The state's inputs are the position of each prompt's last token, and the prompts."""
        ids = decoder.require_independent_rows(ids, self._export, ignores_padding=True)
        prompt_cache = [(ids >= 0).sum(1) - 1, maximum(ids, 0)]
        return decoder.empty_state(ids, decoder.TOKEN_CACHE, prompt_cache)

    def forward(
        self, tokens: Array, state: State[KVCache], rows: Rows
    ) -> tuple[Logits, State[KVCache]]:
        history, state = decoder.append_tokens(tokens, state)
        last, prompt = (x[rows.texts] for x in state.inputs)
        positions = last[:, None] + arange(history.size(1))
        ids = scatter(pad(prompt, 0, history.size(1) - 1, 0), positions, history, axis=1)
        given = _uncached_inputs(ids[:, : self._last_position + 1])
        newest = minimum(positions[:, -1], self._last_position)
        return lambda _: decoder.logits_at(self._export.later, given, newest), state


class Cached(_DecoderOnly):
    """A graph with a KV cache, which holds the prompt too from the first step on."""

    def __init__(self, export: decoder.Export) -> None:
        super().__init__(export)
        self._pasts = export.later.pasts
        self._padding_side = padding_side(export.later)
        self._presents = {present(name): 4 for name in self._pasts}
        self._cache_shapes = decoder.cache_shapes(export.later, self._pasts)
        export.first.expect([*_INPUTS, *self._pasts], self._presents)
        export.later.expect([*_INPUTS, *self._pasts], ["logits", *self._presents])

    def start(self, ids: Array) -> State[KVCache]:
        """The inputs of the state are each prompt's last position, and its keys and values."""
        ignores_padding = self._padding_side is not None
        ids = decoder.require_independent_rows(ids, self._export, ignores_padding)
        first = self._export.first
        last = (ids >= 0).sum(1) - 1
        given = _uncached_inputs(maximum(ids, 0))
        texts = ids.size(0)
        for name in first.pasts:
            heads, size = decoder.past_sizes(first, name)
            given[name] = full([texts, heads, 0, size], 0.0)
        # The first step reads each prompt's last token again. Move the others to the side on which
        # the graph expects them.
        width = ids.size(1) - 1
        shifts = (width - last) * int(self._padding_side == "left")
        columns = maximum(arange(width) - shifts[:, None], 0)
        prompt = [_gather_columns(x, columns) for x in first.run(given, self._presents)]
        return decoder.empty_state(ids, self._cache_shapes, [last, *prompt])

    def forward(
        self, tokens: Array, state: State[KVCache], rows: Rows
    ) -> tuple[Logits, State[KVCache]]:
        last, *prompt = state.inputs
        kv_cache, time, texts = state.tensors, state.lengths[0], rows.texts
        on_left = self._padding_side == "left"
        # A graph's tables may end at its last position, so the cache is cut to fit. That takes
        # real tokens only from rows that have finished.
        max_position = self._last_position
        kept = slice(-max_position, None) if on_left else slice(max_position)
        past = cond(
            time == 0, lambda: [x[texts] for x in prompt], lambda: [x[:, :, kept] for x in kv_cache]
        )
        positions = minimum(last[texts] + time, max_position)[:, None]
        width = past[0].size(2)
        columns = width - arange(width + 1) if on_left else arange(width + 1)
        given = _inputs(tokens, columns <= positions, positions)
        given |= dict(zip(self._pasts, past, strict=True))
        logits, *next_cache = self._export.later.run(given, {"logits": 3, **self._presents})
        return lambda _: logits[:, 0], state.restore(next_cache, state.lengths + 1)


def _inputs(ids: Array, mask: Array, positions: Array) -> dict[str, Array]:
    keep_all = scalar(0)  # As `num_logits_to_keep`, 0 means all of them.
    return dict(zip(_INPUTS, [ids, mask, positions, keep_all], strict=True))


def _uncached_inputs(ids: Array) -> dict[str, Array]:
    """Return the inputs that run the graph on all of `ids`, from position 0."""
    rows, length = ids.size(0), ids.size(1)
    return _inputs(ids, full([rows, length], 1), arange(length).expand(rows, length))


def _gather_columns(x: Array, columns: Array) -> Array:
    """Gather each text's `columns` [texts, width] from `x` [texts, heads, length, size]."""
    index = columns[:, None, :, None].expand(1, x.size(1), 1, 1)
    return op.GatherND(x, index, batch_dims=2).declare(x.dtype, 4)
