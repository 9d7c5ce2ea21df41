"""An exported encoder and its merged, split or cacheless decoder, as a `Model`."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import full, maximum
from onnxbake.graphs.model import Logits, Rows
from onnxbake.graphs.models.exported import decoder
from onnxbake.graphs.models.exported.part import Part, present

_MASK, _STATES = "encoder_attention_mask", "encoder_hidden_states"
_INPUTS = ("input_ids", "decoder_attention_mask", _MASK, _STATES)


class EncoderDecoder:
    """The first decoder gives only the cross-attention caches. The later one takes every step."""

    decoder_only = reads_ahead = False

    def __init__(self, export: decoder.Export, encoder: Part) -> None:
        self._export, self._encoder = export, encoder
        self.vocab_size, self.input_vocab_size = export.vocab_size, export.input_vocab_size
        self.max_positions = export.max_positions
        first, later = export.first, export.later
        self._pasts = [name for name in later.pasts if ".encoder." not in name]
        if self._pasts:
            self.cache_shape = decoder.cache_shape(later, self._pasts)
            self._cross = {name: present(name) for name in later.pasts if ".encoder." in name}
        else:  # If it has them as outputs, it can still be spared computing them again.
            self.cache_shape = decoder.HISTORY
            self._cross = {name: name for name in later.outputs if ".encoder." in name}
        self._outputs = {"logits": 3} | {present(name): 4 for name in self._pasts}
        encoder.expect(["input_ids", "attention_mask"], ["last_hidden_state"])
        first.expect(_INPUTS, self._cross.values())
        later.expect([*_INPUTS, *later.pasts], self._outputs)
        self._memory = later.needs(list(self._outputs), [_MASK, _STATES, *self._cross])

    def prefill(self, ids: Array) -> list[Array]:
        masks = self._encoder.heeds("attention_mask") and self._export.later.heeds(_MASK)
        ids = decoder.checked(ids, self._export, ignores_padding=masks)
        mask = (ids >= 0).astype(ids.dtype)
        given = {"input_ids": maximum(ids, 0), "attention_mask": mask}
        (states,) = self._encoder.run(given, {"last_hidden_state": 3})
        memory = {_MASK: mask, _STATES: states}
        any_token = _tokens(full([ids.size(0), 1], 0), 1)
        cross = self._export.first.run(memory | any_token, dict.fromkeys(self._cross.values(), 4))
        memory |= dict(zip(self._cross, cross, strict=True))
        return [memory[name] for name in self._memory]

    def step(
        self, tokens: Array, cache: Sequence[Array], memory: Sequence[Array], rows: Rows
    ) -> tuple[Logits, list[Array]]:
        later = self._export.later
        given = {name: x[rows.texts] for name, x in zip(self._memory, memory, strict=True)}
        if not self._pasts:
            history, longer = decoder.remember(tokens, cache)
            ids = history[:, : self.max_positions]
            given |= _tokens(ids, ids.size(1))
            return lambda _: decoder.logits_at(later, given, ids.size(1) - 1), longer
        if self.max_positions:
            cache = [array[:, :, : self.max_positions - 1] for array in cache]
        given |= _tokens(tokens, cache[0].size(2) + 1)
        given |= dict(zip(self._pasts, cache, strict=True))
        logits, *longer = later.run(given, self._outputs)
        return lambda _: logits[:, 0], longer


def _tokens(ids: Array, total: Array | int) -> dict[str, Array]:
    return {"input_ids": ids, "decoder_attention_mask": full([ids.size(0), total], 1)}
