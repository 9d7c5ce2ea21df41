"""Builds a `com.microsoft.BeamSearch` node, and the two subgraphs that it requires.

The operator expects to run an encoder, and to carry cross-attention caches for every beam. Our
encoder runs outside it, once for each text, so the operator gets stand-in caches of length 1. It
checks the names of the subgraphs' inputs and outputs, so those are fixed.
"""

from dataclasses import dataclass

import onnx_ir as ir

from onnxbake.graphs.core.array import FLOAT, INT32, INT64, Array, call_contrib, constant
from onnxbake.graphs.core.control import placeholder, subgraph
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.search.contrib.cache_slots import CacheSlots
from onnxbake.graphs.search.contrib.vocabulary import OperatorVocabulary, Step


@dataclass(frozen=True)
class BeamSearchOp:
    """The node's attributes. Calling it adds the node, with `step` as its decoder subgraph."""

    vocabulary: OperatorVocabulary
    slots: CacheSlots
    early_stopping: bool

    def __call__(
        self,
        step: Step,
        batch_size: Array,
        beams: Array,
        max_new_tokens: Array,
        length_penalty: Array,
    ) -> tuple[Array, Array]:
        """Return every beam's tokens [batch_size, beams, max_new_tokens], and its score.

        The tokens lack the start token and the operator's EOS, and are padded with `pad`.
        """
        ones = full([batch_size, 1], 1).astype(INT32)
        beams = beams.astype(INT32)[None]
        inputs = {
            "input_ids": ones,
            "max_length": (max_new_tokens + 1).astype(INT32)[None],
            "min_length": constant([0], INT32),  # Optional by the schema, but required.
            "num_beams": beams,
            "num_return_sequences": beams,
            "length_penalty": length_penalty[None],
            "repetition_penalty": None,
            # Every token may be picked except `pad`, which is the last.
            "vocab_mask": constant([True] * self.vocabulary.pad + [False]).astype(INT32),
            "prefix_vocab_mask": None,
            "attention_mask": ones,
        }
        sequences, scores = call_contrib(
            "BeamSearch",
            *inputs.values(),
            model_type=1,  # An encoder and a decoder, as in T5.
            encoder=self._encoder(),
            decoder=self._decoder(step),
            decoder_start_token_id=0,
            eos_token_id=self.vocabulary.eos,
            pad_token_id=self.vocabulary.pad,
            early_stopping=int(self.early_stopping),
            outputs=2,
        )
        return sequences.declare(INT32, 3)[:, :, 1:].astype(INT64), scores.declare(FLOAT, 2)

    def _cache_names(self, prefix: str, attention: str) -> list[str]:
        layers = range(self.slots.layers)
        return [f"{prefix}_{part}_{attention}_{n}" for n in layers for part in ("key", "value")]

    def _encoder(self) -> ir.Graph:
        """Return an encoder subgraph that only makes the stand-in cross-attention caches."""
        _, heads, head_size = self.slots
        names = self._cache_names("present", "cross")

        def stand_ins(ids: Array, _mask: Array) -> list[Array]:
            return [full([ids.size(0), heads, 1, head_size], 0.0)] * len(names)

        inputs = ("encoder_input_ids", "encoder_attention_mask")
        graph = subgraph("start", [placeholder(INT32, [None] * 2, n) for n in inputs], stand_ins)
        for value, name in zip(graph.outputs, names, strict=True):
            value.name, value.shape = name, ir.Shape([None, heads, None, head_size])
        return graph

    def _decoder(self, step: Step) -> ir.Graph:
        """Return the subgraph that wraps `step`. It ignores the mask and the stand-in caches."""
        _, heads, head_size = self.slots
        self_names = self._cache_names("past", "self")
        cross_names = self._cache_names("past", "cross")

        def body(history: Array, _mask: Array, *caches: Array) -> list[Array]:
            logits, cache = step(history[:, 1:].astype(INT64), caches[: len(self_names)])
            return [logits, *cache]

        # With no fixed second dimension, `input_ids` is the whole history, not the last token.
        inputs = [
            placeholder(INT32, [None] * 2, n) for n in ("input_ids", "encoder_attention_mask")
        ]
        inputs += [placeholder(FLOAT, [None] * 4, name) for name in self_names + cross_names]
        graph = subgraph("step", inputs, body, hoists=True)
        names = ["logits", *self._cache_names("present", "self")]
        for value, name in zip(graph.outputs, names, strict=True):
            value.name = name
        graph.outputs[0].shape = ir.Shape([None, 1, self.vocabulary.size])
        graph.outputs[1].shape = ir.Shape([None, heads, None, head_size])
        return graph
