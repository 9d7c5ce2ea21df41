"""An exported decoder-only model, with a cache or without, as a `Model`.

A prompt is padded on the right and read with no mask: no token sees what comes after it, so each
row gets what it would alone, whatever the graph makes of padding.
"""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, pad, scalar, scatter
from onnxbake.graphs.model import Logits, Rows
from onnxbake.graphs.models.exported import decoder
from onnxbake.graphs.models.exported.padding import padding_side
from onnxbake.graphs.models.exported.part import present

_INPUTS = ("input_ids", "attention_mask", "position_ids", "num_logits_to_keep")
_NO_LIMIT = 2**30


class _DecoderOnly:
    decoder_only, reads_ahead = True, False

    def __init__(self, export: decoder.Export) -> None:
        self._export = export
        self.vocab_size, self.input_vocab_size = export.vocab_size, export.input_vocab_size
        self.max_positions = export.max_positions
        self._last_position = min(export.max_positions or _NO_LIMIT, _NO_LIMIT) - 1


class Cacheless(_DecoderOnly):
    cache_shape = decoder.HISTORY

    def __init__(self, export: decoder.Export) -> None:
        super().__init__(export)
        export.later.expect(_INPUTS, ["logits"])

    def prefill(self, ids: Array) -> list[Array]:
        ids = decoder.checked(ids, self._export, ignores_padding=True)
        return [(ids >= 0).sum(1) - 1, maximum(ids, 0)]

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        history, longer = decoder.remember(tokens, cache)
        last, prompt = (x[rows.texts] for x in memory)
        places = last[:, None] + arange(history.size(1))
        ids = scatter(pad(prompt, 0, history.size(1) - 1, 0), places, history, axis=1)
        given = _from_the_start(ids[:, : self._last_position + 1])
        newest = minimum(places[:, -1], self._last_position)
        return lambda _: decoder.logits_at(self._export.later, given, newest), longer


class Cached(_DecoderOnly):
    """The cache holds the prompt too, from the first step on. One more layer counts the steps."""

    def __init__(self, export: decoder.Export) -> None:
        super().__init__(export)
        self._pasts, self._side = export.later.pasts, padding_side(export.later)
        self._presents = {present(name): 4 for name in self._pasts}
        shape = decoder.cache_shape(export.later, self._pasts)
        self.cache_shape = shape._replace(layers=shape.layers + 1)
        export.first.expect([*_INPUTS, *self._pasts], self._presents)
        export.later.expect([*_INPUTS, *self._pasts], ["logits", *self._presents])

    def prefill(self, ids: Array) -> list[Array]:
        """Where each prompt's last token is, then the keys and values of those before it."""
        ids = decoder.checked(ids, self._export, ignores_padding=self._side is not None)
        first, last = self._export.first, (ids >= 0).sum(1) - 1
        given, texts = _from_the_start(maximum(ids, 0)), ids.size(0)
        for name in first.pasts:
            heads, size = decoder.past_sizes(first, name)
            given[name] = full([texts, heads, 0, size], 0.0)
        width = ids.size(1) - 1
        shifts = (width - last) * int(self._side == "left")
        columns = maximum(arange(width) - shifts[:, None], 0)
        return [last] + [_columns(x, columns) for x in first.run(given, self._presents)]

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        (last, *prompt), (*own, clock, _) = memory, cache
        texts, time = rows.texts, clock.size(2)
        # A graph may have tables no longer than its positions. Only finished rows lose by the cut.
        on_left, most = self._side == "left", self._last_position
        kept = slice(-most, None) if on_left else slice(most)
        past = cond(
            time == 0, lambda: [x[texts] for x in prompt], lambda: [x[:, :, kept] for x in own]
        )
        positions = minimum(last[texts] + time, most)[:, None]
        width = past[0].size(2)
        columns = width - arange(width + 1) if on_left else arange(width + 1)
        given = _inputs(tokens, columns <= positions, positions)
        given |= dict(zip(self._pasts, past, strict=True))
        logits, *longer = self._export.later.run(given, {"logits": 3, **self._presents})
        clock = full([texts.size(), 1, time + 1, 1], 0.0)
        return lambda _: logits[:, 0], [*longer, clock, clock]


def _inputs(ids: Array, mask: Array, positions: Array) -> dict[str, Array]:
    keep_all = scalar(0)
    return dict(zip(_INPUTS, [ids, mask, positions, keep_all], strict=True))


def _from_the_start(ids: Array) -> dict[str, Array]:
    rows, length = ids.size(0), ids.size(1)
    return _inputs(ids, full([rows, length], 1), arange(length).expand(rows, length))


def _columns(x: Array, columns: Array) -> Array:
    """Of `x` [texts, heads, length, size], each text's own `columns` [texts, width]."""
    index = columns[:, None, :, None].expand(1, x.size(1), 1, 1)
    return op.GatherND(x, index, batch_dims=2).declare(x.dtype, 4)
