"""Implements `Model` for an exported encoder with a merged, split or cacheless decoder."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import full, maximum
from onnxbake.graphs.kv_cache import KVCache
from onnxbake.graphs.model import Logits, Rows
from onnxbake.graphs.models.exported import decoder
from onnxbake.graphs.models.exported.part import Part, present
from onnxbake.graphs.state import State

_MASK, _STATES = "encoder_attention_mask", "encoder_hidden_states"
_INPUTS = ("input_ids", "decoder_attention_mask", _MASK, _STATES)


class EncoderDecoder:
    """Takes every step, even the first, with the export's `later` decoder.

    Its `first` decoder is used only in `start`, to compute the cross-attention keys and values.
    """

    decoder_only = is_recurrent = supports_drafts = False
    short_context: int | None = None

    def __init__(self, export: decoder.Export, encoder: Part) -> None:
        self._export, self._encoder = export, encoder
        self.vocab_size, self.input_vocab_size = export.vocab_size, export.input_vocab_size
        self.max_positions = export.max_positions
        first, later = export.first, export.later
        self._pasts = [name for name in later.pasts if ".encoder." not in name]
        # `_cross` maps each cross-attention value of `later` to the output of `first` that has it.
        if self._pasts:
            self._cache_shapes = decoder.cache_shapes(later, self._pasts)
            self._cross = {name: present(name) for name in later.pasts if ".encoder." in name}
        else:
            # There is no cache input. But if the cross-attention keys and values are outputs, we
            # can supply those values ourselves, so that a step does not compute them again.
            self._cache_shapes = decoder.TOKEN_CACHE
            self._cross = {name: name for name in later.outputs if ".encoder." in name}
        self._outputs = {"logits": 3} | {present(name): 4 for name in self._pasts}
        encoder.expect(["input_ids", "attention_mask"], ["last_hidden_state"])
        first.expect(_INPUTS, self._cross.values())
        later.expect([*_INPUTS, *later.pasts], self._outputs)
        self._prompt_cache_names = later.inputs_needed(
            list(self._outputs), [_MASK, _STATES, *self._cross]
        )

    def start(self, ids: Array) -> State[KVCache]:
        """The state's inputs are what a step reads of the mask, encoder states and cross caches."""
        encoder_uses_mask = self._encoder.depends_on("attention_mask")
        uses_masks = encoder_uses_mask and self._export.later.depends_on(_MASK)
        ids = decoder.require_independent_rows(ids, self._export, ignores_padding=uses_masks)
        mask = (ids >= 0).astype(ids.dtype)
        given = {"input_ids": maximum(ids, 0), "attention_mask": mask}
        (states,) = self._encoder.run(given, {"last_hidden_state": 3})
        encoded = {_MASK: mask, _STATES: states}
        any_token = _token_inputs(full([ids.size(0), 1], 0), 1)
        cross = self._export.first.run(encoded | any_token, dict.fromkeys(self._cross.values(), 4))
        encoded |= dict(zip(self._cross, cross, strict=True))
        prompt_cache = [encoded[name] for name in self._prompt_cache_names]
        return decoder.empty_state(ids, self._cache_shapes, prompt_cache)

    def forward(
        self, tokens: Array, state: State[KVCache], rows: Rows
    ) -> tuple[Logits, State[KVCache]]:
        later = self._export.later
        given = {
            name: x[rows.texts]
            for name, x in zip(self._prompt_cache_names, state.inputs, strict=True)
        }
        if not self._pasts:
            history, state = decoder.append_tokens(tokens, state)
            ids = history[:, : self.max_positions]
            given |= _token_inputs(ids, ids.size(1))
            return lambda _: decoder.logits_at(later, given, ids.size(1) - 1), state
        cache = state.tensors
        if self.max_positions:
            cache = [array[:, :, : self.max_positions - 1] for array in cache]
        given |= _token_inputs(tokens, cache[0].size(2) + 1)
        given |= dict(zip(self._pasts, cache, strict=True))
        logits, *next_cache = later.run(given, self._outputs)
        return lambda _: logits[:, 0], state.restore(next_cache, state.lengths + 1)


def _token_inputs(ids: Array, total: Array | int) -> dict[str, Array]:
    """Return the decoder's inputs for `ids`. `total` counts them and the cached tokens."""
    return {"input_ids": ids, "decoder_attention_mask": full([ids.size(0), total], 1)}
