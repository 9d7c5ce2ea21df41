"""Runs a model at fp32 on the passages, and measures the input of each int4 matmul.

The model is traced by the code that traces it for a bundle, with the same folds. So each weight has
the name, and each input the basis, that it will have there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import chain

import numpy as np
import onnx_ir as ir

from onnxbake.builders.calibration.segments import Tensor, run_in_segments
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, INT64, Array, call_contrib, constant
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.description.encoder import Encoder
from onnxbake.graphs.description.transformer import (
    Attention,
    Floats,
    Mixer,
    Stack,
    Transformer,
    Weight,
)
from onnxbake.graphs.layers.attention.context import Context
from onnxbake.graphs.layers.attention.operators import repeat_heads
from onnxbake.graphs.layers.attention.packed import PackedContext
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.fused_matmul import FusedMatMuls
from onnxbake.graphs.layers.quantization.int4 import input_moments
from onnxbake.graphs.layers.recurrent import recur, state_shapes
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.transformer.stack import StackRunner

_PASSAGE_TOKENS = 128
"""Each passage is cut to this length, so that none outweighs the others."""


def calibrated(
    layers: Layers, model: Transformer | Encoder, checkpoint: Checkpoint, options: Options
) -> Layers:
    """Return `layers` with the measurements of `model` that their precision needs, if any."""
    if layers.precision.matrices != 4:
        return layers
    options.report(f"Measuring {checkpoint.name} on a short text")
    tokenizer = SourceTokenizer.load(checkpoint, options.source_lang)
    passages = _passages(tokenizer, min(model.max_positions or _PASSAGE_TOKENS, _PASSAGE_TOKENS))
    recorder = _Recorder()
    measuring = _MeasuringLayers(layers.precision, False, recorder, list(chain(*passages)))
    with trace.model_graph("calibration") as graph:
        measuring.read(model, [len(passage) for passage in passages])
    results = run_in_segments(graph, recorder.feeds, set(recorder.inputs.values()))
    by_value = {value: input_moments(x[0]) for value, x in results}
    moments = {name: by_value[value] for name, value in recorder.inputs.items()}
    return replace(layers, matmuls=replace(layers.matmuls, moments=moments))


def _passages(tokenizer: SourceTokenizer, length: int) -> list[list[int]]:
    """Return each passage's ids. A cut one keeps its last token, which may be a special one."""
    text = files(__package__).joinpath("passages.txt").read_text("utf-8")
    encoded = (tokenizer.encode(passage) for passage in text.strip().split("\n\n"))
    return [ids[:-1][: length - 1] + ids[-1:] for ids in encoded if ids]


@dataclass(frozen=True, eq=False)
class _Recorder(FusedMatMuls):
    """Multiplies at fp32 by weights that are inputs of the graph, and notes what it multiplied."""

    feeds: dict[ir.Value, Callable[[], Tensor]] = field(default_factory=dict)
    inputs: dict[str, ir.Value] = field(default_factory=dict)
    """The `x` of each int4 weight, by the weight's name."""

    def __call__(self, x: Array, weight: Weight, bits: int) -> Array:
        if bits == 4:
            self.inputs[weight.name] = x.value
        return call_contrib("FusedMatMul", x, self.fed(weight.read), transB=1)[0].declare(FLOAT, 3)

    def fed(self, read: Callable[[], Floats]) -> Array:
        matrix = add_input(trace.unique("matrix"), FLOAT, ["rows", "columns"], "")
        self.feeds[matrix.value] = read
        return matrix


@dataclass(frozen=True)
class _MeasuringLayers(FusedLayers):
    """Reads the passages in one pack, with no state. `ids` holds their tokens end to end."""

    matmuls: _Recorder = field(default_factory=_Recorder)
    ids: Sequence[int] = ()

    def read(self, model: Transformer | Encoder, lengths: Sequence[int]) -> None:
        """A decoder reads the passages too, and attends to the encoder's states of them all."""
        ids = constant([self.ids], INT64)

        def run(stack: Stack, is_causal: bool, encoded: Array | None = None) -> Array:
            def cross_attention(x: Array, part: Attention, block: int) -> Array:
                assert encoded is not None
                return self._attend_to(encoded, x, part)

            context = PackedContext(constant(lengths, INT64), is_causal)
            return StackRunner(stack, self).run(ids, context, cross_attention, ids * 0)

        if isinstance(model, Encoder):
            run(model.stack, model.is_causal)
        else:
            run(model.decoder, True, run(model.encoder, False) if model.encoder else None)

    def embedding(self, ids: Array, table: Weight) -> Array:
        """Only the rows of the passages are kept. A tokenizer may have ids past the table's end."""
        rows = np.minimum(self.ids, table.shape[0] - 1)
        return self.matmuls.fed(lambda: table.read()[rows])[None]

    def mixer(self, x: Array, part: Mixer, context: Context, block: int) -> Array:
        if isinstance(part, Attention):
            return self.attention(x, part, context, block)
        state = [full([1, *shape], 0.0) for shape in state_shapes(part)]
        return recur(self, x, part, state, x.size(1)[None])[0]

    def _attend_to(self, encoded: Array, x: Array, part: Attention) -> Array:
        query = self.linear(x, part.query.scaled(part.heads.scale))
        key, value = (
            repeat_heads(it, part.heads) for it in self.encoder_key_and_value(encoded, part)
        )
        return self.linear(self.attention_operators.attend(query, key, value, part), part.output)
