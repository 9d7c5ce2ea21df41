"""The plumbing of `com.microsoft.BeamSearch`: its two subgraphs and their fixed names.

The operator expects to run an encoder and to carry cross-attention caches for every beam. Here
the encoder runs outside, once for each text, so the operator gets one-element stand-ins.
"""

from dataclasses import dataclass

import onnx_ir as ir

from onnxbake.graphs.core.array import FLOAT, INT32, INT64, Array, call_contrib, constant
from onnxbake.graphs.core.control import placeholder, subgraph
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.model import CacheShape
from onnxbake.graphs.search.contrib.vocabulary import Step, Vocabulary


@dataclass(frozen=True)
class BeamSearchOp:
    vocabulary: Vocabulary
    cache_shape: CacheShape
    early_stopping: bool

    def __call__(
        self, step: Step, rows: Array, beams: Array, max_new_tokens: Array, length_penalty: Array
    ) -> tuple[Array, Array]:
        """Returns all beams: tokens [rows, beams, max_new_tokens] without `end`, and scores."""
        ones = full([rows, 1], 1).astype(INT32)
        beams = beams.astype(INT32)[None]
        inputs = {
            "input_ids": ones,
            "max_length": (max_new_tokens + 1).astype(INT32)[None],
            "min_length": constant([0], INT32),  # Optional by the schema, but required.
            "num_beams": beams,
            "num_return_sequences": beams,
            "length_penalty": length_penalty[None],
            "repetition_penalty": None,
            "vocab_mask": constant([True] * self.vocabulary.spare + [False]).astype(INT32),
            "prefix_vocab_mask": None,
            "attention_mask": ones,
        }
        sequences, scores = call_contrib(
            "BeamSearch",
            *inputs.values(),
            model_type=1,
            encoder=self._encoder(),
            decoder=self._decoder(step),
            decoder_start_token_id=0,
            eos_token_id=self.vocabulary.end,
            pad_token_id=self.vocabulary.spare,
            early_stopping=int(self.early_stopping),
            outputs=2,
        )
        return sequences.declare(INT32, 3)[:, :, 1:].astype(INT64), scores.declare(FLOAT, 2)

    def _names(self, tense: str, attention: str) -> list[str]:
        layers = range(self.cache_shape.layers)
        return [f"{tense}_{part}_{attention}_{n}" for n in layers for part in ("key", "value")]

    def _encoder(self) -> ir.Graph:
        _, heads, head_size = self.cache_shape
        names = self._names("present", "cross")

        def stand_ins(ids: Array, _mask: Array) -> list[Array]:
            return [full([ids.size(0), heads, 1, head_size], 0.0)] * len(names)

        inputs = ("encoder_input_ids", "encoder_attention_mask")
        graph = subgraph("start", [placeholder(INT32, [None] * 2, n) for n in inputs], stand_ins)
        for value, name in zip(graph.outputs, names, strict=True):
            value.name, value.shape = name, ir.Shape([None, heads, None, head_size])
        return graph

    def _decoder(self, step: Step) -> ir.Graph:
        _, heads, head_size = self.cache_shape
        own, cross = self._names("past", "self"), self._names("past", "cross")

        def body(history: Array, _mask: Array, *caches: Array) -> list[Array]:
            logits, cache = step(history[:, 1:].astype(INT64), caches[: len(own)])
            return [logits, *cache]

        # With no fixed second dimension, `input_ids` is the whole history, not the last token.
        inputs = [
            placeholder(INT32, [None] * 2, n) for n in ("input_ids", "encoder_attention_mask")
        ]
        inputs += [placeholder(FLOAT, [None] * 4, name) for name in own + cross]
        graph = subgraph("step", inputs, body)
        names = ["logits", *self._names("present", "self")]
        for value, name in zip(graph.outputs, names, strict=True):
            value.name = name
        graph.outputs[0].shape = ir.Shape([None, 1, self.vocabulary.size])
        graph.outputs[1].shape = ir.Shape([None, heads, None, head_size])
        return graph
